"""MOORAGE_API_DISABLED: groups and resources that the API neither serves nor lists. Their data stays."""

import re

from django.conf import settings

from console.errors import NotFound, SettingError
from console.kinds import all_kinds
from console.records.types import GROUP_PATTERN, PLURAL_PATTERN

CORE = "core"
STATUS = "status"
DOCUMENTS = ("report", "search", "timeline")
"""Resources that are one answer each, and no list of objects."""
COMMANDS = "commands"


def check() -> None:
    """Raise `SettingError` if MOORAGE_API_DISABLED has an entry that cannot name a group or resource.

    A custom group may be named before it exists. A built-in resource that does not exist is a mistake.
    """
    core = [CORE, *(f"{CORE}/{name}" for name in (*all_kinds(), *DOCUMENTS, STATUS, COMMANDS))]
    for name in settings.API_DISABLED:
        if name not in core and not re.fullmatch(rf"{GROUP_PATTERN}(/{PLURAL_PATTERN})?", name):
            raise SettingError(
                f"MOORAGE_API_DISABLED names {name!r}. Use GROUP, GROUP/PLURAL, or one of {', '.join(core)}."
            )


def enabled(group: str, resource: str) -> bool:
    return group not in settings.API_DISABLED and f"{group}/{resource}" not in settings.API_DISABLED


def require_enabled(group: str, resource: str) -> None:
    if not enabled(group, resource):
        raise NotFound(f"{group}/{resource} is switched off in this installation.")
