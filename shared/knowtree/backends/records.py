"""An event as SQLite holds it: canonical JSON, beside the fields that it is found by."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from knowtree import limits
from knowtree.backends import entries
from knowtree.contracts.events import KINDS, Answer, Indirect, canonical
from knowtree.evidence.rules import Version


class Record(NamedTuple):
    course: str
    student: str
    kind: str
    id: str
    revision: int
    node: str
    digest: bytes
    """Equal for records with the same content."""
    key: str
    """See `Version.key`."""
    payload: bytes


class StoredAnswer(msgspec.Struct, gc=False):
    """A payload was checked when it was logged, so bulk reads skip the checks."""

    id: str
    student: str
    item: str
    answered_at: datetime
    revision: int = 0
    score: float | None = None
    response: Any = None
    attempt: str | None = None
    duration: float | None = None
    mode: str = "exam"
    manual: bool = False
    omitted: bool = False
    voided: bool = False
    undated: bool = False


_decode_answer = msgspec.json.Decoder(StoredAnswer).decode


def to_record(version: Version) -> Record:
    event = version.event
    content = payload = canonical(event)
    limits.check_event(payload)
    if event.undated and not isinstance(event, Indirect):
        content = canonical(event, without={event.time_field})
    node = event.item if isinstance(event, Answer) else event.node
    digest = hashlib.blake2b(content, digest_size=12).digest()
    return Record(
        event.scope,
        event.student,
        event.kind,
        # A transcript holds many courses, and an id need only be unique in one.
        f"{len(node)}:{node}{event.id}" if event.kind == "grade" else event.id,
        event.revision,
        node,
        digest,
        version.key,
        payload,
    )


def to_version(kind: str, payload: bytes, key: str) -> Version:
    return Version(KINDS[kind].model_validate_json(payload), key)


def to_entry(kind: str, payload: bytes, key: str) -> tuple[str, entries.Entry]:
    """With its student."""
    if kind == "answer":
        return (answer := _decode_answer(payload)).student, entries.answer_entry(answer, key)
    return (version := to_version(kind, payload, key)).event.student, entries.to_entry(version)
