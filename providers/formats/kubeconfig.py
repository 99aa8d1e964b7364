"""Reads a kubeconfig as data. It never runs a command, and opens a file only if it is given a folder to start from."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from yaml.nodes import Node, ScalarNode

from providers.errors import ConfigError
from providers.formats.cloud_files.files import blaming, tidy
from providers.formats.cloud_files.yaml_nodes import documents, items, keys, scalar
from providers.kubernetes.connection import parse_token, parse_url
from providers.text import clean
from providers.textfile import decode, read_text

_INSTEAD = "give a ServiceAccount's token instead, which `moorage cluster rbac` helps to make"
_UNUSABLE_LOGINS = {
    "exec": "logs in by running a command, which Moorage never does",
    "auth-provider": "logs in through an auth-provider, which Moorage does not have",
    "username": "logs in with a password, which Kubernetes no longer takes",
    # To ignore these would act with more rights than the file's writer meant to give.
    **dict.fromkeys(("as", "as-uid", "as-groups", "as-user-extra"), "acts as another user, which Moorage never does"),
}
_FLATTEN = "give what `kubectl config view --minify --flatten` prints"
_SHOWN_NAMES = 20
_LOGIN_FIELDS = ("kubernetes_token", "kubernetes_client_certificate", "kubernetes_client_key", "token_file")
_CA_FIELDS = ("ca_certificate", "ca_certificate_file")


@dataclass(frozen=True)
class Kubeconfig:
    """One context."""

    context: str
    url: str
    server_name: str = ""
    ca_certificate: str = ""
    token: str = field(default="", repr=False)
    client_certificate: str = field(default="", repr=False)
    client_key: str = field(default="", repr=False)
    warnings: tuple[str, ...] = ()

    def cluster_fields(self) -> dict[str, str]:
        """As the API and a set-up file name them. Its login replaces a token file."""
        secrets = {"token": self.token, "client_certificate": self.client_certificate, "client_key": self.client_key}
        login = {f"kubernetes_{name}": secret for name, secret in secrets.items() if secret}
        place = {"kubernetes_url": self.url, "kubernetes_server_name": self.server_name}
        return place | {"ca_certificate": self.ca_certificate} | login | ({"token_file": ""} if login else {})


class UnusableLogin(ConfigError):
    """The context's server can be used, but only with another login."""

    def __init__(self, message: str, without_login: Kubeconfig) -> None:
        super().__init__(message)
        self.without_login = without_login


def list_contexts(text: str) -> tuple[list[str], str]:
    """The names of its contexts, and the one that kubectl would use."""
    root = _root(text)
    return _names(root, "context"), _text(root, "current-context")


def read_kubeconfig_file(path: str | Path, context: str = "", beside: Mapping[str, object] = {}) -> Kubeconfig:
    """For a file that its owner names on their own machine. The files that it names are read too, as kubectl does."""
    text = read_text(path)
    try:
        return read_kubeconfig(text, context, beside, Path(path).expanduser().parent)
    except ConfigError as error:
        error.args = (f"in {path}, {error}",)
        raise


def read_kubeconfig(
    text: str, context: str = "", beside: Mapping[str, object] = {}, folder: Path | None = None
) -> Kubeconfig:
    """The context of this name, or else the current or only one.

    `beside` holds the cluster's fields that were given with it. With a login or a CA there, the file's is passed over.
    """
    root = _root(text)
    name = _choose(root, context.strip())
    chosen = _entry(root, "context", name)
    cluster = _entry(root, "cluster", cluster_name := _text(chosen, "cluster"))
    with blaming(f"the cluster {cluster_name}"):
        config = _server(name, cluster, folder, own_ca=any(map(beside.get, _CA_FIELDS)))
    user_name = _text(chosen, "user")
    if any(map(beside.get, _LOGIN_FIELDS)) or (config.url.startswith("http:") and not user_name):
        return config
    try:
        user = _entry(root, "user", user_name)
        with blaming(f"the user {user_name}"):
            return _with_login(config, user, folder)
    except ConfigError as error:
        raise UnusableLogin(str(error), config) from None


def _root(text: str) -> dict[str, Node]:
    roots = [found for root in documents(tidy(text)) if (found := keys(root))]
    if len(roots) > 1:
        raise ConfigError("the file holds several YAML documents; keep the one with the cluster")
    root = roots[0] if roots else {}
    if _text(root, "kind") == "Secret":
        raise ConfigError("this is a Secret; give the kubeconfig inside it, decoded from base64")
    if not root.keys() & {"clusters", "contexts"}:
        raise ConfigError(f"this is not a kubeconfig, since it lists no clusters or contexts; {_FLATTEN}")
    return root


def _text(mapping: dict[str, Node], key: str) -> str:
    text = scalar(mapping.get(key)).strip()
    return clean(text, len(text))


def _is_set(node: Node | None) -> bool:
    return bool(scalar(node) if node is None or isinstance(node, ScalarNode) else node.value)


