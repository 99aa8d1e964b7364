import base64
import contextlib
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from providers.errors import ConfigError
from providers.formats.kubeconfig import UnusableLogin, list_contexts, read_kubeconfig, read_kubeconfig_file

CA, CERTIFICATE, KEY = (
    f"-----BEGIN {label}-----\n{body}\n-----END {label}-----"
    for label, body in (("CERTIFICATE", "ca"), ("CERTIFICATE", "me"), ("PRIVATE KEY", "hunter2"))
)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def config(cluster=(), user=None, **top):
    server = {"server": "https://k8s.test:6443/", "certificate-authority-data": encoded(CA), **dict(cluster)}
    return {
        "current-context": "one",
        "clusters": [{"name": "c", "cluster": server}],
        "contexts": [{"name": name, "context": {"cluster": "c", "user": name}} for name in ("one", "two")],
        "users": [{"name": "one", "user": user or {"token": "hunter2"}}, {"name": "two", "user": {"token": "010"}}],
    } | top


def text(*args, **options):
    return yaml.dump(config(*args, **options))


def test_a_context_gives_its_server_and_its_own_user():
    user = {"client-certificate-data": encoded(CERTIFICATE), "client-key-data": encoded(KEY), "exec": None}
    written = text({"tls-server-name": "api", "insecure-skip-tls-verify": False}, user)
    assert list_contexts(written) == (["one", "two"], "one")
    assert read_kubeconfig(written).cluster_fields() == {
        "kubernetes_url": "https://k8s.test:6443",
        "kubernetes_server_name": "api",
        "ca_certificate": CA,
        "kubernetes_client_certificate": CERTIFICATE,
        "kubernetes_client_key": KEY,
        "token_file": "",
    }
    other = read_kubeconfig(written.replace("'010'", "010"), "two")
    assert (other.token, other.client_key) == ("010", "")
    assert "hunter2" not in repr(read_kubeconfig(written))


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (text(user={"exec": {"command": "kubelogin", "args": ["hunter2"]}}), "running a command.*ServiceAccount"),
        (text(user={"auth-provider": {"name": "oidc"}}), "auth-provider.*ServiceAccount"),
        (text(user={"username": "me", "password": "hunter2"}), "password.*ServiceAccount"),
        (text(user={"token": "hunter2", "as-groups": ["viewers"]}), "acts as another user"),
        (text(user={"token": "REDACTED"}), "left out its token.*--flatten"),
        (text(user={"token": "hunter2 hunter2"}), "one word"),
        (text(user={"token": encoded("eyJhbGciOiJSUzI1NiJ9.e30.x")}), "base64 -d"),
        (text(user={"client-key-data": encoded(KEY)}), "has only one"),
        (text(user={"client-key-data": "hunter2!"}), "not base64"),
        (text(user={"extensions": []}), "no token or client certificate"),
        (text({"proxy-url": "socks5://me:hunter2@proxy.test"}), "uses no proxy"),
        (text({"insecure-skip-tls-verify": True}), "kube-root-ca.crt"),
        (text({"certificate-authority-data": "DATA+OMITTED"}), "--flatten"),
        (text({"certificate-authority-data": encoded(CA + KEY)}), "holds a private key"),
        (text({"certificate-authority-data": encoded(CA[:-20])}), "not whole PEM"),
        (text({"server": "https://me:hunter2@k8s.test"}), "cannot hold a login"),
        (text({"server": "ftp://k8s.test"}), "must be like"),
        (text(**{"current-context": ""}), "no current context; choose one of: one, two"),
        (text(users=[]), "the user one is not in this file"),
        (text(clusters=config()["clusters"] + config({"server": "b.test"})["clusters"]), "2 clusters named c"),
        (f"{text()}---\n{text()}", "several YAML documents"),
        ("kind: Secret\ndata: {value: hunter2}", "this is a Secret"),
        ("clouds: {}", "not a kubeconfig"),
        ("users:\n\t- token: hunter2", "line 2: this is not valid YAML"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_cannot_be_used_is_refused_with_advice_and_no_secret(written, advice):
    with pytest.raises(ConfigError, match=advice) as caught:
        read_kubeconfig(written)
    assert "hunter2" not in str(caught.value)


def test_a_login_or_a_ca_given_beside_it_replaces_what_it_lacks():
    written = text({"insecure-skip-tls-verify": True}, {"exec": {"command": "kubelogin"}})
    with pytest.raises(UnusableLogin) as caught:
        read_kubeconfig(written, beside={"ca_certificate": CA})
    server = read_kubeconfig(written, beside={"ca_certificate": CA, "kubernetes_token": "mine"})
    assert (server, server.url, server.token) == (caught.value.without_login, "https://k8s.test:6443", "")


@pytest.mark.parametrize("key", ["certificate-authority", "client-certificate", "client-key", "tokenFile"])
def test_a_path_is_followed_only_from_a_file_that_its_owner_names(tmp_path, key):
    held = {"certificate-authority": CA, "client-certificate": CERTIFICATE, "client-key": KEY, "tokenFile": "hunter2"}
    (tmp_path / "secret").write_text(held[key])
    user = {f"{name}-data": encoded(held[name]) for name in ("client-certificate", "client-key")}

    def naming(path):
        change = {f"{key}-data": "", key: path}
        return text(change, user) if key == "certificate-authority" else text(user=user | change)

    with pytest.raises(ConfigError, match=f"its {key} names a file, and the console reads none"):
        read_kubeconfig(naming(str(tmp_path / "secret")))
    (path := tmp_path / "config").write_text(naming("secret"), "utf-16")
    assert held[key] in read_kubeconfig_file(path).cluster_fields().values()
    path.write_text(naming(encoded(KEY)))
    with pytest.raises(ConfigError, match="must be the path of a file"):
        read_kubeconfig_file(path)


@settings(max_examples=15)
@given(
    token=st.text("abAB019._:=-", min_size=1),
    name=st.text('no01.:/@#*~"é中', min_size=1, max_size=12),
    write=st.sampled_from([yaml.dump, lambda data: json.dumps(data, indent="\t", ensure_ascii=False)]),
)
def test_any_name_and_token_come_back_as_they_were_written(token, name, write):
    contexts = [{"name": name, "context": {"cluster": "c", "user": "one"}}]
    found = read_kubeconfig(write(config(user={"token": token}, contexts=contexts)), name)
    assert (found.context, found.token, found.ca_certificate) == (name, token, CA)


@settings(max_examples=30)
@given(st.data())
def test_a_damaged_file_is_read_or_refused_and_its_token_is_never_quoted(data):
    written = text()
    start = data.draw(st.integers(0, len(written)))
    junk = data.draw(st.text("\n\t :-[]{}&*!|'\"#%@\\\0é", max_size=4))
    with contextlib.suppress(ConfigError):
        list_contexts(damaged := written[:start] + junk + written[start + data.draw(st.integers(0, 12)) :])
        try:
            assert "hunter2" not in repr(read_kubeconfig(damaged))
        except ConfigError as error:
            assert "hunter2" not in str(error)  # noqa: PT017
