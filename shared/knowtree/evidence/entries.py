"""The stored record of an event: the same MessagePack array in Kafka, Redis, SQLite and memory.

An event is checked once, when it comes. From then on it is an `Entry`, kept under its student.
"""

import hashlib
from functools import lru_cache
from typing import Any

import msgspec

from knowtree.contracts.events import (
    EPOCH,
    KINDS,
    MICROSECOND,
    Answer,
    Enrolment,
    Event,
    Grade,
    Label,
)

GRADE_TAG = 6
"""A grade's id starts with so many characters for its course. Ids may repeat between courses, and
an id that a student already has costs more to add."""

_VOIDED = 1
_UNDATED = 2
_MANUAL = 4
_OMITTED = 8
_PRACTICE = 16
_KIND_FLAGS = {"answer": 0, "label": 32, "indirect": 64, "grade": 128, "enrolment": 256}
_KINDS = {flag: kind for kind, flag in _KIND_FLAGS.items()}
_KIND_BITS = sum(_KINDS)


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One version of one event of a student's."""

    position: int
    """Its place in the log. It is 0 until the log has given it one."""
    id: str
    revision: int
    time: int
    """Microseconds since 1970."""
    attempt: str | None
    duration: float | None
    outcome: bytes
    """A packed `StoredOutcome`. It has all that marking needs, so equal bytes mark alike."""


class Logged(msgspec.Struct, array_like=True, gc=False):
    """An entry with its owner."""

    scope: str
    """A course, or TRANSCRIPT for a grade."""
    student: str
    entry: Entry


class StoredOutcome(msgspec.Struct, array_like=True, gc=False):
    """What an event says. Three fields depend on its kind:

    kind        node      number              detail
    answer      item      score               response
    label       node      mastered            -
    indirect    node      likelihood ratio    source
    grade       course    -                   grade
    enrolment   -         name                groups
    """

    node: str
    flags: int
    number: Any
    detail: Any
    key: bytes
    """For a score that cannot be regraded, the digest of the item's key when it came."""

    @property
    def kind(self) -> str:
        return _KINDS[self.flags & _KIND_BITS]

    @property
    def voided(self) -> bool:
        return bool(self.flags & _VOIDED)

    @property
    def undated(self) -> bool:
        return bool(self.flags & _UNDATED)

    @property
    def manual(self) -> bool:
        return bool(self.flags & _MANUAL)

    @property
    def omitted(self) -> bool:
        return bool(self.flags & _OMITTED)

    @property
    def practice(self) -> bool:
        return bool(self.flags & _PRACTICE)

    @property
    def score(self) -> float | None:
        return None if self.number is None else float(self.number)

    @property
    def response(self) -> Any:
        return self.detail


pack = msgspec.msgpack.encode
unpack_entry = msgspec.msgpack.Decoder(Entry).decode
unpack_outcome = msgspec.msgpack.Decoder(StoredOutcome).decode
_unpack_entries = msgspec.msgpack.Decoder(list[Entry]).decode


def unpack_entries(count: int, joined: bytes | bytearray) -> list[Entry]:
    """The entries that were packed one after another."""
    # 0xdd opens an array with a 32-bit length (MessagePack specification, "array format family").
    return _unpack_entries(b"\xdd" + count.to_bytes(4) + joined)


@lru_cache(4096)
def course_ref(course: str) -> bytes:
    """Sixteen hexadecimal digits that stand for a course's id in a key."""
    return hashlib.blake2b(course.encode(), digest_size=8).hexdigest().encode()


def name_of(entry: Entry, outcome: StoredOutcome) -> tuple[str, str]:
    """What the versions of one event of a student's share: its kind, and an id in that kind."""
    kind = outcome.kind
    # The tag at the start of a grade's id has a fixed length, and two courses may share one.
    return kind, f"{len(outcome.node)}:{outcome.node}{entry.id}" if kind == "grade" else entry.id


def entry_of(event: Event, key: str = "") -> Entry:
    """Equal for events that say the same thing. `key` is for `StoredOutcome.key`, in hex."""
    flags = _KIND_FLAGS[event.kind] | _VOIDED * event.voided | _UNDATED * event.undated
    if isinstance(event, Answer):
        flags |= _MANUAL * event.manual | _OMITTED * event.omitted
        flags |= _PRACTICE * (event.mode == "practice")
        # An integer takes one byte, and a float nine.
        score = int(event.score) if event.score in (0.0, 1.0) else event.score
        outcome = pack((event.item, flags, score, event.response, bytes.fromhex(key)))
        return Entry(
            0, event.id, event.revision, event.time, event.attempt, event.duration, outcome
        )
    id_ = event.id
    if isinstance(event, Enrolment):
        outcome = pack(("", flags, event.name, event.groups, b""))
    elif isinstance(event, Label):
        outcome = pack((event.node, flags, event.mastered, None, b""))
    elif isinstance(event, Grade):
        id_ = course_ref(event.course)[:GRADE_TAG].decode() + id_
        outcome = pack((event.course, flags, None, event.grade, b""))
    else:
        outcome = pack((event.node, flags, event.likelihood_ratio, event.source, b""))
    return Entry(0, id_, event.revision, event.time, None, None, outcome)


def event_of(scope: str, student: str, entry: Entry) -> Event:
    """The event as its sender would know it. It is slow, and no belief needs it."""
    outcome = unpack_outcome(entry.outcome)
    kind = KINDS[outcome.kind]
    fields: dict[str, Any] = {
        "id": entry.id,
        "course": scope,
        "student": student,
        "revision": entry.revision,
        "voided": outcome.voided,
    }
    if kind.time_field:
        fields |= {kind.time_field: EPOCH + entry.time * MICROSECOND, "undated": outcome.undated}
    if kind is Answer:
        fields.update(
            item=outcome.node,
            score=outcome.number,
            response=outcome.detail,
            attempt=entry.attempt,
            duration=entry.duration,
            manual=outcome.manual,
            omitted=outcome.omitted,
            mode="practice" if outcome.practice else "exam",
        )
    elif kind is Label:
        fields.update(node=outcome.node, mastered=outcome.number)
    elif kind is Grade:
        fields.update(id=entry.id[GRADE_TAG:], course=outcome.node, grade=outcome.detail)
    elif kind is Enrolment:
        fields.update(name=outcome.number, groups=outcome.detail)
    else:
        fields.update(node=outcome.node, likelihood_ratio=outcome.number, source=outcome.detail)
    return kind.model_validate(fields)
