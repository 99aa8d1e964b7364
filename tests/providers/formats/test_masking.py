import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers.formats.masking import mask_named, mask_text
from providers.formats.traefik.masking import MASK


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "hunter2") for name in ("admin_pass", "adminPass", "DB_PASSWORD", "api-key", "apikey", "sshKeys")),
        *((name, "hunter2") for name in ("join_token", "client.secret", "user-data", "startup-script", "root_pw")),
        ("db", "postgres://app:hunter2@db/shop"),
        ("db", "redis://:hunter2@cache"),
        ("repo", "https://hunter2@git.example.com/x"),
        ("hook", "https://example.com/x?token=hunter2"),
        ("env", "A=1 DB_PASSWORD=hunter2"),
        ("config", '{"secret": "hunter2"}'),
        ("users", "ops:$apr1$hunter2$IgXLP6ewTrSuBkTrqE8wj/"),
        ("note", "-----BEGIN RSA PRIVATE KEY-----\nhunter2"),
        ("note", "ghp_hunter2Zx81Kq0aB7cD3eF9gH"),
        ("spec", {"db": [{"password": "hunter2"}]}),
    ],
)
def test_a_secret_is_masked_by_its_name_or_its_shape(name, value):
    masked = str(mask_named(name, value))
    assert ("hunter2" in masked, MASK in masked) == (False, True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("owner", "ann@example.com"),
        ("author", "ann"),
        ("description", "Kept for the audit: see https://wiki.example.com:8443/a?b=c"),
        ("metering.stack", "3f2b8c1e-9a47-4d2e-8b1a-5c6d7e8f9a0b"),
        ("kubernetes.io/created-for/pvc/name", "data-postgres-0"),
        ("readonly", "False"),
        ("row", 4),
    ],
)
def test_what_tells_whose_it_is_stays(name, value):
    assert mask_named(name, value) == value


@given(st.text(), st.text(alphabet="abcXYZ019!$%&:@", min_size=1))
def test_no_password_of_a_url_survives(before, password):
    assert mask_text(f"{before} amqp://user:{password}@host/").endswith(f"{MASK}@host/")
