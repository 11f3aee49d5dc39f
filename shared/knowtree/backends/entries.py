"""An event as the `evidence` topic and Redis hold it: MessagePack arrays.

A record's value is one byte of format version, four of catalog position (how far ingest had read),
and `[scope, student, entry]`. Redis keeps the entry alone, under the student.
"""

import hashlib
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from knowtree.backends.erasures import Erasures
from knowtree.contracts.events import EPOCH, KINDS, MICROSECOND, Answer, Enrolment, Grade, Label
from knowtree.errors import newer_format
from knowtree.evidence.rules import Version, enrolled

if TYPE_CHECKING:
    from knowtree.backends.records import StoredAnswer

VERSION = 1
HEAD = 5
NO_NODE = 0xA0
"""The second byte of an enrolment's outcome and of no other: MessagePack's empty string."""
GRADE_TAG = 6
"""A grade's id starts with so many characters for its course. Ids may repeat between courses, and
an id that a student already has would send belief to Redis for their history."""
_VOIDED, _UNDATED, _MANUAL, _OMITTED, _PRACTICE, _LABEL, _INDIRECT, _GRADE, _ENROLMENT = (
    1 << n for n in range(9)
)


class Entry(msgspec.Struct, array_like=True, gc=False):
    position: int
    """In the log. It is 0 in the log itself."""
    id: str
    revision: int
    time: int
    attempt: str | None
    duration: float | None
    outcome: bytes
    """`[node, flags, number, detail, key]`: all that marking needs, so equal ones mark alike."""


class Logged(msgspec.Struct, array_like=True, gc=False):
    course: str
    student: str
    entry: Entry


pack = msgspec.msgpack.encode
_unpack_logged = msgspec.msgpack.Decoder(Logged).decode
_unpack_entries = msgspec.msgpack.Decoder(list[Entry]).decode


def head(catalog: int) -> bytes:
    return bytes([VERSION]) + catalog.to_bytes(HEAD - 1)


def unpack_entries(count: int, joined: bytes) -> list[Entry]:
    # 0xdd opens an array with a 32-bit length (MessagePack specification, "array format family").
    return _unpack_entries(b"\xdd%b%b" % (count.to_bytes(4), joined))


def read(key: bytes | None, value: bytes, erasures: Erasures) -> Logged | None:
    """None for a record that ingest did not write, which its keyed key gives away."""
    body = value[HEAD:]
    if key != erasures.digest(body):
        return None
    if value[0] != VERSION:
        raise newer_format("the evidence topic", value[0], VERSION)
    return _unpack_logged(body)


def partition_of(course: str, student: str, partitions: int) -> int:
    return zlib.crc32(f"{course}\0{student}".encode()) % partitions


@lru_cache(4096)
def course_ref(course: str) -> bytes:
    return hashlib.blake2b(course.encode(), digest_size=8).hexdigest().encode()


def ref_of(course: str, marker: bytes) -> bytes:
    """Stands for a student in a course wherever a key is needed, and reveals no id."""
    return course_ref(course) + marker.hex().encode()


def start_of(scope: str) -> bytes:
    """How the body of every record of this scope starts."""
    return pack((scope, 0, 0))[:-2]


def to_body(version: Version) -> bytes:
    """Equal for events that say the same thing."""
    return pack((version.event.scope, version.event.student, to_entry(version)))


def to_entry(version: Version) -> Entry:
    event, key, _ = version
    if type(event) is Answer:
        return answer_entry(event, key)
    id_, flags = event.id, _VOIDED * event.voided | _UNDATED * event.undated
    outcome: tuple[object, ...]
    if isinstance(event, Enrolment):
        outcome = ("", flags | _ENROLMENT, event.name, event.groups, b"")
    elif isinstance(event, Label):
        outcome = (event.node, flags | _LABEL, event.mastered, None, b"")
    elif isinstance(event, Grade):
        id_ = course_ref(event.course)[:GRADE_TAG].decode() + id_
        outcome = (event.course, flags | _GRADE, None, event.grade, b"")
    elif not isinstance(event, Answer):
        outcome = (event.node, flags | _INDIRECT, event.likelihood_ratio, event.source, b"")
    return Entry(0, id_, event.revision, event.time, None, None, pack(outcome))


