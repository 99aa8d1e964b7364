"""Puts an audit entry into a sentence. Entries never expire, so no action is ever taken off this list."""

import re
from collections.abc import Collection
from typing import NamedTuple

from console.history.audit import SYSTEM
from console.models.history import FAILED_SIGN_IN, AuditEntry
from console.models.operations import Operation
from console.reports.sentences import Sentence, about
from console.vocabulary import USUAL_WORDS, Vocabulary

# What follows the person's name. `{it}` is the entry's subject.
DEEDS = {
    "add cluster": "added {it}",
    "edit cluster": "changed the settings of {it}",
    "remove cluster": "removed {it}",
    "add cloud": "added {it}",
    "edit cloud": "changed the settings of {it}",
    "remove cloud": "removed {it}",
    "sync": "asked for a sync of {it}",
    "pause": "paused the syncs of {it}",
    "resume": "resumed the syncs of {it}",
    "confirm disappearance": "confirmed that what is missing from {it} has gone",
    "change node settings": "changed the node settings of {it}",
    "edit routing": "changed the routing settings of {it}",
    "apply set-up": "applied a set-up file",
    "change hook": "set the rollout hook of {it}",
    "remove hook": "removed the rollout hook of {it}",
    "register node": "registered {it}",
    "retire node": "retired {it}",
    "confirm retirements": "let the held retirements of {it} go ahead",
    "pin match": "pinned the server of {it}",
    "unpin match": "unpinned the server of {it}",
    "attest host is off": "confirmed that the host is off, for the recovery of {it}",
    "ignore apps": "chose to go on without protecting the apps on {it}",
    "accept downtime": "accepted downtime for {it}",
    "accept data loss": "accepted the loss of local data for {it}",
    "change minimum": "changed the minimum of {it}",
    "protect volume": "protected {it} from deletion",
    "unprotect volume": "lifted the protection of {it}",
    "give volume": "gave {it} to an app",
    "take back volume": "took {it} back from an app",
    "cancel operation": "cancelled {it}",
    "resolve operation": "resolved {it}",
    "hook done": "reported that the hook is done, for {it}",
    "hook failed": "reported that the hook failed, for {it}",
    "pause rollout": "paused {it}",
    "resume rollout": "resumed {it}",
    "cancel rollout": "cancelled {it}",
    "skip node": "skipped a node in {it}",
    "bind balancer": "bound {it}",
    "edit balancer": "changed the settings of {it}",
    "unbind balancer": "unbound {it}",
    "set balancer monitor": "set the health monitor of {it}",
    "add balancer members": "added members to {it}",
    "remove balancer members": "removed members from {it}",
    "acknowledge finding": "acknowledged {it}",
    "snooze finding": "snoozed {it}",
    "reopen finding": "reopened {it}",
    "add silence": "set {it}",
    "edit silence": "changed {it}",
    "end silence": "ended {it}",
    "hold node": "set {it}, to keep a node out of service",
    "end hold": "ended {it}",
    "add channel": "added {it}",
    "edit channel": "changed the settings of {it}",
    "test channel": "asked for a test message on {it}",
    "remove channel": "removed {it}",
    "abandon alerts": "left alerts firing that {it} could not withdraw",
    "write note": "wrote a note on {it}",
    "remove note": "removed a note from {it}",
    "add resource": "added {it}",
    "change resource": "changed {it}",
    "delete resource": "deleted {it}",
    "add resource type": "added {it}",
    "edit resource type": "changed {it}",
    "remove resource type": "removed {it}",
    "add user": "added {it}",
    "change role": "changed the role of {it}",
    "enable user": "enabled {it}",
    "disable user": "disabled {it}",
    "set password": "set the password of {it}",
    "remove user": "removed {it}",
    "add grant": "added {it}",
    "remove grant": "took back {it}",
    "change groups": "noted a change in the groups of {it}",
    "sign in": "signed in",
    "failed sign-in": "failed to sign in as {it}",
    "read file": "read a file of {it}",
    "download file": "downloaded a file of {it}",
    "read log": "read the log of {it}",
    "download log": "downloaded the log of {it}",
    "read console log": "read the console log of {it}",
    "create token": "created {it}",
    "revoke token": "revoked {it}",
    "backup": "made a backup",
    "rotate key": "rotated the encryption key",
    "forget credentials": "had the console forget the credentials that it cannot decrypt",
    "release after restore": "let the restored console act outside again",
}
# The requests that a vocabulary has its own word for, by that word.
_OWN_REQUESTS = {"cordon": "cordon {it}", "uncordon": "uncordon {it}", "evict": "evict a pod of {it}"}
# An operation is only asked for here: its own events say how it ended.
REQUESTS = {
    "attach": "attach {it}",
    "detach": "detach {it}",
    "move": "move {it}",
    "create": "create a volume",
    "delete": "delete {it}",
    "extend": "extend {it}",
    "snapshot": "snapshot {it}",
    "restore": "restore {it}",
    "delete snapshot": "delete a snapshot",
    "deactivate": "deactivate {it}",
    "drain": "drain {it}",
    "reactivate": "reactivate {it}",
    "mark gone": "mark {it} gone",
    "evacuate": "evacuate {it}",
    "recover": "recover {it}",
    "scale": "scale {it}",
    "restart": "restart {it}",
    "kill": "kill a task of {it}",
    "start": "start the server of {it}",
    "stop": "stop the server of {it}",
    "reboot": "reboot the server of {it}",
    "rollout": "start a rollout",
    "rollout node": "take {it} through a rollout",
    **_OWN_REQUESTS,
}
EDITS = ("edit cluster", "edit cloud", "edit balancer", "edit channel", "edit routing", "change node settings")
"""The actions whose event says more than their own detail does: the values before and after."""
_OPERATION = re.compile(r"Operation (\d{1,18}): (.*)", re.DOTALL)


