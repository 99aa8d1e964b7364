"""The stand-ins' way to Nova and Cinder, which owes nothing to the product's."""

import json
import time
import urllib.request
from pathlib import Path

import yaml


class Cloud:
    """The first entry of a clouds.yaml."""

    def __init__(self, path):
        self._auth = next(iter(yaml.safe_load(Path(path).read_text())["clouds"].values()))["auth"]
        self._token, self._renew_at, self._urls = "", 0, {}

    def call(self, path, body=None, method=None, service="compute"):
        if time.time() > self._renew_at:
            self._log_in()
        return _send(self._urls[service] + path, body, method, {"X-Auth-Token": self._token})[0]

    def servers(self):
        """By address."""
        found, marker = {}, ""
        while page := self.call("/servers/detail" + marker)["servers"]:
            found |= {each["addr"]: server for server in page for on in server["addresses"].values() for each in on}
            marker = "?marker=" + page[-1]["id"]
        return found

    def _log_in(self):
        domain = {"domain": {"id": "default"}}
        user = {"name": self._auth["username"], "password": self._auth["password"], **domain}
        identity = {"methods": ["password"], "password": {"user": user}}
        login = {"auth": {"identity": identity, "scope": {"project": {"name": self._auth["project_name"], **domain}}}}
        reply, headers = _send(self._auth["auth_url"] + "/auth/tokens", login, "POST", {})
        urls = {
            service["type"]: next(each["url"] for each in service["endpoints"] if each["interface"] == "public")
            for service in reply["token"]["catalog"]
        }
        self._urls = urls | {"volume": urls.get("volumev3") or urls["block-storage"]}
        self._token, self._renew_at = headers["X-Subject-Token"], time.time() + 600


def _send(url, body, method, headers):
    headers = {"Content-Type": "application/json", **headers}
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
        return json.loads(reply.read() or "null"), reply.headers
