"""Valid files, for the fuzzers to damage."""

import json
from pathlib import Path

from providers.mesos.recordio import read_records

CAPTURES = Path(__file__).parents[1] / "captures/mesos"
STREAM = (CAPTURES / "subscribe.recordio").read_bytes()
EVENTS = [json.loads(record.decode("latin-1")) for record in read_records([STREAM], largest=10**6)]
STATE = json.loads((CAPTURES / "state-oddities.json").read_text("latin-1"))

KUBECONFIG = """\
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster: &lab
    server: https://127.0.0.1:6443/prefix
    tls-server-name: kubernetes
    insecure-skip-tls-verify: false
- {name: other, cluster: {<<: *lab, certificate-authority-data: LS0tLS1CRUdJTg==}}
contexts:
- name: lab
  context: {cluster: lab, user: ann, namespace: shop}
users:
- name: ann
  user:
    token: abc.def.ghi
- name: bo
  user:
    client-key-data: LS0tLS1CRUdJTg==
    exec: {command: login, args: [a]}
"""
CLOUDS_YAML = """\
clouds:
  lab:
    auth: &auth
      auth_url: https://127.0.0.1:5000/v3
      username: ann
      password: "p\\tw"
      project_name: shop
      user_domain_name: Default
      project_domain_id: default
    regions: [{name: one, values: {interface: internal}}]
    region_name: one
    verify: false
    api_timeout: 30
    identity_api_version: 3
"""
CLOUD_CONF = """\
[Global] ; a comment
auth-url = "https://127.0.0.1:5000/v3"
username = ann
password = "a\\"b" c
tenant-name = shop
domain-name = Default
tls-insecure = true
[LoadBalancer]
monitor-delay = 1m30s
monitor-max-retries = 3
[LoadBalancerClass "inner"]
subnet-id = 7
"""
SECRET = "apiVersion: v1\nkind: Secret\ndata: {other: YQ==}\nstringData:\n  cloud.conf: |\n" + "".join(
    f"    {line}\n" for line in CLOUD_CONF.splitlines()
)
_VARIABLES = {"AUTH_URL": "https://127.0.0.1:5000/v3", "USERNAME": "ann", "PASSWORD": "pw", "PROJECT_ID": "7"}
OPENRCS = [
    "".join(line.format(f"OS_{name}", value) + "\n" for name, value in _VARIABLES.items()) + more
    for line, more in (
        ('export {}="{}"', "A=$'o\\x6ee'; export OS_REGION_NAME=${B:-$A} # c\nif [ -z \"$A\" ]; then unset A; fi\n"),
        ("set -gx {} '{}'", ""),
        ('$env:{} = "{}"', ""),
        ("setenv {} {}", ""),
    )
]
MESOS_CLOUD = "[mesos-cloud]\nmesos-master = 127.0.0.1:5050\nhttp-client-timeout = 10s\nstate-cache-ttl = 5s\n"
SETUP = """\
x-usual: &usual {interval: 30, timeout: 10}
clouds:
  - name: metro
    auth_url: https://127.0.0.1:5000/v3
    username: ann
    password: ${SECRET}
    project_id: "7"
    user_domain_name: Default
clusters:
  - <<: *usual
    name: east
    cloud: metro
    endpoint: 127.0.0.1:5050
    name_pattern: 'web-\\d+'
    ip_sources: [host, netinfo]
  - name: west
    kubernetes_url: https://127.0.0.1:6443
    kubernetes_token: ${SECRET}
users:
  - {name: ann, role: operator}
channels:
  - name: pager
    url: ${HOOK}
    clusters: [east]
"""
ENVIRONMENT = {"SECRET": "a-long-secret", "HOOK": "json://127.0.0.1/hook"}
RULES = [
    "Host:a.example,B.example;PathPrefixStrip:/api/{id:[0-9]+};Method:GET,POST",
    "HostRegexp:{sub:[a-z]+}.example;Headers:X-A,b;HeadersRegexp:X-B,^c$;Query:a=b",
    "Path:/a;AddPrefix:/b;ReplacePathRegex:^/a/(.*) /b/$1",
]
LABELS = {
    "traefik.enable": "true",
    "traefik.portIndex": "0",
    "traefik.weight": "10",
    "traefik.protocol": "http",
    "traefik.frontend.rule": RULES[0],
    "traefik.frontend.priority": "5",
    "traefik.frontend.entryPoints": "http,https",
    "traefik.frontend.whiteList.sourceRange": "10.0.0.0/8, ::1",
    "traefik.frontend.auth.basic.users": "ops:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=",
    "traefik.frontend.headers.customRequestHeaders": "X-A:b||X-C:d",
    "traefik.frontend.headers.STSSeconds": "300",
    "traefik.frontend.redirect.regex": "^http://(.*)",
    "traefik.frontend.redirect.replacement": "https://$1",
    "traefik.backend.healthcheck.path": "/health",
    "traefik.backend.healthcheck.interval": "10s",
    "traefik.backend.maxconn.amount": "10",
    "traefik.backend.loadbalancer.stickiness": "true",
    "traefik.admin.port": "8002",
    "traefik.admin.frontend.rule": RULES[1],
    "traefik.http.routers.web.rule": "Host(`a.example`) && PathPrefix(`/a`)",
}
MARATHON_APP = {
    "id": "/shop/web",
    "instances": 3,
    "cpus": 0.5,
    "mem": 256,
    "version": "2026-01-02T03:04:05.678Z",
    "labels": {"moorage.minimum": "2"},
    "constraints": [["hostname", "UNIQUE"], ["zone", "GROUP_BY", "3"]],
    "healthChecks": [{"protocol": "HTTP", "gracePeriodSeconds": 30}],
    "upgradeStrategy": {"minimumHealthCapacity": 0.5, "maximumOverCapacity": 1},
    "container": {"volumes": [{"containerPath": "d", "external": {"name": "data", "provider": "dvdi"}}]},
    "lastTaskFailure": {"message": "no", "state": "TASK_FAILED", "timestamp": "2026-01-02T03:04:05.678Z"},
}
