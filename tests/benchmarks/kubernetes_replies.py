"""A large cluster's lists, made by copying objects of the lab, and a server that gives them a page at a time."""

import gzip
import http.server
import json
import queue
import random
import threading
import time
import uuid
from urllib.parse import parse_qs, urlsplit

from providers.kubernetes.listing import PAGE_SIZE, WATCH_SECONDS

PODS_PER_APP, APPS_PER_NAMESPACE = 25, 50


def samples_of(lab):
    """One object of each kind that the large cluster has, as the lab lists it."""
    lab.seed()
    pod = lab.pods("shop/web")[0]
    lab.wait("the Deployment", lambda: lab.get("deployments", "shop/web")["status"].get("availableReplicas") == 3)
    names = {
        "nodes": pod["spec"]["nodeName"],
        "namespaces": "shop",
        "deployments": "web",
        "replicasets": pod["metadata"]["ownerReferences"][0]["name"],
    }
    found = {kind: next(o for o in lab.items(kind) if o["metadata"]["name"] == name) for kind, name in names.items()}
    return {**found, "pods": pod}


class Replies(http.server.ThreadingHTTPServer):
    """Deployments of 25 pods, spread over the nodes. Every other kind is empty."""

    def __init__(self, samples, nodes, pods):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        apps = -(-pods // PODS_PER_APP)
        self.counts = {"nodes": nodes, "pods": pods, "deployments": apps, "replicasets": apps}
        self.counts["namespaces"] = -(-apps // APPS_PER_NAMESPACE)
        self._samples, self._texts = samples, {kind: _compact(each) for kind, each in samples.items()}
        self.version, self._replaced, self.pages, self._sizes = 1, {}, {}, {}
        self.events, self.closed = queue.SimpleQueue(), threading.Event()
        self._render()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    @property
    def size(self):
        """Of all the replies, uncompressed."""
        return sum(self._sizes.values())

    def replace_pods(self, share):
        """Delete that share of the pods, all over the cluster, and make others. Returns that as a watch's lines."""
        step, lines = round(1 / share), []
        for number in range(random.Random(self.version).randrange(step), self.counts["pods"], step):
            lines.append(f'{{"type":"DELETED","object":{self._copy("pods", number, self.version + 1)}}}\n')
            self.version = self._replaced[number] = self.version + 2
            lines.append(f'{{"type":"ADDED","object":{self._copy("pods", number)}}}\n')
        self._render()
        return "".join(lines).encode()

    def _render(self):
        for kind, count in self.counts.items():
            for start in range(0, count, PAGE_SIZE):
                end = min(start + PAGE_SIZE, count)
                meta = {"resourceVersion": str(self.version), "continue": str(end) if end < count else ""}
                items = ",".join(self._copy(kind, number) for number in range(start, end))
                body = f'{{"kind":"List","metadata":{_compact(meta)},"items":[{items}]}}'.encode()
                # The API server compresses at this level too.
                self.pages[kind, start], self._sizes[kind, start] = gzip.compress(body, 1), len(body)

    def _copy(self, kind, number, changed=None):
        sample, version = self._samples[kind], self._replaced.get(number, 1) if kind == "pods" else 1
        meta, app = sample["metadata"], number // PODS_PER_APP if kind == "pods" else number
        swaps = {
            meta["uid"]: str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{number}/{version}")),
            f'"resourceVersion":"{meta["resourceVersion"]}"': f'"resourceVersion":"{changed or version}"',
        }
        if kind == "nodes":
            swaps |= {meta["name"]: f"node-{number}", sample["status"]["addresses"][0]["address"]: _address(2, number)}
        elif kind == "namespaces":
            swaps['"shop"'] = f'"team-{number}"'
        else:
            if kind == "pods":
                owner, node = meta["ownerReferences"][0]["name"], number % self.counts["nodes"]
                swaps[meta["name"]] = f"{owner}-{number * 2654435761 % 2**20:05x}{version}"
                swaps |= {f'"{sample["spec"]["nodeName"]}"': f'"node-{node}"'}
                swaps |= {
                    sample["status"]["hostIP"]: _address(2, node),
                    sample["status"]["podIP"]: _address(64, number),
                }
            for count in ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas") * (kind != "pods"):
                swaps[f'"{count}":3'] = f'"{count}":{PODS_PER_APP}'
            swaps |= {'"shop"': f'"team-{app // APPS_PER_NAMESPACE}"', "web": f"web{app}"}
        text = self._texts[kind]
        for old, new in swaps.items():
            text = text.replace(old, new)
        return text


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if "watch" in parse_qs(url.query):
            self._watch(url.path)
            return
        start = int(parse_qs(url.query).get("continue", [0])[0])
        nothing = {"gitVersion": "v1.34.3", "metadata": {"resourceVersion": str(self.server.version)}, "items": []}
        body = self.server.pages.get((url.path.rpartition("/")[2], start)) or gzip.compress(_compact(nothing).encode())
        self.send_response(200)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _watch(self, path):
        self.send_response(200)
        self.end_headers()
        ends = time.monotonic() + WATCH_SECONDS
        while time.monotonic() < ends and not self.server.closed.wait(0.01 if path.endswith("/pods") else 1):
            if path.endswith("/pods") and not self.server.events.empty():
                self.wfile.write(self.server.events.get())

    def log_message(self, *_):
        pass


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


def _address(network, number):
    return f"127.{network + number // 62500}.{number // 250 % 250}.{1 + number % 250}"
