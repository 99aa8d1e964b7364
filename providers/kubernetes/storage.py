"""PersistentVolumes, their claims and their attachments."""

from msgspec import field

from providers.kubernetes.listing import Resource
from providers.kubernetes.selectors import NodeSelector
from providers.kubernetes.wire import Identity, Object, Wire

CINDER_CSI = "cinder.csi.openstack.org"
CINDER_IN_TREE = "kubernetes.io/cinder"


class _Csi(Wire, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _Cinder(Wire, frozen=True):
    volume_id: str = field(default="", name="volumeID")


class _Reach(Wire, frozen=True):
    required: NodeSelector | None = None


class _VolumeSpec(Wire, frozen=True):
    csi: _Csi = _Csi()
    cinder: _Cinder | None = None
    claim_ref: Identity = Identity()
    persistent_volume_reclaim_policy: str = ""
    node_affinity: _Reach = _Reach()


class _Phase(Wire, frozen=True):
    phase: str = ""


class Volume(Object, frozen=True):
    spec: _VolumeSpec = _VolumeSpec()
    status: _Phase = _Phase()

    @property
    def driver(self) -> str:
        return CINDER_IN_TREE if self.spec.cinder else self.spec.csi.driver

    @property
    def cinder_id(self) -> str:
        """Blank for any other storage."""
        if self.spec.cinder:
            return self.spec.cinder.volume_id.lower()
        return self.spec.csi.volume_handle.lower() if self.driver == CINDER_CSI else ""


class _Bound(Wire, frozen=True):
    volume_name: str = ""


class Claim(Object, frozen=True):
    spec: _Bound = _Bound()
    status: _Phase = _Phase()


class _Source(Wire, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire, frozen=True):
    node_name: str = ""
    source: _Source = _Source()


class _Error(Wire, frozen=True):
    message: str = ""


class _AttachmentStatus(Wire, frozen=True):
    attached: bool = False
    attach_error: _Error | None = None
    detach_error: _Error | None = None


class Attachment(Object, frozen=True):
    spec: _AttachmentSpec = _AttachmentSpec()
    status: _AttachmentStatus = _AttachmentStatus()


VOLUMES = Resource("/api/v1/persistentvolumes", Volume)
CLAIMS = Resource("/api/v1/persistentvolumeclaims", Claim)
ATTACHMENTS = Resource("/apis/storage.k8s.io/v1/volumeattachments", Attachment)
