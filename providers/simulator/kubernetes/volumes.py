"""Binds claims, decides where each Cinder volume should be attached, and attaches it there as the CSI driver does."""

import hashlib

from providers.simulator.cloud import calls
from providers.simulator.cloud.changes import CloudRequest
from providers.simulator.cloud.world import World
from providers.simulator.kubernetes import reports
from providers.simulator.kubernetes.kinds import Object, condition, has_ended, is_leaving, name_of, timestamp
from providers.simulator.kubernetes.matching import is_out_of_service
from providers.simulator.kubernetes.store import Store

FORCED_DETACH_SECONDS = 360
_ATTACHMENTS, _CLAIMS, _VOLUMES = "volumeattachments", "persistentvolumeclaims", "persistentvolumes"


def volume_of(store: Store, claim_name: str) -> Object | None:
    claim = store.find(_CLAIMS, claim_name)
    return store.find(_VOLUMES, claim["spec"]["volumeName"]) if claim and claim["status"]["phase"] == "Bound" else None


def cinder_volumes(store: Store, pod: Object) -> list[Object]:
    return [each for claim in reports.claims_of(pod) if (each := volume_of(store, claim)) and _handle(each)]


def attached_name(volume: Object) -> str:
    return reports.volume_name(_handle(volume))


def bind(store: Store) -> None:
    """A claim gets the volume that it names, or that names it. Nothing is provisioned."""
    reserved = {
        name_of({"metadata": ref}): each for each in store.every(_VOLUMES) if (ref := each["spec"].get("claimRef"))
    }
    for claim in store.every(_CLAIMS):
        volume = reserved.pop(name_of(claim), None) or store.find(_VOLUMES, claim["spec"].get("volumeName", ""))
        if volume and claim["status"]["phase"] == "Pending" and volume["status"]["phase"] == "Available":
            named = {key: claim["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion")}
            reference = {"kind": claim["kind"], "apiVersion": "v1", **named}
            store.update(_VOLUMES, volume, {"spec": {"claimRef": reference}, "status": {"phase": "Bound"}})
            status = {"phase": "Bound", **{key: volume["spec"][key] for key in ("accessModes", "capacity")}}
            store.update(_CLAIMS, claim, {"spec": {"volumeName": name_of(volume)}, "status": status})
    for volume in reserved.values():
        if volume["status"]["phase"] == "Bound":
            store.update(_VOLUMES, volume, {"status": {"phase": "Released"}})


def plan_attachments(store: Store) -> None:
    wanted = {
        (name_of(volume), pod["spec"]["nodeName"]): (volume, pod)
        for pod in store.every("pods")
        if pod["spec"].get("nodeName") and not has_ended(pod)
        for volume in cinder_volumes(store, pod)
    }
    records = {_ends(record): record for record in store.every(_ATTACHMENTS)}
    for ends, record in records.items():
        if ends not in wanted and _may_detach(store, record):
            store.remove(_ATTACHMENTS, record)
    for (name, host), (volume, pod) in wanted.items():
        if (name, host) in records:
            continue
        if any(held == name for held, _ in records) and "ReadWriteMany" not in volume["spec"]["accessModes"]:
            _tell_of_wait(store, pod, name)
            continue
        digest = hashlib.sha256(f"{_handle(volume)}{reports.DRIVER}{host}".encode()).hexdigest()
        spec = {"attacher": reports.DRIVER, "source": {"persistentVolumeName": name}, "nodeName": host}
        records[name, host] = store.create(_ATTACHMENTS, {"metadata": {"name": f"csi-{digest}"}, "spec": spec})
    for node in store.every("nodes"):
        attached = [
            {"name": attached_name(held), "devicePath": ""}
            for (name, host), record in records.items()
            if host == name_of(node) and record["status"]["attached"] and not is_leaving(record)
            if (held := store.find(_VOLUMES, name))
        ]
        store.update("nodes", node, {"status": {"volumesAttached": attached or None}})


