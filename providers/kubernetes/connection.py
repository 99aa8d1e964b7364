"""How to reach one API server and prove who we are."""

import re
import ssl
import tempfile
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from providers.errors import ConfigError
from providers.net.tls import trust
from providers.net.urls import is_web_address
from providers.textfile import read_text


@dataclass(frozen=True)
class Connection:
    url: str
    token: str = field(default="", repr=False)
    token_file: str = ""
    """Read at each use, since something else renews it. It wins over `token`."""
    client_certificate: str = field(default="", repr=False)
    client_key: str = field(default="", repr=False)
    ca_certificate: str = ""
    """PEM text. Empty means the system's CAs."""
    server_name: str = ""
    """The name that the server's certificate must have, if that is not the URL's host."""
    timeout: float = 60
    """For one whole call."""
    body_limit: int = 2**30
    """In bytes, after decompression."""

    def authorization(self) -> dict[str, str]:
        token = _read_token(self.token_file) if self.token_file else self.token
        return {"Authorization": f"Bearer {token}"} if token else {}

    def tls_context(self) -> ssl.SSLContext:
        context = trust(self.ca_certificate) if self.ca_certificate else ssl.create_default_context()
        if self.client_certificate or self.client_key:
            present_certificate(context, self.client_certificate, self.client_key)
        return context


def parse_url(text: str) -> str:
    """An API server's URL in its stored form. A path stays, since a proxy may serve several clusters."""
    url = text.strip() if "://" in text else f"https://{text.strip()}"
    if "@" in url:
        raise ConfigError("the API server's URL cannot hold a login; give a token instead")
    if not (url.isprintable() and is_web_address(url)) or re.search(r"[?#\\]", url):
        raise ConfigError("the API server's URL must be like https://k8s.example:6443")
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def parse_token(text: str) -> str:
    token = text.strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[\w.~+/=:-]{1,16384}", token, re.ASCII):
        raise ConfigError("a token is one word of letters, digits and a few signs, with no space or line break")
    if token.startswith("ZXlKaGJHY2"):  # how every ServiceAccount's token begins inside its Secret
        raise ConfigError("the token is still in base64, as a Secret holds it; decode it with `base64 -d`")
    return token


def present_certificate(context: ssl.SSLContext, certificate: str, key: str) -> None:
    """Make the context log in with this certificate and key, both PEM text."""
    if "ENCRYPTED" in key:
        raise ConfigError("the client key has a passphrase; remove it with `openssl pkey`")
    try:
        # The ssl module loads a key only from a file. This one is its owner's alone, and is deleted once loaded.
        with tempfile.NamedTemporaryFile(prefix="moorage-") as file:
            file.write(f"{certificate}\n{key}\n".encode("ascii", "ignore"))
            file.flush()
            context.load_cert_chain(file.name, password="")
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise ConfigError("the client key does not belong to the client certificate") from None
        raise ConfigError("the client certificate and its key must both be given, as PEM text") from None
    except OSError as error:
        raise ConfigError(f"the client key cannot be loaded through a temporary file: {error.strerror}") from None


def _read_token(path: str) -> str:
    try:
        return parse_token(read_text(path))
    except ConfigError as error:
        raise ConfigError(f"the token file cannot be used: {error}") from None