def _names(root: dict[str, Node], noun: str) -> list[str]:
    return [name for entry in items(root.get(f"{noun}s")) if (name := _text(keys(entry), "name"))]


def _choose(root: dict[str, Node], wanted: str) -> str:
    if not (names := _names(root, "context")):
        raise ConfigError("the file has no context; make one with `kubectl config set-context`")
    name = wanted or _text(root, "current-context") or (names[0] if len(names) == 1 else "")
    if name in names:
        return name
    known = ", ".join(each[:100] for each in names[:_SHOWN_NAMES]) + ", and more" * (len(names) > _SHOWN_NAMES)
    problem = f"the file has no context named {name[:100]}" if name else "the file names no current context"
    raise ConfigError(f"{problem}; choose one of: {known}")


def _entry(root: dict[str, Node], noun: str, name: str) -> dict[str, Node]:
    if not name:
        raise ConfigError(f"the context names no {noun}")
    found = [entry for entry in map(keys, items(root.get(f"{noun}s"))) if _text(entry, "name") == name]
    if not found:
        raise ConfigError(f"the {noun} {name[:100]} is not in this file; if it is in another, {_FLATTEN}")
    if len(found) > 1:
        raise ConfigError(f"the file has {len(found)} {noun}s named {name[:100]}; keep one")
    return keys(found[0].get(noun))


def _server(context: str, cluster: dict[str, Node], folder: Path | None, *, own_ca: bool) -> Kubeconfig:
    if _is_set(cluster.get("proxy-url")):
        raise ConfigError(
            "it has a proxy-url, and Moorage uses no proxy; remove that, and give a server that the console reaches"
        )
    if not own_ca and _text(cluster, "insecure-skip-tls-verify").lower() not in ("", "false", "no", "off", "n"):
        raise ConfigError(
            "it has insecure-skip-tls-verify, which would hand the login to whoever answers; give the cluster's CA "
            "certificate too, which is in the ConfigMap kube-root-ca.crt of every namespace"
        )
    if not (server := _text(cluster, "server")):
        raise ConfigError("it has no server")
    ca = "" if own_ca else _pem(cluster, "certificate-authority", folder)
    # A form shows the CA again.
    if "PRIVATE KEY" in ca:
        raise ConfigError("its certificate-authority holds a private key; give the certificate alone")
    return Kubeconfig(context, parse_url(server), _text(cluster, "tls-server-name"), ca)


def _with_login(config: Kubeconfig, user: dict[str, Node], folder: Path | None) -> Kubeconfig:
    for key, problem in _UNUSABLE_LOGINS.items():
        if _is_set(user.get(key)):
            raise ConfigError(f"it {problem}; {_INSTEAD}")
    if _text(user, "tokenFile"):
        token = _file(user, "tokenFile", folder, "give the token itself")
        once = "its tokenFile was read once; to follow a token that is renewed, give that path as the token file"
        config = replace(config, warnings=(once,))
    else:
        token = _unmasked(user, "token")
    certificate, key = _pem(user, "client-certificate", folder), _pem(user, "client-key", folder)
    if bool(certificate) != bool(key):
        raise ConfigError("it needs both a client certificate and a client key, and has only one")
    if not (token or key):
        raise ConfigError(f"it has no token or client certificate; {_INSTEAD}")
    return replace(config, token=token and parse_token(token), client_certificate=certificate, client_key=key)


def _unmasked(mapping: dict[str, Node], key: str) -> str:
    if (text := _text(mapping, key)) in ("REDACTED", "DATA+OMITTED"):
        raise ConfigError(f"kubectl has left out its {key}; {_FLATTEN}")
    return text


def _pem(mapping: dict[str, Node], key: str, folder: Path | None) -> str:
    """What `KEY-data` holds, or else the file that `KEY` names."""
    if text := _unmasked(mapping, f"{key}-data"):
        key = f"{key}-data"
        try:
            text = text if "-----BEGIN" in text else decode(base64.b64decode("".join(text.split()), validate=True))
        except ValueError:
            raise ConfigError(f"its {key} is not base64 of PEM text; was it cut short?") from None
    elif _text(mapping, key):
        text = _file(mapping, key, folder, _FLATTEN)
    else:
        return ""
    if not re.search(r"-----END [A-Z ]+-----", text):
        raise ConfigError(f"its {key} is not whole PEM text, from -----BEGIN to -----END")
    return text.strip()


def _file(mapping: dict[str, Node], key: str, folder: Path | None, instead: str) -> str:
    if folder is None:
        raise ConfigError(f"its {key} names a file, and the console reads none for a kubeconfig; {instead}")
    # An error would quote the path, and so a key that was written in its place.
    if not re.fullmatch(r"[^\n]{1,300}", path := _text(mapping, key)) or re.search("-----|^LS0t|^eyJ", path):
        raise ConfigError(f"its {key} must be the path of a file, and not what that holds")
    try:
        return read_text(folder / Path(path).expanduser())
    except (ConfigError, RuntimeError) as error:
        raise ConfigError(f"its {key} cannot be used: {error}") from None
