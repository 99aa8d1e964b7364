from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from console.crypto.sealing import unseal
from console.db import clock
from console.errors import Refused
from console.models.base import Scope, SealedField
from console.models.clouds import Cloud
from console.models.kubernetes_settings import KubernetesSettings
from console.models.marathon_settings import MARATHON_BOOKKEEPING, MarathonSettings
from console.models.node_settings import NodeSettings
from console.models.route_settings import RouteSettings
from console.models.sources import Source
from console.vocabulary import USUAL_WORDS, VOCABULARIES, Vocabulary, shared_words
from providers.kubernetes import connection as kubernetes
from providers.kubernetes.client import KubernetesClient
from providers.mesos.client import MesosClient
from providers.mesos.connection import Connection
from providers.mesos.endpoint import parse_endpoint

WITHOUT_SCHEDULER = models.Q(endpoint="", kubernetes_url="")


class Cluster(Source, NodeSettings, RouteSettings, MarathonSettings, KubernetesSettings):
    KIND = "clusters"
    QUIET = Source.QUIET | {
        "unreachable_strangers",
        "doubted_since",
        "stream_writes",
        "stream_owner",
        "stream_until",
        "stream_error",
        *MARATHON_BOOKKEEPING,
    }
    OPAQUE = frozenset({"ca_certificate", "marathon_ca_certificate"})

    # Stored without its login.
    endpoint = models.CharField(
        max_length=2000,
        blank=True,
        help_text="zk://zk1:2181,zk2:2181/mesos, or the masters as host:port or URLs. Blank for nodes with no Mesos.",
    )
    cloud = models.ForeignKey(
        Cloud, models.SET_NULL, null=True, blank=True, related_name="clusters", help_text="Where its servers are."
    )
    username = models.CharField("user name", max_length=255, blank=True, help_text="For HTTP Basic authentication.")
    # {"password": ..., "zookeeper_login": ...}
    credentials = SealedField()
    token_file = models.CharField(
        max_length=1000, blank=True, help_text="The path of a file that holds a DC/OS token. It is read at each use."
    )
    login_to_agents = models.BooleanField(
        "send the login to agents too",
        default=False,
        help_text="Turn this on if agents need a login to show their sandboxes.",
    )
    tls = models.BooleanField(
        "use TLS", default=False, help_text="For masters that ZooKeeper names, or that are listed without a scheme."
    )
    ca_certificate = models.TextField(
        "CA certificate", max_length=100_000, blank=True, help_text="PEM. Leave it blank to trust the system's CAs."
    )
    detection_timeout = models.FloatField(
        default=10,
        validators=[MinValueValidator(0.1), MaxValueValidator(600)],
        help_text="Seconds that ZooKeeper may take to name the leader.",
    )
    cache_ttl = models.FloatField(
        "cache time",
        default=0,
        validators=[MinValueValidator(0), MaxValueValidator(86_400)],
        help_text="The fewest seconds between automatic polls, including those that an event asks for.",
    )
    streaming = models.BooleanField(
        "follow the event stream", default=True, help_text="Shows tasks' changes at once, on Mesos 1.0 and later."
    )

    # What a rollout calls for each node: {"url": ...}, and as much of that as may be shown.
    hook_credentials = SealedField()
    hook_origin = models.CharField(max_length=300, blank=True, editable=False)
    hook_minutes = models.PositiveIntegerField(default=60, editable=False)
    # This console as the hook reaches it, where that is not MOORAGE_PUBLIC_URL.
    hook_console_url = models.CharField(max_length=300, blank=True, editable=False)

    mesos_name = models.CharField(max_length=255, blank=True, editable=False)
    mesos_version = models.CharField(max_length=255, blank=True, editable=False)
    leader = models.CharField(max_length=300, blank=True, editable=False)
    master_id = models.CharField(max_length=255, blank=True, editable=False)
    elected_at = models.DateTimeField(null=True, editable=False)
    # True while a new leader may not yet know of everything that runs.
    recovering = models.BooleanField(default=False, editable=False)
    doubted_since = models.DateTimeField(null=True, editable=False)
    agents_awaited = models.PositiveIntegerField(default=0, editable=False)
    # Of the agents that Mesos counts as unreachable, those that are no unreachable row here. Null until a poll says.
    unreachable_strangers = models.PositiveIntegerField(null=True, editable=False)

    # Counts the stream's transactions. It orders them against polls without trusting any clock.
    stream_writes = models.BigIntegerField(default=0, editable=False)
    stream_owner = models.CharField(max_length=32, blank=True, editable=False)
    stream_until = models.DateTimeField(null=True, editable=False)
    # Why the stream is not being followed. Blank while it is.
    stream_error = models.TextField(blank=True, editable=False)

    def scope(self) -> Scope:
        return Scope(cluster_id=self.pk)

    @property
    def scheduler(self) -> str:
        """`mesos`, `kubernetes` or `none`. Only `console.schedulers` and the vocabulary choose by it."""
        return "kubernetes" if self.kubernetes_url else "mesos" if self.endpoint else "none"

    @property
    def has_scheduler(self) -> bool:
        return bool(self.endpoint or self.kubernetes_url)

    @property
    def scheduler_address(self) -> str:
        return self.kubernetes_url or self.endpoint

    @property
    def publishes_routes(self) -> bool:
        """Whether its tasks' labels make routes for Traefik. If not, it has Ingresses, which we only show."""
        return not self.kubernetes_url

    @property
    def words(self) -> Vocabulary:
        return VOCABULARIES[self.scheduler]

    @property
    def poll_spacing(self) -> float:
        return max(self.interval, self.cache_ttl)

    @property
    def live(self) -> bool:
        """Whether the event stream is being followed."""
        held = self.stream_until is not None and self.stream_until > timezone.now()
        return held and self.streaming and not (self.paused or self.stream_error)

    @property
    def tasks_in_doubt(self) -> bool:
        """Whether what runs may differ from the mirror: it is stale or unread, or a new leader is still recovering."""
        return self.stale or self.recovering or "pods" in self.unread_kinds

    @property
    def marathon_stale(self) -> bool:
        """Whether it has a Marathon whose last answer may be out of date: a reading failed, or two are overdue."""
        if not self.marathon_urls:
            return False
        lasts = timedelta(seconds=2 * self.poll_spacing + self.timeout + self.marathon_timeout)
        return bool(self.marathon_error) or not clock.is_within(self.marathon_read_at, lasts)

    def client(self) -> MesosClient:
        if not self.endpoint:
            raise Refused(f"The cluster {self.name} has no Mesos endpoint.")
        secrets = unseal(self.credentials)
        connection = Connection(
            replace(parse_endpoint(self.endpoint, tls=self.tls), login=secrets.get("zookeeper_login", "")),
            timeout=self.timeout,
            detection_timeout=self.detection_timeout,
            body_limit=settings.MESOS_MAX_BODY_BYTES,
            username=self.username,
            password=secrets.get("password", ""),
            token_file=self.token_file,
            tls=self.tls,
            ca_certificate=self.ca_certificate,
            login_to_agents=self.login_to_agents,
        )
        return MesosClient(connection)

    def kubernetes_client(self) -> KubernetesClient:
        if not self.kubernetes_url:
            raise Refused(f"The cluster {self.name} has no Kubernetes API server.")
        secrets = unseal(self.kubernetes_credentials)
        connection = kubernetes.Connection(
            self.kubernetes_url,
            token=secrets.get("token", ""),
            token_file=self.token_file,
            client_certificate=secrets.get("client_certificate", ""),
            client_key=secrets.get("client_key", ""),
            ca_certificate=self.ca_certificate,
            server_name=self.kubernetes_server_name,
            timeout=self.timeout,
            body_limit=settings.MESOS_MAX_BODY_BYTES,
        )
        return KubernetesClient(connection)


def words_of(cluster_id: int | None, clusters: Iterable[Cluster]) -> Vocabulary:
    """The words of the one of these clusters that has this id."""
    return next((each.words for each in clusters if each.pk == cluster_id), USUAL_WORDS)


def words_of_all_clusters() -> Vocabulary:
    return shared_words(each.scheduler for each in Cluster.objects.only("endpoint", "kubernetes_url"))