def answer_entry(answer: Answer | StoredAnswer, key: str) -> Entry:
    flags = _VOIDED * answer.voided | _UNDATED * answer.undated | _MANUAL * answer.manual
    flags |= _OMITTED * answer.omitted | _PRACTICE * (answer.mode == "practice")
    number = int(score) if (score := answer.score) in (0.0, 1.0) else score
    outcome = pack((answer.item, flags, number, answer.response, bytes.fromhex(key)))
    time = (answer.answered_at - EPOCH) // MICROSECOND
    return Entry(0, answer.id, answer.revision, time, answer.attempt, answer.duration, outcome)


def to_version(course: str, student: str, entry: Entry) -> Version:
    node, flags, number, detail, key = msgspec.msgpack.decode(entry.outcome)
    fields: dict[str, Any] = {
        "id": entry.id,
        "course": course,
        "student": student,
        "revision": entry.revision,
        "voided": bool(flags & _VOIDED),
    }
    time, undated = EPOCH + entry.time * MICROSECOND, bool(flags & _UNDATED)
    if flags & _INDIRECT:
        fields.update(node=node, likelihood_ratio=number, source=detail)
    elif flags & _GRADE:
        fields.update(
            id=entry.id[GRADE_TAG:], course=node, grade=detail, graded_at=time, undated=undated
        )
    elif flags & _ENROLMENT:
        fields.update(name=number, groups=detail, enrolled_at=time, undated=undated)
    elif flags & _LABEL:
        fields.update(node=node, mastered=number, judged_at=time, undated=undated)
    else:
        fields.update(
            item=node,
            answered_at=time,
            score=number,
            response=detail,
            attempt=entry.attempt,
            duration=entry.duration,
            undated=undated,
            manual=bool(flags & _MANUAL),
            omitted=bool(flags & _OMITTED),
            mode="practice" if flags & _PRACTICE else "exam",
        )
    return Version(KINDS[_kind(flags)].model_validate(fields), key.hex())


def kind_and_node(entry: Entry) -> tuple[str, str]:
    node, flags, *_ = msgspec.msgpack.decode(entry.outcome)
    return _kind(flags), node


def is_undated(entry: Entry) -> bool:
    return bool(msgspec.msgpack.decode(entry.outcome)[1] & _UNDATED)


def enrolment_of(own: Iterable[Entry]) -> tuple[str, tuple[str, ...]]:
    """The name and groups that these entries give their student."""
    return enrolled(to_version("-", "-", e).event for e in own if e.outcome[1] == NO_NODE)


def grade_of(outcome: bytes) -> tuple[str, str | None, bool]:
    """The course, the grade, and whether it is voided."""
    course, flags, _, grade, _ = msgspec.msgpack.decode(outcome)
    return course, grade, bool(flags & _VOIDED)


def repeats(new: Entry, old: Entry) -> bool:
    """Whether `new`, which has the id of `old`, adds nothing to it."""
    if (new.outcome, new.revision, new.attempt, new.duration) != (
        (old.outcome, old.revision, old.attempt, old.duration)
    ):
        return False
    return new.time == old.time or (new.time > old.time and is_undated(new))


def conflicts(new: Entry, old: Entry) -> bool:
    """Whether `new`, which has the id of `old`, has its revision too, and other content."""
    if new.revision != old.revision:
        return False
    one, other = (msgspec.msgpack.decode(entry.outcome)[:-1] for entry in (new, old))
    if _kind(one[1]) != _kind(other[1]) or (one[1] & _GRADE and one[0] != other[0]):
        return False
    dated = not one[1] & _UNDATED
    return (one, new.attempt, new.duration, dated and new.time) != (
        (other, old.attempt, old.duration, dated and old.time)
    )


def _kind(flags: int) -> str:
    if flags & _GRADE:
        return "grade"
    if flags & _ENROLMENT:
        return "enrolment"
    return "indirect" if flags & _INDIRECT else "label" if flags & _LABEL else "answer"
