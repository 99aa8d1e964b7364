"""Which console the `moorage` program works through, if not this machine's own."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from console.config import environment as env
from console.config import home, logs
from console.errors import SettingError
from providers.errors import ConfigError
from providers.net.tls import trust


@dataclass(frozen=True)
class Console:
    url: str
    token: str = field(repr=False)
    tls: ssl.SSLContext | None = None
    patience: int = 120
    """Seconds for which a request that got no answer is sent again."""

    @property
    def has_path(self) -> bool:
        return bool(urlsplit(self.url).path)


def is_meant() -> bool:
    """Whether either variable is set, however wrongly."""
    has_token = env.is_set("MOORAGE_TOKEN")
    # The node helper's settings file has these two, and a script on the console's machine may have sourced it.
    if env.is_set("MOORAGE_CLUSTER") and not has_token and home.locate().is_dir():
        return False
    return has_token or env.is_set("MOORAGE_URL")


def console() -> Console:
    try:
        url, token = env.text("MOORAGE_URL").rstrip("/"), env.text("MOORAGE_TOKEN")
    except SettingError as error:  # the token itself may have been given as its file's name
        raise SettingError(logs.SECRETS.sub("***", str(error))) from None
    if not (url and token):
        given, missing = ("URL", "TOKEN (or MOORAGE_TOKEN_FILE)") if url else ("TOKEN", "URL")
        raise SettingError(
            f"MOORAGE_{given} is set, but MOORAGE_{missing} is not. "
            "Set both to work through a console's API, or neither to work on this machine's own home."
        )
    # Neither is quoted, since they may have been swapped.
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[\w.~%/-]*)?", url, re.ASCII | re.IGNORECASE):
        raise SettingError("MOORAGE_URL must look like https://moorage.example.com, with no login or query.")
    if not re.fullmatch(r"[!-~]{8,200}", token):
        raise SettingError("MOORAGE_TOKEN must be one token, as the console's Account page gives it: moor_...")
    scheme, rest = url.split(":", 1)
    try:
        tls = trust(pem) if (pem := env.text("MOORAGE_CA")) else None
    except ConfigError as error:
        raise SettingError(f"MOORAGE_CA_FILE cannot be used: {error}.") from None
    patience = env.integer("MOORAGE_RETRY_SECONDS", Console.patience, minimum=0, maximum=3600)
    return Console(f"{scheme.lower()}:{rest}", token, tls, patience)
