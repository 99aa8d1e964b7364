"""A cloud, and the mirror of its servers and volumes."""

from dataclasses import fields, replace

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from console.crypto.sealing import opens, seal, unseal
from console.models.base import JSONText, Scope, SealedField, Tracked
from console.models.logins import GuardedLogin
from console.models.sources import Source
from providers.clouds import connect
from providers.errors import ConfigError
from providers.openstack.client import CloudClient
from providers.openstack.records import OFF
from providers.openstack.settings import INTERFACES, SECRETS, CloudSettings
from providers.rackspace.client import RackspaceClient

PLAIN_SETTINGS = tuple(field.name for field in fields(CloudSettings) if field.name not in SECRETS)
_SECONDS = [MinValueValidator(0), MaxValueValidator(86_400)]
DIALECTS = [(CloudClient.dialect, "OpenStack"), (RackspaceClient.dialect, "Rackspace")]


def _text(verbose_name: str | None = None, help_text: str = "") -> "models.CharField[str, str]":
    return models.CharField(verbose_name, max_length=255, blank=True, help_text=help_text)


class Cloud(Source, GuardedLogin):
    """One region of one project."""

    KIND = "clouds"
    QUIET = Source.QUIET | {
        "token",
        "login_refusals",
        "login_retry_at",
        "login_error",
        "mirrored_scope",
        "quotas",
        "quotas_error",
        "snapshots_error",
    }
    OPAQUE = frozenset({"ca_certificate"})

    auth_url = models.CharField(
        "auth URL", max_length=2000, help_text="Ends in /v3 for OpenStack and Rackspace Flex, or /v2.0 for Rackspace."
    )
    region = _text(
        help_text="It is not case-sensitive. Leave it blank if the account has only one region, or a default."
    )
    username = _text("user name")
    user_id = _text("user id")
    application_credential_id = _text("application credential id")
    application_credential_name = _text()
    project_name = _text(help_text="Also called the tenant. Legacy Rackspace needs none.")
    project_id = _text("project id")
    user_domain_name = _text(help_text="Keystone v3 only. One domain serves for both user and project.")
    user_domain_id = _text("user domain id")
    project_domain_name = _text()
    project_domain_id = _text("project domain id")
    interface = models.CharField(max_length=8, choices=[(name, name) for name in INTERFACES], default="public")
    ca_certificate = models.TextField(
        "CA certificate", blank=True, max_length=1_000_000, help_text="PEM text, for a cloud with a CA of its own."
    )
    verify_tls = models.BooleanField("check TLS certificates", default=True)
    credentials = SealedField()
    token = SealedField()

    # The [LoadBalancer] section of a cloud.conf. It applies to every balancer bound on this cloud.
    subnet_id = _text("subnet id", "The subnet of new Octavia members.")
    create_monitor = models.BooleanField("give balancers a TCP health check", default=False)
    monitor_delay = models.FloatField(null=True, blank=True, validators=_SECONDS, help_text="Seconds between checks.")
    monitor_timeout = models.FloatField(
        null=True, blank=True, validators=_SECONDS, help_text="Seconds that a check may take."
    )
    monitor_max_retries = models.PositiveIntegerField(null=True, blank=True, validators=[MaxValueValidator(1000)])

    # Nova publishes neither of these rules. Its refusals correct them.
    cross_zone_attach = models.BooleanField(
        "attaches across zones",
        null=True,
        blank=True,
        help_text="Nova's cross_az_attach. While it is unknown, no volume is moved to a server in another zone.",
    )
    volume_limit = models.PositiveIntegerField(
        "volumes per server",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10_000)],
        help_text="Do not count the root disk. If it is blank, Moorage assumes 25, or 14 on legacy Rackspace.",
    )

    # What syncs have learnt.
    dialect = models.CharField(max_length=16, blank=True, editable=False, choices=DIALECTS)
    catalog_region = models.CharField(max_length=255, blank=True, editable=False)
    volume_types = models.JSONField(default=list, editable=False)
    # Null until Cinder has been asked.
    volume_zones = models.JSONField(null=True, editable=False)
    # Whether Cinder's API is new enough to extend an attached volume. Null if it has not said.
    extends_attached = models.BooleanField("extends attached volumes", null=True, editable=False)
    # {Cinder's name for a quota: {"limit": 10 or null, "used": 3}}. Empty, with an error, if the last read failed.
    quotas = models.JSONField(default=dict, editable=False)
    quotas_error = models.TextField(blank=True, editable=False)
    # Why the last sync could not list snapshots, and whether that was a refusal rather than a passing fault.
    snapshots_error = models.TextField(blank=True, editable=False)
    snapshots_denied = models.BooleanField(default=False, editable=False)
    # Servers that Nova lists as stubs, and has never described.
    unseen_servers = models.PositiveIntegerField(default=0, editable=False)
    # The account, project and region that the rows came from.
    mirrored_scope = models.TextField(blank=True, editable=False)
    # A mass disappearance that waits for an admin: {"servers": {"missing": 40, "of": 42}, ...}
    held = models.JSONField(default=dict, editable=False)

    def scope(self) -> Scope:
        return Scope(cloud_id=self.pk)

    @property
    def held_summary(self) -> str:
        """Such as "40 of 42 servers and 7 of 7 volumes"."""
        return " and ".join(f"{part['missing']:,} of {part['of']:,} {kind}" for kind, part in sorted(self.held.items()))

    @property
    def max_volumes_per_server(self) -> int:
        client = RackspaceClient if self.dialect == RackspaceClient.dialect else CloudClient
        return self.volume_limit or client.max_volumes_per_server

    def settings(self) -> CloudSettings:
        return CloudSettings(**{name: getattr(self, name) for name in PLAIN_SETTINGS}, **unseal(self.credentials))

    def client(
        self, timeout: float | None = None, total_timeout: float | None = None, patience: float = 0
    ) -> CloudClient:
        """An API client for this cloud.

        Use it in a `with`, outside any transaction. Jobs share one auth token through this row.
        """
        if not self.credentials:  # an empty password would count towards a lockout
            raise ConfigError("its secret has been erased; edit the cloud, and enter it again")
        return connect(
            self.settings(),
            timeout=timeout or self.timeout,
            total_timeout=total_timeout,
            state=unseal(self.token).get("state", ""),
            save_state=self._store_token,
            patience=patience,
            around_login=self._logging_in,
        )

    def _with_same_login(self) -> models.QuerySet["Cloud"]:
        """The stored clouds that log in as this one does, such as its account's other regions."""

        def login(cloud: Cloud) -> CloudSettings:
            return replace(cloud.settings(), region="", interface="public")

        stored = Cloud.objects.filter(auth_url=self.auth_url)
        return stored.filter(
            pk__in=[each.pk for each in stored if opens(each.credentials) and login(each) == login(self)]
        )

    def _store_token(self, state: str) -> None:
        self.token = seal({"state": state})
        Cloud.objects.filter(pk=self.pk).update(token=self.token)


