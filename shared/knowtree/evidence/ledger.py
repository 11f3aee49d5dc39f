"""Which version of each of a student's events stands, as versions come in any order."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

import numpy as np

from knowtree.contracts.replies import Status
from knowtree.evidence.copies import Copies
from knowtree.evidence.entries import Entry, name_of
from knowtree.evidence.marking import Mark, Marked, Marks
from knowtree.evidence.rules import LABEL_LOG_RATIO, outranks
from knowtree.network.kernels.layout import HINT

_MOST_LOG_RATIO = 25.0
_Name = tuple[str, str]


class Ledger:
    """Adding an entry takes constant time, and is idempotent and commutative."""

    def __init__(self, marks: Marks, entries: Iterable[Entry] = ()) -> None:
        self._marks = marks
        self.standing: dict[_Name, Marked] = {}
        self._copies: dict[_Name, Copies] = {}
        """Only for the events that have come more than once."""
        self.set_aside: dict[str, Marked] = {}
        """The standing answers that the course's keys cannot mark, by id."""
        self.hints: dict[int, dict[_Name, Marked]] = defaultdict(dict)
        """The standing labels and indirect evidence, by node. A node stays once it has had any."""
        self._hint_rows: dict[int, bytes] = {}
        self._changed_hints: set[int] = set()
        self.withdrawals = 0
        """How many answers that counted have been replaced by another version."""
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> tuple[Status, bool]:
        """Return its status, as `Copies.add` gives it, and whether it now stands."""
        mark = self._marks[entry.outcome]
        name = name_of(entry, mark.outcome)
        status: Status = "accepted"
        if name in self.standing:
            old_entry, old_mark = self.standing[name]
            if name not in self._copies:
                self._copies[name] = Copies([old_entry])
            status, _ = self._copies[name].add(entry)
            if status == "duplicate" or not outranks(entry, old_entry, self._marks.course):
                return status, False
            self._withdraw(name, old_mark)
        self.standing[name] = entry, mark
        if mark.is_set_aside:
            self.set_aside[entry.id] = entry, mark
        elif mark.is_hint:
            self.hints[mark.node][name] = entry, mark
            self._changed_hints.add(mark.node)
        return status, True

    def hint_rows(self) -> bytes:
        """A record of the kernels' HINT for each node in `hints`, in the order of the nodes."""
        while self._changed_hints:
            node = self._changed_hints.pop()
            self._hint_rows[node] = hint_row(node, self.hints[node].values())
        return b"".join([self._hint_rows[node] for node in sorted(self._hint_rows)])

    @property
    def has_new_hints(self) -> bool:
        """Whether `hint_rows` may give something other than it last did."""
        return bool(self._changed_hints)

    def _withdraw(self, name: _Name, mark: Mark) -> None:
        self.withdrawals += mark.counts
        if mark.is_set_aside:
            del self.set_aside[name[1]]
        elif mark.is_hint:
            del self.hints[mark.node][name]
            self._changed_hints.add(mark.node)


def standing_answers(marks: Marks, entries: Sequence[Entry], items: Container[str]) -> list[Marked]:
    """Of one student's entries, the answers to these items that stand, voided ones included."""
    ids = {entry.id for entry in entries if marks[entry.outcome].outcome.node in items}
    ledger = Ledger(marks, (entry for entry in entries if entry.id in ids))
    return [
        (entry, mark)
        for entry, mark in ledger.standing.values()
        if mark.kind == "answer" and mark.outcome.node in items
    ]


def label_among(hints: Iterable[Marked]) -> bool | None:
    """The teacher's latest word among the hints on one node."""
    labels = [
        (entry.time, entry.id, bool(mark.outcome.number))
        for entry, mark in hints
        if mark.kind == "label"
    ]
    return max(labels)[2] if labels else None


def hint_row(node: int, hints: Iterable[Marked]) -> bytes:
    """One record of the kernels' HINT, with all that these hints say of their node."""
    hints = list(hints)
    terms = [math.log(mark.outcome.number) for _, mark in hints if mark.kind == "indirect"]
    label = label_among(hints)
    if label is not None:
        terms.append(LABEL_LOG_RATIO if label else -LABEL_LOG_RATIO)
    row = np.zeros(1, HINT)
    row[0] = min(max(math.fsum(terms), -_MOST_LOG_RATIO), _MOST_LOG_RATIO), node, label is not None
    return row.tobytes()
