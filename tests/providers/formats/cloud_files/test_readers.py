import contextlib
import shlex
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from providers.errors import ConfigError
from providers.formats.cloud_files import read_cloud_file, read_cloud_text
from providers.openstack.settings import BalancerSettings, CloudSettings

URL = "https://identity.example.test/v3"
CONF = f"[Global]\nauth-url = {URL}\nusername = ops\n"
YAML = f"clouds:\n  one:\n    auth:\n      auth_url: {URL}\n      username: ops\n"
OPENRC = f"export OS_AUTH_URL={URL}\nexport OS_USERNAME=ops\n"


@pytest.mark.parametrize(
    "text",
    [
        CONF + "password = s3\ntenant-name = web\ndomain-name = corp\nregion = east\nos-endpoint-type = internalURL",
        YAML + "      password: s3\n      project_name: web\n      domain_name: corp\n"
        "    region_name: east\n    interface: internal",
        OPENRC + "OS_PASSWORD=s3 OS_TENANT_NAME=web\nOS_USER_DOMAIN_NAME=corp; OS_REGION_NAME=east\n"
        'declare -x OS_PROJECT_DOMAIN_NAME="$OS_USER_DOMAIN_NAME" OS_ENDPOINT_TYPE=internalURL',
    ],
    ids=["cloud.conf", "clouds.yaml", "openrc"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_three_formats_say_the_same_whatever_the_file_is_called(tmp_path, text, encoding):
    (tmp_path / "settings.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    read = read_cloud_file(tmp_path / "settings.txt")
    assert read.warnings == ()
    assert read.settings == CloudSettings(
        URL,
        username="ops",
        password="s3",
        project_name="web",
        user_domain_name="corp",
        project_domain_name="corp",
        region="east",
        interface="internal",
    )


@pytest.mark.parametrize("text", [CONF, YAML, OPENRC], ids=["cloud.conf", "clouds.yaml", "openrc"])
def test_text_pasted_from_a_web_page_or_a_terminal(text):
    pasted = "```text\n" + text.replace(" ", "\xa0").replace("ops", "\x1b[31mops\x1b[0m") + "```\n"
    assert read_cloud_text(pasted) == read_cloud_text(text)


def test_the_load_balancer_section():
    section = "[LoadBalancer]\nsubnet-id = net\ncreate-monitor\nmonitor-delay = 1m30s\nmonitor-max-retries = 010"
    assert read_cloud_text(CONF + section).balancer == BalancerSettings("net", True, 90, None, 10)
    assert read_cloud_text(f"{CONF}{section}\nmonitor-max-retries-down = 2").balancer.monitor_max_retries == 2


@pytest.mark.parametrize(
    ("text", "password", "warning"),
    [
        (CONF + "password = one#two", "one", "line 4: password ends at the #"),
        (CONF + "password = 'one'", "'one'", "line 4: the single quotes are part of password"),
        (CONF + "password = one\ncolour = red", "one", "line 5: colour is not used"),
        (CONF + "password = “two”", "“two”", "the curly quotes around password are part of its value"),
        (YAML + "      password: one #two", "one", "line 6: password ends at the #"),
        (YAML + "      password: #two", "", "line 6: password ends at the #"),
        (YAML + "      password: one\n    compute_endpoint_override: http://a.test", "one", "comes from the catalog"),
        (YAML + "      password: one\n    verify: false", "one", "turns off the checking"),
        (OPENRC + "export OS_PASSWORD=one #two", "one", "line 3: OS_PASSWORD ends at the #"),
        (OPENRC + "export OS_PASSWORD=one;two", "one", "line 3: OS_PASSWORD ends at the ;"),
        (OPENRC + "export OS_PASSWORD=one$two", "", "line 3: OS_PASSWORD is not used"),
        (OPENRC + "export OS_PASSWORD=$(pass show 'a)b')", "", "line 3: OS_PASSWORD is not used"),
        (OPENRC + "if test -f x; then\n OS_PASSWORD=two\nfi", "", "line 4: OS_PASSWORD is set only under a condition"),
        (OPENRC + "OS_PASSWORD=one\n[ -n x ] && OS_PASSWORD=two", "one", "only under a condition"),
    ],
)
def test_doubtful_values_get_one_warning_that_keeps_the_secret(text, password, warning):
    read = read_cloud_text(text)
    assert read.settings.password == password
    [said] = read.warnings
    assert warning in said
    assert "two" not in said


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("just some notes", "not a cloud.conf"),
        ("[Global]\nusername = ops\napi-key = hunter2", "no auth URL"),
        ("clouds:\n  a:\n    profile: acme\n    auth: {username: u, api_key: hunter2}", "is not known"),
        (CONF.replace("https://", ""), "must look like"),
        (CONF.replace("https://", "https://ops:hunter2@"), "must not hold"),
        (CONF.replace("username = ops", ""), "no user name"),
        (CONF + "trust-id = 1", "trust is not supported"),
        (CONF + "[LoadBalancer]\nmonitor-delay = 60", "line 5: monitor-delay"),
        (YAML + "  two:\n    auth: {}", "one must be chosen: one, two"),
        (YAML + "      password: *hunter2", "line 6: this is not valid YAML"),
        (YAML + "      password: !hunter2 x", "line 6: password .* quote it"),
        (YAML + "      password: {hunter2}", "line 6: password .* quote it"),
        (YAML + "    auth_type: v3oidcpassword", "not supported"),
        ("clouds: " + "[" * 50, "nested"),
        (OPENRC + "export OS_PASSWORD='hunter2", "line 3: a ' is not closed"),
        (OPENRC + "export OS_PASSWORD = hunter2", "line 3: OS_PASSWORD: .* no spaces around"),
        (OPENRC + "export OS_PASSWORD=my hunter2", "line 3: OS_PASSWORD: put a value with spaces in quotes"),
        (OPENRC + "A=xx\n" + "A=$A$A\n" * 60, "too long"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals_name_the_cause_and_never_the_secret(text, says):
    with pytest.raises(ConfigError, match=says) as refusal:
        read_cloud_text(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("password", ["012345", "no", "1e3", "12:30", "2024-01-01"])
def test_yaml_never_turns_a_password_into_something_else(password):
    assert read_cloud_text(f"{YAML}      password: {password}").settings.password == password


def test_yaml_anchors_and_regions():
    text = f"""
    base: &base {{auth_url: '{URL}', username: ops, password: s3, project_id: '1'}}
    clouds:
      one:
        auth: {{<<: *base, username: other}}
        regions: [east, {{name: west, values: {{auth: {{project_id: '2'}}}}}}]
    """
    first, west = read_cloud_text(text), read_cloud_text(text, region="west").settings
    assert (first.settings.region, first.settings.username, first.settings.project_id) == ("east", "other", "1")
    assert "the first of 2 regions" in first.warnings[0]
    assert (west.region, west.project_id) == ("west", "2")


def test_the_secret_may_be_in_secure_yaml(tmp_path):
    (tmp_path / "clouds.yaml").write_text(YAML)
    (tmp_path / "secure.yaml").write_text("clouds: {one: {auth: {password: s3}}}")
    assert read_cloud_file(tmp_path / "clouds.yaml").settings.password == "s3"


def test_an_upload_cannot_read_a_file_from_the_disk(tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate")
    text = f"{CONF}ca-file = {tmp_path}/ca.pem"
    assert "was not read" in read_cloud_text(text).warnings[0]
    with pytest.raises(ConfigError, match="not in PEM form"):
        read_cloud_text(text, folder=tmp_path)


@pytest.mark.parametrize(
    ("text", "missing", "field"),
    [
        (OPENRC + 'echo "Password: "\nread -sr INPUT\nexport OS_PASSWORD=$INPUT', "password", "password"),
        (OPENRC + "OS_AUTH_SYSTEM=rackspace", "API key", "api_key"),
        (CONF + "application-credential-id = 1", "application credential secret", "application_credential_secret"),
    ],
)
def test_a_missing_secret_is_named_and_can_be_given(text, missing, field):
    read = read_cloud_text(text)
    assert (read.missing_secret, read.warnings) == (missing, ())
    completed = read.with_secret("s3")
    assert (completed.missing_secret, getattr(completed.settings, field)) == ("", "s3")


@pytest.mark.parametrize(
    ("more", "version"),
    [("OS_PASSWORD=p", None), ("OS_API_KEY=k", 2), ("OS_IDENTITY_API_VERSION=3", 3), ("OS_AUTH_TYPE=v2password", 2)],
)
def test_an_auth_url_without_a_version(more, version):
    assert read_cloud_text(OPENRC.replace("/v3", "/") + more).settings.identity_version == version


def test_an_openrc_is_never_run_and_never_sees_our_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("OS_PASSWORD", "ours")
    read = read_cloud_text(f"{OPENRC}touch {tmp_path}/a\nX=`touch {tmp_path}/b`\nOS_PASSWORD=$OS_PASSWORD")
    assert read.missing_secret
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "script",
    [
        r'OS_PASSWORD="a\"b\$c\\d\e"',
        r"OS_PASSWORD=a\ b\#c#d'$e'",
        r"OS_PASSWORD=$'a\'b\tc'",
        "A=x B=; export OS_PASSWORD=${A}y${B:-'d e'}${A:-no}${B-no}${A:?set it}",
        'A=; : "${A:=b}"; OS_PASSWORD=$A',
        "OS_PASSWORD=a\\\nb && OS_PASSWORD+=c",
        'OS_PASSWORD="100$"; if [ -z "$OS_PASSWORD" ]; then unset OS_PASSWORD; fi',
        "OS_PASSWORD=a\n: <<EOF\nit's OS_PASSWORD=b\nOS_PASSWORD=c\nEOF\nf() {\n OS_PASSWORD=d\n}",
        "for key in $( : | : '{FS=\"=\"} /^OS_/' ); do unset $key ; done\nOS_PASSWORD='two\nlines'",
    ],
)
def test_an_openrc_means_what_it_means_to_bash(script):
    bash = subprocess.run(["bash", "-c", f'{script}\nprintf %s "$OS_PASSWORD"'], capture_output=True, text=True)
    assert bash.stdout
    assert read_cloud_text(OPENRC + script).settings.password == bash.stdout


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=30))
@pytest.mark.slow
def test_any_password_survives_each_formats_quoting(password):
    as_yaml = yaml.safe_dump({"clouds": {"a": {"auth": {"auth_url": URL, "username": "u", "password": password}}}})
    for text in (as_yaml, f"{OPENRC}export OS_PASSWORD={shlex.quote(password)}"):
        assert read_cloud_text(text).settings.password == password


PIECES = [
    *"'\"\\$`{}()[]#;&|=:-*!<>~ \n\t",
    *("OS_PASSWORD=", "export ", "${A:-", "$(", "$'", "<<E", "if ", "fi", "read ", "unset ", "OS_CACERT=", "A="),
    *("password", "\n    regions: ", "<<: ", "&a ", "*a", "\n    ", "ca-file=", "[LoadBalancer]\n", "monitor-delay="),
]
NOISE = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=20).map("".join)


def read_or_refuse(noise, cut):
    for start in (CONF, YAML, OPENRC):
        for text in (start + noise, start[:cut] + noise + start[cut:]):
            with contextlib.suppress(ConfigError):
                read_cloud_text(text).settings.check()


@given(NOISE, st.integers(0, 80))
def test_noise_is_read_or_refused_but_never_crashes(noise, cut):
    read_or_refuse(noise, cut)


@pytest.mark.long
@settings(max_examples=10_000)
@given(NOISE, st.integers(0, 80))
def test_much_more_noise(noise, cut):
    read_or_refuse(noise, cut)
