"""Plants known secrets in a running installation, and looks for them wherever they could come out."""

import base64
import gzip
import json
import re
import socket
from urllib.parse import quote

import pytest

from console.crypto import sealing
from providers.simulator.cloud import SimulatedCloud
from providers.simulator.server import Reply, Server
from tests.crawling import crawl
from tests.stack import sign_in
from tests.waiting import free_port, until

PLANTED = {
    name: f"planted-{name}-{'x' * 40}"
    for name in (
        *("mesos", "wrong-mesos", "zookeeper", "cloud", "api-key", "channel", "signing", "oidc", "typed"),
        *("marathon", "marathon-token", "variable"),
    )
}
LABEL_HASH = "$apr1$planted$H6uskkkWIgXLP6ewTrSuBk"


def listen_to(redis):
    """Returns a function that gives every command that Redis has had since, with the messages decoded."""
    monitor = socket.create_connection(("127.0.0.1", redis.port))
    monitor.sendall(f"AUTH {redis.password}\r\nMONITOR\r\n".encode())

    def heard():
        redis.stop()
        with monitor, monitor.makefile(errors="replace") as lines:
            text = "".join(line for line in lines if '"LPUSH"' in line)
        bodies = re.findall(r'\\"body\\": \\"([^\\]+)', text)
        return text + "".join(base64.b64decode(body).decode() for body in bodies)

    return heard


