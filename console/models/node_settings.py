from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from providers.net.hostnames import LONGEST_PATTERN, name_matcher, parse_static_list

SECONDS = [MinValueValidator(1), MaxValueValidator(30 * 86_400)]


def validate_pattern(pattern: str) -> None:
    try:
        name_matcher(pattern)
    except ValueError as error:
        raise ValidationError(f"Enter {error}.") from None


def validate_static_list(text: str) -> None:
    try:
        parse_static_list(text)
    except ValueError as error:
        raise ValidationError(str(error)) from None


class NodeSettings(models.Model):
    """The part of a cluster that says where its nodes come from, and when they are retired."""

    name_pattern = models.CharField(
        max_length=LONGEST_PATTERN,
        blank=True,
        validators=[validate_pattern],
        help_text="Cloud servers become nodes if their whole name matches this regular expression. Leave it "
        "blank to add none.",
    )
    exclude_pattern = models.CharField(
        "exclusion pattern",
        max_length=LONGEST_PATTERN,
        blank=True,
        validators=[validate_pattern],
        help_text="Hosts whose whole name matches, such as masters, are not nodes, whoever reports them.",
    )
    static_nodes = models.TextField(
        "static list",
        blank=True,
        validators=[validate_static_list],
        help_text="One host on each line: its name, then its address if DNS does not know it.",
    )
    default_cpus = models.FloatField(
        "default CPUs",
        default=1,
        validators=[MinValueValidator(0), MaxValueValidator(100_000)],
        help_text="For a node whose size no source reports.",
    )
    default_mem = models.PositiveIntegerField(
        "default memory", default=3072, validators=[MaxValueValidator(1 << 30)], help_text="In MB."
    )
    heartbeat_grace = models.PositiveIntegerField(
        default=40, validators=SECONDS, help_text="Seconds without a heartbeat before readiness is unknown."
    )
    startup_grace = models.PositiveIntegerField(
        "start-up grace", default=60, validators=SECONDS, help_text="Seconds that a new node has to report."
    )
    retire_after = models.PositiveIntegerField(
        default=300,
        validators=SECONDS,
        help_text="Seconds that a node must be not ready before it is retired. Its source must also confirm it gone.",
    )
    mark_retired_gone = models.BooleanField(
        "tell Mesos of retirements",
        default=False,
        help_text="Mark a retired node's agents gone, so that frameworks reschedule at once. This cannot be undone.",
    )
    brake_since = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True


NODE_SETTINGS = tuple(field.name for field in NodeSettings._meta.fields if field.editable)
