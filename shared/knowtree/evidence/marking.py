"""What stored outcomes mean under a course, and the rows that they give the kernels."""

import struct
from collections.abc import Iterable

import msgspec

from knowtree.course.elements import Response
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.evidence.entries import Entry, StoredOutcome, unpack_outcome
from knowtree.evidence.rules import is_outdated, marked
from knowtree.network.kernels.layout import ANSWER

# numpy aligns a record's fields as C does, and so does struct. "0q" pads the end likewise.
_pack_answer = struct.Struct("".join(ANSWER[name].char for name in ANSWER.names or ()) + "0q").pack
_MOST_REMEMBERED = 100_000
_LONGEST_REMEMBERED = 200


class Mark(msgspec.Struct, gc=False):
    """What one outcome means. Many entries share a mark, so it is never changed."""

    outcome: StoredOutcome
    kind: str
    node: int = -1
    """-1 if the event has no node, or the course does not have it."""
    counts: bool = False
    """Whether it is an answer that could be marked, and is not voided."""
    is_set_aside: bool = False
    """Whether it is an answer to one of the course's items that the key cannot mark."""
    is_skipped: bool = False
    """Whether it was left blank, in a course where that counts as not attempted."""
    is_field_test: bool = False
    """Whether it would count, but that its item is or was a field test."""
    is_hint: bool = False
    """Whether it is a label or indirect evidence on one of the course's nodes, and not voided."""
    score: float = 0.0
    pattern: int = 0
    practice: bool = False
    salt: int = 0
    """It is mixed into the hash of an id, since events of two kinds may have the same one."""

    def __post_init__(self) -> None:
        self.salt = 0 if self.kind == "answer" else hash(self.kind)

    @property
    def is_attempted(self) -> bool:
        """Whether it is an answer that was marked, and was not left blank."""
        return (self.counts or self.is_field_test) and (
            self.outcome.manual or not self.outcome.omitted
        )

    @property
    def response(self) -> Response:
        """Empty for an omitted answer."""
        response: Response = "" if self.outcome.omitted else self.outcome.response
        return response


Marked = tuple[Entry, Mark]


class Marks(dict[bytes, Mark]):
    """The mark of each outcome under one course. A cohort gives few distinct outcomes.

    With no course, nothing counts.
    """

    def __init__(self, course: Course | None) -> None:
        super().__init__()
        self.course = course

    def __missing__(self, outcome: bytes) -> Mark:
        mark = _mark_of(unpack_outcome(outcome), self.course)
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if len(outcome) <= _LONGEST_REMEMBERED:
            self[outcome] = mark
        return mark


def _mark_of(outcome: StoredOutcome, course: Course | None) -> Mark:
    kind = outcome.kind
    if course is None or kind in ("grade", "enrolment"):
        return Mark(outcome, kind)
    item = course.items.get(outcome.node, -1)
    if kind != "answer":
        node = course.branches.get(outcome.node, item)
        return Mark(outcome, kind, node, is_hint=node >= 0 and not outcome.voided)
    mark = Mark(outcome, kind, item, practice=outcome.practice)
    if item < 0 or outcome.voided:
        return mark
    try:
        mark.score, mark.pattern = marked(outcome, course.nodes[item])
    except KnowtreeError:
        mark.is_set_aside = True
    else:
        mark.is_set_aside = is_outdated(outcome, course)
    is_blank = outcome.omitted and not outcome.manual
    mark.is_skipped = is_blank and course.scoring.omitted == "not_attempted"
    is_marked = not (mark.is_set_aside or mark.is_skipped)
    mark.is_field_test = is_marked and outcome.node in course.uncounted
    mark.counts = is_marked and not mark.is_field_test
    return mark


def row_of(entry: Entry, mark: Mark, attempts: dict[str, int]) -> bytes:
    """One record of the kernels' ANSWER. `attempts` numbers a student's, and takes any new one."""
    attempt = 0 if entry.attempt is None else attempts.setdefault(entry.attempt, len(attempts) + 1)
    return _pack_answer(entry.time, mark.score, mark.pattern, mark.node, attempt, mark.practice)


def rows_of(answers: Iterable[Marked], attempts: dict[str, int]) -> bytes:
    """The `row_of` each answer, one after another."""
    return b"".join([row_of(entry, mark, attempts) for entry, mark in answers])