@pytest.mark.real
def test_no_planted_secret_comes_out(stack, product, postgres, redis, start_mesos, start_marathon, tmp_path, request):
    secrets = PLANTED | {"key": sealing.new_key(), "servers": redis.password, "user": "planted-user-password"}
    for name, value in {
        "DATABASE_URL": postgres.new_database(),
        "BROKER_URL": redis.url,
        "SECRET_KEY": secrets["signing"],
        "ENCRYPTION_KEYS": secrets["key"],
        "OIDC_CLIENT_SECRET": secrets["oidc"],
    }.items():
        (tmp_path / name).write_text(f"{value}\r\n", "utf-8-sig")
        product.env[f"MOORAGE_{name}_FILE"] = str(tmp_path / name)
    product.env["MOORAGE_LOG_LEVEL"] = "info"
    stack.add_admin()
    secrets["token"] = stack.token[11:]
    heard = listen_to(redis)
    stack.worker("sync", "--concurrency", "2"), stack.worker("operations", "--pool", "threads"), stack.beat()
    stack.start("moorage", "stream")
    site = stack.web().url
    api, seen = f"{site}/api/v1", {}

    def note(response, **_):
        seen[f"{len(seen)} {response.url}"] = f"{response.headers}{response.text}"

    browser = sign_in(site, "root", secrets["user"])
    for session in (browser, stack.http):
        session.hooks["response"].append(note)

    mesos = start_mesos(login=("ops", secrets["mesos"]))
    labels = {"traefik.enable": "true", "traefik.frontend.auth.basic": f"ops:{LABEL_HASH}"}
    mesos.launch("web", mesos.add_agent(), labels=labels)
    marathon = start_marathon(mesos, login=("ann", secrets["marathon"]))
    marathon.add_app("/web", env={"KEY": secrets["variable"]}, cmd=f"serve {secrets['variable']}", cpus=64)
    marathon.tick()
    openstack, rackspace = SimulatedCloud(), SimulatedCloud(dialect="rackspace")
    pager = Server(lambda request: Reply(500, request.path.encode()))
    for server in (openstack, rackspace, pager):
        server.__enter__()
        request.addfinalizer(lambda server=server: server.__exit__(None, None, None))
    openstack.password, rackspace.api_key = secrets["cloud"], secrets["api-key"]
    openstack.add_server("host", address="127.0.1.1"), openstack.add_volume("data")

    stack.send("POST", f"{api}/channels/", {"name": "pager", "url": f"json://{pager.address}/{secrets['channel']}"})
    stack.http.post(f"{api}/channels/pager/test/")
    for name, text in (("open", openstack.clouds_yaml()), ("rack", rackspace.cloud_conf())):
        (tmp_path / name).write_text(text)
        seen[name] = product.must("cloud", "add", name, "--config", tmp_path / name)
    for body in (
        {"name": "prod", "endpoint": f"http://ops:{secrets['mesos']}@{mesos.leader.address}", "domain": "example.com"},
        {"name": "refused", "endpoint": mesos.url, "username": "ops", "password": secrets["wrong-mesos"]},
        {"name": "down", "endpoint": f"zk://ops:{secrets['zookeeper']}@127.0.0.1:{free_port()}/m", "timeout": 2},
    ):
        stack.http.post(f"{api}/clusters/", json=body, headers={"Idempotency-Key": body["name"]}).raise_for_status()
    with_login = marathon.url.replace("//", f"//ann:{secrets['marathon']}@")
    stack.send("PATCH", f"{api}/clusters/prod/", {"marathon_urls": with_login})
    stack.send(
        "PATCH",
        f"{api}/clusters/refused/",
        {"marathon_urls": marathon.url, "marathon_token": secrets["marathon-token"]},
    )
    # Slips: a secret in a request that is refused.
    stack.http.post(f"{api}/clusters/", json={"name": "bad", "endpoint": f"ftp://ops:{secrets['typed']}@127.0.0.1"})
    stack.http.post(f"{api}/users/", json={"username": "not a name", "password": secrets["typed"]})
    sign_in(site, "root", secrets["typed"])

    def settled():
        sources = stack.rows(f"{api}/clusters/") + stack.rows(f"{api}/clouds/")
        return all(one["last_error" if one["name"] in ("refused", "down") else "last_success"] for one in sources)

    until(settled, 180, "every first sync", 1)
    until(lambda: stack.rows(f"{api}/apps/?wanted=1"), 90, "Marathon's answer", 1)
    [volume] = stack.rows(f"{api}/volumes/")
    asked = stack.http.post(f"{api}/volumes/{volume['id']}/attach/", json={"target": "host"})
    operation = asked.json()["id"]
    until(lambda: stack.rows(f"{api}/operations/?state=succeeded"), 120, "the attach", 1)
    sent = [one.headers.get("X-Auth-Token") for cloud in (openstack, rackspace) for one in list(cloud.http.requests)]
    secrets |= {f"cloud session {number}": token for number, token in enumerate(set(sent) - {None})}
    secrets |= {"label": LABEL_HASH, "basic": base64.b64encode(f"ops:{secrets['mesos']}".encode()).decode()}
    assert "cloud session 1" in secrets

    pages = list(crawl(lambda url: browser.get(site + url).text, ("/", "/admin/", "/search/?q=web"), each=3))
    assert len(pages) > 100
    for resource in stack.send("GET", f"{api}/")["resources"]:
        if "list" in resource["verbs"]:
            stack.rows(f"{site}{resource['path']}")
        else:
            stack.send("GET", f"{site}{resource['path']}" + "?q=web" * (resource["name"] == "search"))
        for form in ("csv", "json"):
            browser.get(f"{site}/{resource['name']}/?export={form}")
    for path in ("/metrics", "/readyz?verbose", "/healthz/freshness?verbose", "/api/v1/clusters/prod/prometheus/"):
        stack.http.get(site + path)
    done = product.run("sync")
    seen["sync"] = done.stdout + done.stderr
    product.must("backup", tmp_path / "backup.gz")
    # Traefik needs the hash, so the database has it as Mesos does.
    seen["database"] = gzip.decompress((tmp_path / "backup.gz").read_bytes()).decode().replace(LABEL_HASH, "")
    seen["broker"], seen["log"] = heard(), product.log
    assert '"clusters"' in seen["broker"]

    leaks = [
        f"{name} in {place}"
        for place, text in seen.items()
        for name, secret in secrets.items()
        if secret in text or quote(secret) in text
    ]
    assert not leaks, "\n".join(leaks)

    # The log leads from the request to its operation, and on to the worker that carried it out.
    lines = [json.loads(line) for line in seen["log"].splitlines() if line.startswith("{")]
    of_request = [line for line in lines if line.get("request_id") == asked.headers["X-Request-ID"]]
    assert any(line.get("status") == 202 for line in of_request)
    assert any(line.get("operation_id") == operation for line in of_request)
    assert any(line.get("job") == "moorage.operation" and line.get("operation_id") == operation for line in lines)
