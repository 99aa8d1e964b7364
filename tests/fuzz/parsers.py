"""Every parser that needs no database, with the error that it may raise and some valid input."""

import base64
import json
from datetime import UTC
from typing import get_args

from console import words
from console.db.json_text import parse_json
from console.errors import Refused
from console.kinds import filters
from console.management.remote import visit
from console.reports.period.times import read_period
from console.routes.lookup import read_headers
from console.silences import drafts
from console.workloads.judging import read_minimum
from providers import alertmanager, notify, textfile
from providers.errors import ConfigError, ProviderError
from providers.formats import durations, gcfg, masking
from providers.formats.cloud_files import read_cloud_text, read_uploads
from providers.formats.kubeconfig import list_contexts, read_kubeconfig
from providers.formats.mesos_config import read_cloud_config
from providers.formats.setup_file import parsing
from providers.formats.traefik import matching, rules
from providers.formats.traefik.records import Version
from providers.kubernetes import errors, identity, ingresses, listing, policies, quantities, selectors
from providers.kubernetes.node_wire import server_id_in
from providers.marathon import connection, replies
from providers.mesos import endpoint, events, recordio, state, zookeeper
from providers.net import hostnames, urls
from providers.simulator.kubernetes import manifests
from tests.fuzz import samples
from tests.fuzz.running import Parser
from tests.providers.formats.traefik import building

NOTHING = ()
_TOKEN = "a." + base64.urlsafe_b64encode(b'{"exp": 1900000000}').decode() + ".c"


def _labels(text):
    pairs = [line.removeprefix("traefik.").partition("=")[::2] for line in text.split("\n")]
    routes = building.derived(building.task(dict(pairs))).routes
    for version in get_args(Version):
        json.loads(building.document(routes, version))


def _stream(data):
    chunks = (data[at : at + 1000] for at in range(0, len(data), 1000))
    return list(recordio.read_records(chunks, largest=5000))


def _selector(text):
    key, operator, *values = [*text.split(" "), ""]
    selectors.fits_node([[(key, operator, values[:-1])]], "node-1", {key: text.rpartition(" ")[2]})


def _ingress(line):
    if item := listing.read_change(ingresses.INGRESSES, line).item:
        return [(str(rule), rule.rank, rule.takes_host("a.b"), rule.takes_path("/a")) for rule in item.rules().rules]
    return []


def _an_ingress():
    made = manifests.ingress("shop/web", "*.shop.example", "/a", defaultBackend={"service": {"name": "other"}})
    made["metadata"] |= {"uid": "1", "resourceVersion": "7"}
    return {"type": "ADDED", "object": made}


