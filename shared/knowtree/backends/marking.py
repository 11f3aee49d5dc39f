"""Turns stored entries into the kernels' arrays. The rules themselves are the ledger's."""

import struct
from bisect import bisect_left, bisect_right
from collections import Counter
from typing import NamedTuple

from knowtree.backends import entries
from knowtree.backends.entries import Entry
from knowtree.contracts.events import Answer
from knowtree.course.elements import Response
from knowtree.course.tree import Course
from knowtree.evidence.ledger import Ledger
from knowtree.evidence.rules import counted

_pack_answer = struct.Struct("=qdqii?7x").pack
"""One record of the layout's ANSWER."""
_REMEMBERED, _LONGEST = 100_000, 200


def place_of(answers: bytes, time: int, item: int) -> int | None:
    """The byte at which a late answer goes. None if the item has another answer at that instant,
    since only then does the order of their ids matter."""
    view = memoryview(answers)
    times, items = view.cast("q")[::5], view.cast("i")[6::10]
    end = bisect_right(times, time)
    return None if item in items[bisect_left(times, time) : end] else 40 * end


class Mark(NamedTuple):
    node: int
    """-1 for one that the course does not have."""
    is_answer: bool
    counts: bool = False
    score: float = 0.0
    pattern: int = 0
    practice: bool = False
    response: Response = None


_NO_EVIDENCE = Mark(-1, False)


def packed(entry: Entry, mark: Mark, attempts: dict[str, int]) -> bytes:
    """`attempts` numbers one student's, and takes any new one."""
    attempt = 0 if entry.attempt is None else attempts.setdefault(entry.attempt, len(attempts) + 1)
    return _pack_answer(entry.time, mark.score, mark.pattern, mark.node, attempt, mark.practice)


class Marks(dict[bytes, Mark]):
    """What each outcome means under one course. A cohort gives few distinct ones."""

    def __init__(self, course: Course) -> None:
        super().__init__()
        self.course = course

    def __missing__(self, outcome: bytes) -> Mark:
        if outcome[1] == entries.NO_NODE:
            return _NO_EVIDENCE
        course = self.course
        version = entries.to_version("-", "-", Entry(0, "-", 0, 0, None, None, outcome))
        event = version.event
        if not isinstance(event, Answer):
            mark = Mark(course.branches.get(event.node, course.items.get(event.node, -1)), False)
        elif (
            (item := course.items.get(event.item, -1)) < 0
            or event.voided
            or (marks := counted(version, course.nodes[item], course)) is None
        ):
            mark = Mark(item, True)
        else:
            mark = Mark(
                item,
                True,
                True,
                *marks,
                event.mode == "practice",
                "" if event.omitted else event.response,
            )
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(outcome) <= _LONGEST:
            self[outcome] = mark
        return mark

    def settle(self, student: str, own: list[Entry]) -> tuple[list[tuple[Entry, Mark]], bytes]:
        """The answers that count, in their order, and the packed hints."""
        answers, ledger = self.settle_with_ledger(student, own)
        return answers, ledger.hints_on(ledger.hints).tobytes() if ledger else b""

    def settle_with_ledger(
        self, student: str, own: list[Entry]
    ) -> tuple[list[tuple[Entry, Mark]], Ledger | None]:
        """The ledger has the hints. Plain answers need none."""
        marked = [(e, mark) for e in own if (mark := self[e.outcome]) is not _NO_EVIDENCE]
        ids = [entry.id for entry, mark in marked if mark.is_answer]
        ledger = None
        if len(set(ids)) < len(marked):
            shared = {id_ for id_, count in Counter(ids).items() if count > 1}
            ledger, standing = Ledger(self.course), {}
            for entry, mark in marked:
                if entry.id in shared or not mark.is_answer:
                    version = entries.to_version(self.course.id, student, entry)
                    if ledger.add(version) and mark.is_answer:
                        standing[entry.id] = entry
            marked = [pair for pair in marked if standing.get(pair[0].id, pair[0]) is pair[0]]
        answers = [pair for pair in marked if pair[1].counts]
        answers.sort(key=lambda pair: (pair[0].time, pair[0].id))
        return answers, ledger
