"""Stands in for Cinder's CSI attacher. Like the real one, it acts only on an attachment that is new or deleted."""

from providers.simulator.kubernetes.kinds import is_leaving, name_of
from providers.simulator.kubernetes.reports import ATTACHER_FINALIZER, DRIVER, NODE_ID


def step(lab, cloud):
    for record in lab.items("volumeattachments"):
        if record["spec"]["attacher"] == DRIVER and (is_leaving(record) or not record["status"]["attached"]):
            try:
                _settle(lab, cloud, record)
            except OSError as error:
                print(name_of(record), error, flush=True)


def _settle(lab, cloud, record):
    name, leaving = name_of(record), is_leaving(record)
    if not leaving and ATTACHER_FINALIZER not in record["metadata"].get("finalizers", []):
        drivers = lab.call("GET", f"/apis/storage.k8s.io/v1/csinodes/{record['spec']['nodeName']}")["spec"]["drivers"]
        claimed = {"finalizers": [ATTACHER_FINALIZER], "annotations": {NODE_ID: drivers[0]["nodeID"]}}
        record = lab.patch("volumeattachments", name, {"metadata": claimed})
    if cloud and not _cloud_agrees(lab, cloud, record):
        return
    if leaving:
        lab.patch("volumeattachments", name, {"metadata": {"finalizers": None}})
    else:
        lab.patch("volumeattachments", f"{name}/status", {"status": {"attached": True, "attachError": None}})


def _cloud_agrees(lab, cloud, record):
    """If it does not, ask it to."""
    server = record["metadata"]["annotations"][NODE_ID]
    if not (source := lab.get("persistentvolumes", record["spec"]["source"]["persistentVolumeName"])):
        return is_leaving(record)
    handle = source["spec"]["csi"]["volumeHandle"]
    volume = cloud.call(f"/volumes/{handle}", service="volume")["volume"]
    holders = [each["server_id"] for each in volume["attachments"]]
    if volume["status"] not in ("available", "in-use"):
        return False
    if (server in holders) != is_leaving(record):
        return True
    if is_leaving(record):
        cloud.call(f"/servers/{server}/os-volume_attachments/{handle}", method="DELETE")
    elif holders:
        error = {"message": f"volume {handle} is held by the server {holders[0]}"}
        lab.patch("volumeattachments", f"{name_of(record)}/status", {"status": {"attachError": error}})
    else:
        cloud.call(f"/servers/{server}/os-volume_attachments", {"volumeAttachment": {"volumeId": handle}})
    return False
