"""Puts the simulated cloud's services on one HTTP port."""

import dataclasses
import functools
import re
import ssl
import time
import uuid
from collections.abc import Callable
from typing import Self

from providers.simulator.cloud import cinder, identity, nova, quotas, snapshots
from providers.simulator.cloud.account import Account
from providers.simulator.cloud.calls import Call, Handler, Refusal
from providers.simulator.cloud.records import Dialect
from providers.simulator.server import Reply, Request, Server

ID = "([^/]+)"


class SimulatedCloud(Account):
    """A running cloud. `http` takes injected faults and remembers requests; `log` says what was really done."""

    def __init__(
        self,
        dialect: Dialect = "openstack",
        seed: int = 0,
        step_seconds: float = 0,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(dialect, seed, step_seconds)
        self._routes: list[tuple[str, re.Pattern[str], Handler, bool]] = []
        if dialect == "rackspace":
            self._serve_rackspace()
        else:
            self._serve_openstack()
        self.http = Server(self._answer, port=port, tls=tls)
        self.url = self.http.url
        self.auth_url = f"{self.url}/identity/{'v2.0' if dialect == 'rackspace' else 'v3'}"

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def route(self, method: str, path: str, handler: Handler, needs_token: bool = True) -> None:
        """Answer a path, given as a regular expression. The handler runs under `lock`, and may raise `Refusal`."""
        self._routes.append((method, re.compile(path + "/?"), handler, needs_token))

    def clouds_yaml(self) -> str:
        """A clouds.yaml with one entry, `simulated`."""
        auth = {"auth_url": self.auth_url, "username": self.username}
        lines = ["clouds:", "  simulated:", f"    region_name: {self.region}"]
        if self.dialect == "rackspace":
            lines.append("    auth_type: rackspace_apikey")
            auth["api_key"] = self.api_key
        else:
            auth |= {"password": self.password, "project_name": self.project_name}
            auth |= {"user_domain_name": self.domain_name, "project_domain_name": self.domain_name}
        return "\n".join([*lines, "    auth:", *(f"      {key}: {value}" for key, value in auth.items()), ""])

    def cloud_conf(self) -> str:
        """The same account as Kubernetes's cloud.conf."""
        keys = {"auth-url": self.auth_url, "username": self.username, "region": self.region}
        if self.dialect == "rackspace":
            keys["api-key"] = self.api_key
        else:
            keys |= {"password": self.password, "tenant-name": self.project_name, "domain-name": self.domain_name}
        return "\n".join(["[Global]", *(f"{key} = {value}" for key, value in keys.items()), ""])

    def _serve(
        self, method: str, path: str, handler: Callable[[Account, Call], Reply], needs_token: bool = True
    ) -> None:
        self.route(method, path, functools.partial(handler, self), needs_token)

    def _serve_openstack(self) -> None:
        compute, volume = "/compute/v2.1", f"/volume/v3/{self.project_id}"
        self.add_service("compute", "nova", compute)
        self.add_service("volumev3", "cinder", volume)
        self._serve("GET", "/identity/v3", identity.version, needs_token=False)
        self._serve("POST", "/identity/v3/auth/tokens", identity.log_in_v3, needs_token=False)
        self._serve("GET", "/compute(?:/v2.1)?", nova.version, needs_token=False)
        self._serve("GET", "/volume(?:/v3)?", cinder.versions, needs_token=False)
        self._serve("GET", f"{compute}/servers/{ID}/os-instance-actions", nova.list_actions)
        self._serve("GET", f"{compute}/servers/{ID}/os-instance-actions/{ID}", nova.get_action)
        self._serve("GET", f"{volume}/os-availability-zone", cinder.list_zones)
        self._serve("GET", f"{volume}/messages", cinder.list_messages)
        self._serve("GET", f"{volume}/attachments", cinder.list_attachments)
        self._serve("POST", f"{volume}/volumes/{ID}/action", cinder.extend)
        self._serve("GET", f"{volume}/limits", quotas.get_limits)
        self._serve_both(compute, volume)

    def _serve_rackspace(self) -> None:
        """Add Rackspace's services. They have no discovery, action log or messages, as a real one may lack them."""
        compute, volume = f"/compute/v2/{self.project_id}", f"/volume/v1/{self.project_id}"
        self.add_service("compute", "cloudServersOpenStack", compute)
        self.add_service("volume", "cloudBlockStorage", volume)
        self._serve("GET", "/identity/v2.0", identity.version, needs_token=False)
        self._serve("POST", "/identity/v2.0/tokens", identity.log_in_v2, needs_token=False)
        self._serve_both(compute, volume)

    def _serve_both(self, compute: str, volume: str) -> None:
        self._serve("GET", "/identity", identity.versions, needs_token=False)
        self._serve("GET", f"{compute}/servers(?:/detail)?", nova.list_servers)
        self._serve("GET", f"{compute}/servers/{ID}", nova.get_server)
        self._serve("POST", f"{compute}/servers/{ID}/action", nova.act)
        self._serve("GET", f"{compute}/servers/{ID}/os-volume_attachments", nova.list_attachments)
        self._serve("POST", f"{compute}/servers/{ID}/os-volume_attachments", nova.attach)
        self._serve("DELETE", f"{compute}/servers/{ID}/os-volume_attachments/{ID}", nova.detach)
        self._serve("GET", f"{compute}/flavors(?:/detail)?", nova.list_flavors)
        self._serve("GET", f"{compute}/flavors/{ID}", nova.get_flavor)
        self._serve("GET", f"{volume}/volumes(?:/detail)?", cinder.list_volumes)
        self._serve("POST", f"{volume}/volumes", cinder.create)
        self._serve("GET", f"{volume}/volumes/{ID}", cinder.get_volume)
        self._serve("DELETE", f"{volume}/volumes/{ID}", cinder.delete)
        self._serve("GET", f"{volume}/types", cinder.list_types)
        self._serve("GET", f"{volume}/snapshots(?:/detail)?", snapshots.list_snapshots)
        self._serve("POST", f"{volume}/snapshots", snapshots.create)
        self._serve("GET", f"{volume}/snapshots/{ID}", snapshots.get_snapshot)
        self._serve("DELETE", f"{volume}/snapshots/{ID}", snapshots.delete)
        self._serve("GET", f"{volume}/os-quota-sets/{ID}", quotas.get_quota_set)

    def _answer(self, request: Request) -> Reply:
        request_id = f"req-{uuid.uuid4()}"
        try:
            with self.lock:
                self.advance()
                reply = self.over_limit(request) or self._dispatch(request, request_id)
        except Refusal as refusal:
            time.sleep(refusal.delay)
            reply = refusal.reply
        header = "X-Compute-Request-Id" if self.dialect == "rackspace" else "X-OpenStack-Request-Id"
        return dataclasses.replace(reply, headers={**reply.headers, header: request_id})

    def _dispatch(self, request: Request, request_id: str) -> Reply:
        for method, pattern, handler, needs_token in self._routes:
            if method == request.method and (found := pattern.fullmatch(request.path)):
                if needs_token and not self.accepts(request.headers.get("X-Auth-Token", "")):
                    return identity.UNAUTHORIZED
                origin = f"{self.url.partition(':')[0]}://{request.headers.get('Host', self.http.address)}"
                return handler(Call(request, found.groups(), request_id, origin))
        raise Refusal(404, "The resource could not be found.")
