"""Keeps one EndpointSlice for each Service that has a selector."""

from providers.simulator.kubernetes.kinds import Object, condition, has_ended, is_available, is_leaving
from providers.simulator.kubernetes.matching import selects
from providers.simulator.kubernetes.store import Store

_MANAGED = {"endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io"}


def run_service(store: Store, service: Object) -> None:
    if not (selector := service["spec"].get("selector")):
        return
    name, within = service["metadata"]["name"], store.every("pods", service["metadata"]["namespace"])
    pods = [pod for pod in within if selects({"matchLabels": selector}, pod)]
    pods = [pod for pod in pods if "podIP" in pod["status"] and not has_ended(pod)]
    ports = [found for port in service["spec"]["ports"] if pods and (found := _port(port, pods[0]))]
    content = {"endpoints": [_endpoint(store, pod) for pod in pods] or None, "ports": ports or None}
    if slices := store.owned("endpointslices", service):
        store.replace("endpointslices", slices[0] | content)
    else:
        metadata = {"generateName": f"{name}-", "labels": _MANAGED | {"kubernetes.io/service-name": name}}
        store.create("endpointslices", {"metadata": metadata, "addressType": "IPv4", **content}, service)


def _port(port: Object, pod: Object) -> Object | None:
    named = {each.get("name"): each["containerPort"] for c in pod["spec"]["containers"] for each in c.get("ports", ())}
    target = port.get("targetPort", port["port"])
    number = named.get(target) if isinstance(target, str) else target
    return {"name": port.get("name", ""), "protocol": port.get("protocol", "TCP"), "port": number} if number else None


def _endpoint(store: Store, pod: Object) -> Object:
    node = store.find("nodes", pod["spec"]["nodeName"])
    zone = node and node["metadata"]["labels"].get("topology.kubernetes.io/zone")
    serving = condition(pod, "Ready") == "True"
    return {
        "addresses": [pod["status"]["podIP"]],
        "conditions": {"ready": is_available(pod), "serving": serving, "terminating": is_leaving(pod)},
        "targetRef": {"kind": "Pod", **{key: pod["metadata"][key] for key in ("namespace", "name", "uid")}},
        "nodeName": pod["spec"]["nodeName"],
    } | ({"zone": zone} if zone else {})