PARSERS = {
    # Files
    "text encodings": Parser(
        textfile.decode, ConfigError, ["é: ü\r\n".encode(code) for code in ("utf-8", "utf-16")], 4
    ),
    "kubeconfig": Parser(
        lambda text: (list_contexts(text), read_kubeconfig(text)), ConfigError, [samples.KUBECONFIG], 4
    ),
    "clouds.yaml": Parser(read_cloud_text, ConfigError, [samples.CLOUDS_YAML], 4),
    "cloud.conf": Parser(read_cloud_text, ConfigError, [samples.CLOUD_CONF], 2),
    "Secret": Parser(lambda data: read_uploads([("a.yaml", data)]), ConfigError, [samples.SECRET.encode()], 4),
    "openrc": Parser(read_cloud_text, ConfigError, samples.OPENRCS, 2),
    "gcfg": Parser(gcfg.parse, ConfigError, [samples.CLOUD_CONF]),
    "mesos-cloud": Parser(read_cloud_config, ConfigError, [samples.MESOS_CLOUD]),
    "set-up YAML": Parser(parsing.parse, NOTHING, [samples.SETUP], 2),
    # Addresses
    "Mesos endpoint": Parser(endpoint.parse_endpoint, ConfigError, ["zk://a:b@h:2181,[::1]/mesos", "https://h:5050,i"]),
    "Marathon URLs": Parser(connection.parse_urls, ConfigError, ["https://a:b@h:8080/marathon, https://a:b@[::1]"]),
    "Marathon token": Parser(connection.token_header, ConfigError, ["Bearer abc"]),
    "channel URL": Parser(
        notify.service_name, ConfigError, ["json://a:b@h:80/c?d=e", "https://h/a", "mailto://a:b@h.io"], 4
    ),
    "Alertmanager URL": Parser(alertmanager.address_of, ConfigError, ["alertmanager://a:b@h:9093/c"]),
    "web address": Parser(
        lambda url: urls.is_web_address(url) and urls.origin(url), NOTHING, ["https://a:b@[::1]:80/c"]
    ),
    "host name": Parser(
        lambda name: hostnames.short_name(hostnames.node_name(name)), NOTHING, ["A.b.", "::ffff:10.0.0.1"]
    ),
    "host list": Parser(hostnames.parse_static_list, ValueError, ["a.example 10.0.0.1, b\nc ::1"]),
    "name pattern": Parser(lambda text: hostnames.name_matcher(text)("web-1"), ValueError, [r"(web|db)-\d+"], 2),
    # Routes
    "labels": Parser(_labels, NOTHING, ["\n".join(f"{name}={value}" for name, value in samples.LABELS.items())], 4),
    "routing rule": Parser(rules.parse_rule, ValueError, samples.RULES),
    "request": Parser(matching.read_request, ConfigError, ["https://a.example:8443/b%20c?d=e#f", "a.example/b"]),
    "headers": Parser(lambda text: read_headers(text.split("\n")), ConfigError, ["X-A: b\nX-C: d"]),
    "masking": Parser(lambda text: masking.mask_named(text[:20], text), NOTHING, ["url=x://a:b@h/?token=c $2y$05$abc"]),
    # Mesos and Marathon
    "RecordIO": Parser(_stream, ProviderError, [samples.STREAM, b"2\n{}3\n[1]"], 4),
    "Mesos event": Parser(events.read_event, NOTHING, samples.EVENTS, 2),
    "Mesos state": Parser(
        lambda body: [entry.decode() for entry in state.read_state(body).tasks.values()],
        ProviderError,
        [samples.STATE],
        20,
    ),
    "ZooKeeper node": Parser(
        lambda data: zookeeper.read_master_info("json.info_1", data),
        ProviderError,
        [{"address": {"hostname": "h", "ip": "127.0.0.1", "port": 5050}, "pid": "master@127.0.0.1:5050", "port": 5050}],
    ),
    "old ZooKeeper node": Parser(
        lambda data: zookeeper.read_master_info("info_1", data), ProviderError, [b"\x10\x7f\x18\xba\x27\x2a\x01h"]
    ),
    "Marathon apps": Parser(
        lambda body: [(entry.id(), entry.decode()) for entry in replies.read_entries(body, pods=False).values()],
        ProviderError,
        [{"apps": [samples.MARATHON_APP]}],
    ),
    "Marathon complaint": Parser(replies.read_complaint, NOTHING, [{"message": "no", "deployments": [{"id": "1"}]}]),
    "minimum label": Parser(read_minimum, NOTHING, ["2"]),
    # Kubernetes
    "quantity": Parser(quantities.amount, NOTHING, ["500m", "1.5Gi", "129e6"]),
    "selector": Parser(_selector, NOTHING, ["cores Gt 4", "zone NotIn a b"]),
    "budget": Parser(lambda text: policies.pods_kept("", text, 10), NOTHING, ["25%", "2"]),
    "provider id": Parser(server_id_in, NOTHING, ["openstack://one/0c1f5d0e-6b1a-4c53-9d57-0e5c3c2f8a11"]),
    "Ingress": Parser(_ingress, ProviderError, [_an_ingress()]),
    "Status": Parser(errors.error_of, NOTHING, [{"code": 429, "message": "a", "details": {"retryAfterSeconds": 1}}]),
    "token expiry": Parser(lambda token: identity.expiry(token, ""), NOTHING, [_TOKEN]),
    "token claims": Parser(
        lambda claims: identity.expiry(f"a.{base64.urlsafe_b64encode(claims).decode()}.c", ""), NOTHING, [{"exp": 19e8}]
    ),
    # What people type
    "Go duration": Parser(durations.parse_duration, ConfigError, ["1h30m", "1.5s", "300ms"]),
    "duration": Parser(words.read_duration, NOTHING, ["1h30m", "2w"]),
    "silence length": Parser(drafts.parse_duration, Refused, ["1h30m", "2d"]),
    "time": Parser(filters.parse_time, ValueError, ["2026-01-02T03:04:05+01:00", "2026-01-02"]),
    "period": Parser(
        lambda text: read_period(*text.partition("|")[::2], UTC), Refused, ["2026-01-02 03:04|2026-01-03", "22:00|"]
    ),
    "JSON body": Parser(lambda raw: parse_json(raw, "It", exact=True), Refused, [{"a": [1.5, "é", {"b": None}]}]),
    "remote command": Parser(
        lambda text: visit.parse(text.split(" ")),
        Refused,
        ["node drain a --reason x", "silence add --for 2h --reason x", "app scale web 3"],
        10,
    ),
}