def attach(store: Store, cloud: World | None) -> None:
    """Like the real attacher, it acts only on an attachment that is new or deleted. With no cloud, it pretends."""
    for record in store.every(_ATTACHMENTS):
        leaving, (name, host) = is_leaving(record), _ends(record)
        if record["status"]["attached"] and not leaving:
            continue
        if not record["metadata"].get("finalizers"):
            node = store.find("nodes", host)
            server_id = node["spec"].get("providerID", host).rpartition("/")[2] if node else host
            claimed = {"finalizers": [reports.ATTACHER_FINALIZER], "annotations": {reports.NODE_ID: server_id}}
            record = store.update(_ATTACHMENTS, record, {"metadata": claimed})
        server_id, volume = record["metadata"].get("annotations", {}).get(reports.NODE_ID), store.find(_VOLUMES, name)
        try:
            if cloud and volume and not _cloud_agrees(cloud, _handle(volume), server_id, leaving):
                continue
        except calls.Refusal as refusal:
            key, message = "detachError" if leaving else "attachError", f"rpc error: code = Internal desc = {refusal}"
            if record["status"].get(key, {}).get("message") != message:
                store.update(_ATTACHMENTS, record, {"status": {key: {"time": timestamp(), "message": message}}})
            continue
        done = {"metadata": {"finalizers": None}} if leaving else {"status": {"attached": True, "attachError": None}}
        store.update(_ATTACHMENTS, record, done)


def _cloud_agrees(cloud: World, volume_id: str, server_id: str, leaving: bool) -> bool:
    """If it does not, ask it to."""
    volume, server = cloud.volumes.get(volume_id), cloud.servers.get(server_id)
    if not volume or not server:
        if leaving:
            return True
        raise calls.Refusal(404, f"{f'Instance {server_id}' if volume else f'Volume {volume_id}'} could not be found.")
    if volume.status in ("reserved", "attaching", "detaching"):
        return False
    if (server_id in volume.attachments) != leaving:
        return True
    request = CloudRequest(cloud, "detach" if leaving else "attach", "req-csi-attacher", volume_id, server_id)
    if leaving:
        request.detach(volume, server)
    else:
        request.attach(volume, server, None)
    cloud.advance()
    if volume.status in ("available", "in-use") and (server_id in volume.attachments) == leaving:
        raise calls.Refusal(500, f"Volume {volume_id} failed to be {request.step}ed within the allotted time")
    return (server_id in volume.attachments) != leaving


def _may_detach(store: Store, record: Object) -> bool:
    """It asks nobody whether the server is off."""
    name, host = _ends(record)
    node, volume = store.find("nodes", host), store.find(_VOLUMES, name)
    if not node or not volume or attached_name(volume) not in node["status"].get("volumesInUse", ()):
        return True
    overdue = store.waited(FORCED_DETACH_SECONDS, "detach", name_of(record))
    return is_out_of_service(node) or (overdue and condition(node, "Ready") != "True")


def _tell_of_wait(store: Store, pod: Object, volume: str) -> None:
    about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    metadata = {"namespace": about["namespace"], "name": f"{about['name']}.{about['uid'][:8]}"}
    why = "Volume is already exclusively attached to one node and can't be attached to another"
    event = {"metadata": metadata, "involvedObject": {"kind": "Pod", **about}, "type": "Warning"}
    event |= {"reason": "FailedAttachVolume", "message": f'Multi-Attach error for volume "{volume}" {why}'}
    if not store.find("events", name_of(event)):
        store.create("events", event)


def _ends(record: Object) -> tuple[str, str]:
    return record["spec"]["source"].get("persistentVolumeName", ""), record["spec"]["nodeName"]


def _handle(volume: Object) -> str:
    csi = volume["spec"].get("csi", {})
    return str(csi["volumeHandle"]) if csi.get("driver") == reports.DRIVER else ""