class Mirrored(Tracked):
    """What servers, volumes and snapshots share."""

    QUIET = frozenset({"digest", "read_at", "not_found", "removal_confirmed"})

    name = _text()
    status = models.CharField(max_length=64)
    # When we first saw this status, or Cinder's own time for it.
    status_since = models.DateTimeField(null=True)
    zone = _text()
    created_at = models.DateTimeField(null=True)
    digest = models.BigIntegerField(null=True)
    # When an operation last stored it. A poll begun before then leaves it alone.
    read_at = models.DateTimeField(null=True)
    # The cloud has stopped describing it, though it is not known to be gone. The rest is as last seen.
    missing_since = models.DateTimeField(null=True)
    # Its id gave 404, but in a mass disappearance.
    not_found = models.BooleanField(default=False)
    removal_confirmed = models.BooleanField(default=False)
    gone_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Server(Mirrored):
    KIND = "servers"
    QUIET = Mirrored.QUIET | {"listed_volumes", "metadata"}

    cloud = models.ForeignKey(Cloud, models.CASCADE, related_name="servers")
    server_id = models.CharField(max_length=255)
    address = models.CharField(max_length=45, blank=True)
    public_address = models.CharField(max_length=45, blank=True)
    # Every address, in canonical form, the best first.
    addresses = models.JSONField(default=list)
    # {address: the name of its network}
    networks = models.JSONField(default=dict)
    flavor = _text()
    cpus = models.PositiveIntegerField(null=True)
    mem = models.PositiveIntegerField(null=True)
    disk = models.PositiveIntegerField(null=True)
    task_state = models.CharField(max_length=64, blank=True)
    locked = models.BooleanField(default=False)
    boots_from_volume = models.BooleanField(default=False)
    fault = models.TextField(blank=True)
    # Nova's view: {a volume's id: its delete_on_termination, or null where Nova does not say}
    listed_volumes = models.JSONField(default=dict)
    # Masked before it is stored, since people put secrets in it. Null until a sync has read it.
    metadata = JSONText(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cloud", "server_id"], name="one_row_per_server")]
        indexes = [models.Index(fields=["name"])]

    def __str__(self) -> str:
        return self.name or self.server_id

    @property
    def is_off(self) -> bool:
        """Whether the cloud has confirmed that it runs nothing, and so writes to no volume."""
        return bool(self.gone_at) or (self.status in OFF and not (self.task_state or self.missing_since))


class Volume(Mirrored):
    KIND = "volumes"
    QUIET = Mirrored.QUIET | {"metadata"}

    cloud = models.ForeignKey(Cloud, models.CASCADE, related_name="volumes")
    volume_id = models.CharField(max_length=255)
    size = models.PositiveIntegerField(default=0)
    volume_type = _text()
    description = _text()
    bootable = models.BooleanField(default=False)
    multiattach = models.BooleanField(default=False)
    encrypted = models.BooleanField(default=False)
    # Its attachments again, as [{"server_id", "device"}], so that a change to them is an event of the volume.
    # One that only Nova lists, for a shelved server, also has "shelved".
    attached_to = models.JSONField(default=list)
    # The names of holders that are no server. Cinder leaves most blank.
    other_holders = models.JSONField(default=list)
    # An attach or detach that was sent, when Cinder has not answered since.
    unconfirmed_request = _text()
    # Its mounts again, so that a change to them is an event of the volume: the apps' names, and the driver.
    apps = JSONText(default=list)
    managed_by = _text()
    # The PersistentVolume that stands for it, and the claim bound to that, as NAMESPACE/NAME. While it has one, only
    # its driver may attach, detach, extend or delete it.
    persistent_volume = _text()
    claim = models.CharField(max_length=511, blank=True)
    # Moorage's own mark, which the cloud knows nothing of: no operation deletes the volume while it is set.
    protected = models.BooleanField(default=False)
    # Masked, as a server's is.
    metadata = JSONText(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cloud", "volume_id"], name="one_row_per_volume")]
        indexes = [models.Index(fields=["name"])]

    def __str__(self) -> str:
        return self.name or self.volume_id

    @property
    def whose(self) -> str:
        """A sentence that names its apps, or blank."""
        more = f" and {len(self.apps) - 3:,} more" if len(self.apps) > 3 else ""
        return f"It holds the data of {', '.join(self.apps[:3])}{more}." if self.apps else ""

    @property
    def kept_by(self) -> str:
        """A sentence that names what must be deleted in Kubernetes before the volume can go, or blank."""
        if self.claim:
            return f"Kubernetes keeps it for the claim {self.claim}, until that is deleted."
        return self.persistent_volume and f"It has no claim, but is the PersistentVolume {self.persistent_volume}."


class Attachment(models.Model):
    """A volume's attachment to a server, as the cloud reports it. A volume that has gone keeps its last ones."""

    volume = models.ForeignKey(Volume, models.CASCADE, related_name="attachments")
    # The cloud's id is kept apart, since the server may not be mirrored.
    server_ref = models.CharField(max_length=255)
    server = models.ForeignKey(Server, models.SET_NULL, null=True, related_name="attachments")
    device = _text()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["volume", "server_ref"], name="one_row_per_attachment")]

    def __str__(self) -> str:
        return f"{self.server_ref} {self.device}"
