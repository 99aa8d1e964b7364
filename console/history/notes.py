"""Operators' notes on any object."""

from console.errors import Refused
from console.history import audit, changes
from console.history.namesakes import Namesakes
from console.history.subjects import tracked_models
from console.models.base import Tracked
from console.models.history import Note
from console.models.users import Role
from console.rights import Actor, may, require
from providers.text import clean

MAX_LENGTH = 4000


def add_note(subject: Tracked, text: str, actor: Actor) -> Note:
    require(actor, _least_role(subject.KIND), subject)
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise Refused("The note is empty.")
    if len(text) > MAX_LENGTH:
        raise Refused(f"A note holds at most {MAX_LENGTH:,} characters, and this has {len(text):,}.")
    with audit.acting(actor):
        note = Note(author=actor.name, kind=subject.KIND, object_id=subject.pk, text=clean(text, MAX_LENGTH))
        audit.record(actor, "write note", subject, "" if subject.KIND in Note.PRIVATE_KINDS else note.text)
        return changes.create(note)


def remove_note(note: Note, actor: Actor, *, is_admin: bool | None = None) -> None:
    """Remove the actor's own note or, for an admin, any. `is_admin` overrides what the actor's grants say."""
    model = tracked_models().get(note.kind)
    subject = model._default_manager.filter(pk=note.object_id).first() if model else None
    require(actor, _least_role(note.kind), subject or note)
    author = Namesakes().label(note.author, note.at)
    if author != actor.name and not (may(actor, Role.ADMIN) if is_admin is None else is_admin):
        raise Refused(f"Only {author} or an admin may remove this note.")
    with audit.acting(actor):
        text = None if note.kind in Note.PRIVATE_KINDS else [audit.kept_detail(note.text), None]
        audit.record(actor, "remove note", subject, values={"note": text})
        changes.delete(note)


def _least_role(kind: str) -> str:
    return Role.ADMIN if kind in Note.PRIVATE_KINDS else Role.OPERATOR