class Deed(NamedTuple):
    sentence: Sentence
    detail: str
    operation: int | None = None


def actions_in(vocabularies: Collection[Vocabulary]) -> set[str]:
    """Every action that an entry can have, where the clusters use these words."""
    usual = {*DEEDS, *REQUESTS} - set(_OWN_REQUESTS)
    return {words.own("action", action, action).lower() for words in vocabularies or [USUAL_WORDS] for action in usual}


def tell_action(entry: AuditEntry, person: str, *, own: bool = False, words: Vocabulary = USUAL_WORDS) -> Deed:
    who = "Moorage" if (entry.actor, entry.via) == (SYSTEM.name, SYSTEM.via) else person or "Somebody"

    def said(pattern: str, kind: str = entry.kind, **values: str) -> Sentence:
        return about(kind, entry.name, "{who} " + words.say(pattern), own=own, words=words, who=who, **values)

    if entry.action == "restore" and not entry.kind:
        return Deed(said("restored the console from a backup"), entry.detail)
    if entry.action == FAILED_SIGN_IN:
        whom = "as {it}" if entry.object_id else "as further users" if entry.name else "under no user's name"
        times = f" {entry.count:,} times" if entry.count > 1 else ""
        return Deed(said(f"failed{times} to sign in {whom}"), entry.detail)
    if entry.action not in REQUESTS:
        unknown = "did “{action}”" + (" to {it}" if entry.kind else "")
        return Deed(said(DEEDS.get(entry.action, unknown), action=entry.action), entry.detail)
    request = words.tell(REQUESTS[entry.action])
    if entry.kind == "servers":
        request = request.replace("the server of ", "")
    if not (found := _OPERATION.match(entry.detail)):
        return Deed(said(f"asked to {request}"), entry.detail)
    pk, text = int(found[1]), found[2]
    if entry.kind == Operation.KIND and entry.name:
        # It has no other subject, and its title is the request.
        title = entry.name[0].lower() + entry.name[1:]
        title = title.replace("create ", "create the volume ", 1) if entry.action == "create" else title
        return Deed(said("asked to {title}", title=title), text.removeprefix(entry.name).removeprefix(". "), pk)
    # A title such as "Move data from a to b" also names the rest. After it comes the person's reason.
    verb, named, rest = f"{text}. ".partition(f" {entry.name}")
    if named and rest[:1] in (" ", ".") and request.startswith(f"{verb.lower()} {{it}}"):
        rest, _, reason = rest.partition(". ")
        return Deed(said("asked to {verb} {it}{rest}", verb=verb.lower(), rest=rest), reason.removesuffix(". "), pk)
    return Deed(said(f"asked to {request}"), text, pk)
