"""A rollout's hook: the URL that an admin sets on a cluster, the step that calls it, and the answers that end it."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.crypto import constant_time_compare, salted_hmac

from console.crypto.sealing import WrongKey, opens, seal, unseal
from console.errors import Conflict, Forbidden, NotFound, Refused
from console.history import audit, changes
from console.models.clusters import Cluster
from console.models.hooks import HookAnswer
from console.models.operations import Operation, Step
from console.models.rollouts import Rollout
from console.models.users import Role
from console.needs import require_right
from console.operations import lifecycle
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, Overdue, RemoteChange, Turn, Wait, since
from console.operations.watching import cluster_of
from console.rights import Actor, client_address, require
from console.words import sentence
from providers.errors import ConfigError, ProviderError
from providers.net import http, urls
from providers.net.deadline import Deadline
from providers.text import clean

MAX_MESSAGE = 2000
MOST_MINUTES = 7 * 24 * 60
CALL_SECONDS = 20
_CALLBACK = Actor("hook", "api", ())
# A proxy's word that the hook was slow, or hung up. It may well be at work.
_NO_VERDICT = (502, 504)


def has_hook(cluster: Cluster) -> bool:
    return bool(cluster.hook_credentials)


def console_url(cluster: Cluster) -> str:
    """Where the hook is told to call back. Blank if nothing says where this console is."""
    return str(cluster.hook_console_url or settings.PUBLIC_URL)


def set_hook(
    actor: Actor, cluster: Cluster, url: str = "", *, minutes: int | None = None, console: str | None = None
) -> None:
    """Store a cluster's hook. A blank `url`, and None for the rest, keep what is stored. It calls nobody."""
    require(actor, Role.ADMIN, cluster)
    values: dict[str, Any] = {}
    if url := url.strip():
        check_url(url, "The hook's URL")
        values |= {"hook_credentials": seal({"url": url}), "hook_origin": urls.origin(url)}
    if minutes is not None:
        if not 1 <= minutes <= MOST_MINUTES:
            raise Refused(f"Give the hook from 1 to {MOST_MINUTES:,} minutes.")
        values["hook_minutes"] = minutes
    if console is not None:
        values["hook_console_url"] = console_address(console)
    with audit.acting(actor):
        _reread(cluster)
        if not (url or has_hook(cluster)):
            raise Refused(f"{cluster} has no hook yet, so give its URL.")
        if changes.update(cluster, **values):
            detail = f"{'A new URL at ' if url else ''}{cluster.hook_origin}, with {cluster.hook_minutes:,} min a node."
            audit.record(actor, "change hook", cluster, detail)


def remove_hook(actor: Actor, cluster: Cluster) -> None:
    require(actor, Role.ADMIN, cluster)
    with audit.acting(actor):
        _reread(cluster)
        if rollout := cluster.rollouts.filter(action=Rollout.Action.HOOK, finished_at=None).first():
            raise Conflict(f"{rollout} uses the hook. Let it end, or cancel it.")
        if has_hook(cluster):
            audit.record(actor, "remove hook", cluster, cluster.hook_origin)
            changes.update(cluster, hook_credentials="", hook_origin="")


class CallHook(RemoteChange):
    """Tells the hook to work on the operation's node, and waits for its answer or a person's.

    Nothing can show that a call never arrived, so one that may have is never repeated.
    """

    key, label = "hook", "Run the hook"
    shows_at_once = True  # the callback may come before the reply

    def __init__(self, turn: Turn, guard: Callable[[Step], None] | None = None) -> None:
        self.turn, self.guard = turn, guard
        if turn.operation.cluster:
            self.deadline_factor = turn.operation.cluster.hook_minutes * 60 / TIMING.deadline

    def prepare(self, step: Step) -> str | None:
        if note := self._answer():
            return note
        self._url()
        if self.guard:
            self.guard(step)
        return None

    def send(self, step: Step) -> None:
        url, call = self._url(), self._call()
        try:
            with (
                http.Session(use_environment=True) as session,
                Deadline(CALL_SECONDS) as deadline,
                session.open(deadline, "POST", url, json=call) as reply,
            ):
                if 200 <= reply.status < 300:
                    return
                status, said = reply.status, urls.scrub(reply.explanation().replace(call["token"], "…"), url)
        except http.NotSent as error:
            raise NotSent(f"The hook cannot be reached: {urls.scrub(str(error), url)}.") from None
        except http.HttpError as error:
            step.reference = "doubtful" if error.cause == "tls" else ""
            raise ProviderError(f"The hook gave no reply: {urls.scrub(str(error), url)}") from None
        if status >= 500 or status == 303:  # "see other" follows a request that was carried out
            step.reference = "doubtful" if status >= 500 and status not in _NO_VERDICT else ""
            raise ProviderError(f"The hook answered: {said}")
        hint = ", a redirect, which is not followed" if status < 400 else ""
        raise Failed(f"The hook refused the call: {said}{hint}.")

    def confirm(self, step: Step) -> str | None:
        if note := self._answer():
            return note
        waiting = "Waiting for the hook's callback, or for a person to say that it is done."
        if step.reply != "accepted":
            why = step.reply_error or "Moorage was interrupted while it called the hook."
            waiting = f"{why} The call may have arrived, so it is not repeated. {waiting}"
        waited, minutes = since(step.sent_at or step.started_at), cluster_of(self.turn).hook_minutes
        if waited > minutes * 60:
            waiting = f"The hook has not answered within its {minutes:,} min. {waiting}"
        advice = (
            "Find out from whatever serves the hook how its work on the node went, and say that it is done or that it "
            "failed. A late callback still counts."
        )
        # An answer wakes the operation, so it need not look often.
        raise (Overdue if step.reference == "doubtful" else Wait)(waiting, advice, TIMING.poll(waited))

    def _answer(self) -> str | None:
        answer = HookAnswer.objects.filter(operation=self.turn.operation).first()
        if answer and not answer.done:
            raise Failed(sentence(answer))
        return sentence(answer) if answer else None

    def _url(self) -> str:
        cluster = cluster_of(self.turn)
        if not has_hook(cluster):
            raise Failed(f"{cluster} has no hook. An admin can set one on its page.")
        try:
            return str(unseal(cluster.hook_credentials)["url"])
        except WrongKey as error:
            raise Failed(f"The hook's URL cannot be read. {error}") from None

    def _call(self) -> dict[str, Any]:
        operation, cluster = self.turn.operation, cluster_of(self.turn)
        if (node := operation.node) is None:
            raise Failed("The node was removed from Moorage.")
        server, console = node.trusted_server, console_url(cluster)
        rollout = Rollout.objects.filter(operation=operation.parent_id).first()
        return {
            "cluster": cluster.name,
            "node": node.name,
            "address": node.address or None,
            "zone": node.zone or None,
            "server": server and server.name,
            "server_id": server and server.server_id,
            "rollout": rollout and rollout.pk,
            "operation": operation.pk,
            "reason": (operation.parent or operation).reason,
            "callback_url": f"{console}/api/v1/operations/{operation.pk}/callback/" if console else None,
            "token": _token(operation),
        }


