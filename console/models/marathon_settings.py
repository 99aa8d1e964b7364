from django.conf import settings
from django.db import models

from console.crypto.sealing import unseal
from console.errors import Refused
from console.models.base import SealedField
from providers.marathon.client import MarathonClient
from providers.marathon.connection import Connection

LONGEST_MARATHON_WAIT = 30
MARATHON_BOOKKEEPING = frozenset(
    f"marathon_{name}"
    for name in (
        "former_framework",
        "read_at",
        "read_from",
        "doubted",
        "failing_since",
        "readings",
        "settled",
        "asked_at",
    )
)


class MarathonSettings(models.Model):
    """A cluster's optional Marathon, and how reading it last went."""

    name: "models.CharField[str, str]"
    timeout: "models.FloatField[float, float]"

    # Stored without a login.
    marathon_urls = models.CharField(
        "Marathon URLs",
        max_length=2000,
        blank=True,
        help_text="Optional. Separate the URLs of one Marathon's instances with commas. Behind DC/OS, use "
        "https://HOST/service/marathon.",
    )
    marathon_username = models.CharField(
        "Marathon user name", max_length=255, blank=True, help_text="For HTTP Basic authentication."
    )
    # {"password": ..., "token": ...}
    marathon_credentials = SealedField()
    marathon_token_file = models.CharField(
        "Marathon token file",
        max_length=1000,
        blank=True,
        help_text="The path of a file that holds a token. It is read at each use.",
    )
    marathon_ca_certificate = models.TextField(
        "Marathon CA certificate",
        max_length=100_000,
        blank=True,
        help_text="PEM. Leave it blank to trust the system's CAs.",
    )

    marathon_framework_id = models.CharField("Marathon framework id", max_length=255, blank=True, editable=False)
    marathon_version = models.CharField("Marathon version", max_length=255, blank=True, editable=False)
    # The row of the framework that it was before it came back under a new id.
    marathon_former_framework = models.BigIntegerField(null=True, editable=False)
    # When the newest whole answer was asked for, and which URL last gave one.
    marathon_read_at = models.DateTimeField(null=True, editable=False)
    marathon_read_from = models.CharField(max_length=2100, blank=True, editable=False)
    # Whether the last answer left out so many apps that it takes a second to believe it.
    marathon_doubted = models.BooleanField(default=False, editable=False)
    marathon_error = models.TextField(blank=True, editable=False)
    marathon_failing_since = models.DateTimeField(null=True, editable=False)
    # The numbers of the newest reading that began, and of the newest that ended. They order readings with no clock.
    marathon_readings = models.BigIntegerField(default=0, editable=False)
    marathon_settled = models.BigIntegerField(default=0, editable=False)
    marathon_asked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    @property
    def marathon_url_list(self) -> list[str]:
        return self.marathon_urls.split(",") if self.marathon_urls else []

    @property
    def marathon_timeout(self) -> float:
        return min(self.timeout, LONGEST_MARATHON_WAIT)

    def marathon(self) -> MarathonClient:
        if not self.marathon_urls:
            raise Refused(f"The cluster {self.name} has no Marathon.")
        secrets = unseal(self.marathon_credentials)
        connection = Connection(
            tuple(self.marathon_url_list),
            timeout=self.marathon_timeout,
            body_limit=settings.MESOS_MAX_BODY_BYTES,
            username=self.marathon_username,
            password=secrets.get("password", ""),
            token=secrets.get("token", ""),
            token_file=self.marathon_token_file,
            ca_certificate=self.marathon_ca_certificate,
        )
        return MarathonClient(connection)