def awaits_answer(operation: Operation) -> bool:
    """Whether the operation has come to its hook, and nobody has said yet how that went."""
    return _is_at_hook(operation) and not HookAnswer.objects.filter(operation=operation).exists()


def say_done(actor: Actor, operation: Operation, note: str = "") -> None:
    """A person's word that the hook's work on the node is done."""
    require_right(actor, "steer", operation)
    _store(actor, operation, True, note)


def say_failed(actor: Actor, operation: Operation, note: str = "") -> None:
    require_right(actor, "steer", operation)
    _store(actor, operation, False, note)


def called_back_for(pk: int, token: str) -> Operation:
    """The operation whose token this is. The refusal does not tell whether there is one of that number."""
    operation = Operation.objects.filter(pk=pk).first()
    if operation is None or not constant_time_compare(token.encode(errors="replace"), _token(operation).encode()):
        raise Forbidden("That is not the token that came with this callback URL.")
    return operation


def take_callback(operation: Operation, done: bool, message: str = "") -> None:
    """The hook's own word, for an operation from `called_back_for`."""
    message = message.replace(_token(operation), "…")
    if operation.cluster and has_hook(operation.cluster) and opens(operation.cluster.hook_credentials):
        message = urls.scrub_prose(message, unseal(operation.cluster.hook_credentials)["url"])
    _store(replace(_CALLBACK, address=client_address.get()), operation, done, message)


def _store(actor: Actor, operation: Operation, done: bool, message: str) -> None:
    """The first answer stands. The same again changes nothing."""
    with audit.acting(actor):
        operation.refresh_from_db()
        if earlier := HookAnswer.objects.filter(operation=operation).first():
            if earlier.done != done:
                raise Conflict(f"It has been answered otherwise. {sentence(earlier)}")
            return
        if not _is_at_hook(operation):
            why = "has ended, and no longer waits" if operation.finished else "is not waiting"
            raise Conflict(f"Operation {operation.pk} {why} for a hook.")
        said_by = "" if actor == _CALLBACK and not actor.token else clean(actor.name, 150)
        answer = HookAnswer.objects.create(
            operation=operation, done=done, said_by=said_by, message=clean(message.strip(), MAX_MESSAGE)
        )
        audit.record(actor, "hook done" if done else "hook failed", operation, sentence(answer))
        lifecycle.hasten(Operation.objects.filter(pk=operation.pk))


def _is_at_hook(operation: Operation) -> bool:
    return not operation.finished and any(
        step.key == CallHook.key and step.state == "running" for step in operation.steps
    )


def _token(operation: Operation) -> str:
    """It is derived, and so stored nowhere. The time keeps it from fitting a restored database's later operation."""
    subject = f"{operation.pk} {operation.created_at.timestamp()}"
    return salted_hmac("moorage.hook", subject, algorithm="sha256").hexdigest()


def check_url(url: str, what: str) -> None:
    try:
        urls.require_one_line(url)
    except ConfigError as error:
        raise Refused(str(error)) from None
    # The host is shown to everyone, so a secret that a typo has joined to it is refused.
    if not urls.is_web_address(url) or not re.fullmatch(r"[\w.:/\[\]-]{1,300}", urls.origin(url)):
        raise Refused(f"{what} must begin with https:// or http://, name a host, and hold no space.")


def console_address(text: str) -> str:
    if address := text.strip().rstrip("/"):
        check_url(address, "The console's address")
        if urls.origin(address).lower() != address.lower() or urlsplit(address).path:
            raise Refused("The console's address is only a scheme, a host and a port, as in https://moorage.example.")
    return address


def _reread(cluster: Cluster) -> None:
    if not Cluster.objects.filter(pk=cluster.pk).exists():
        raise NotFound(f"{cluster} has been removed.")
    cluster.refresh_from_db()
