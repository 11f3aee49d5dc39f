"""The events that stand for one student, and what has changed since they were last read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.events import Answer, Indirect, Label
from knowtree.course.tree import Course
from knowtree.evidence.rules import Version, combined, counted, precedence
from knowtree.network.kernels.layout import ANSWER, HINT


class Try(NamedTuple):
    """Sorts into the order in which answers count."""

    time: int
    id: str
    record: tuple[int, float, int, int, int, bool]


class Ledger:
    def __init__(self, course: Course) -> None:
        self.course = course
        self.standing: dict[tuple[str, str], Version] = {}
        self.set_aside: dict[str, str] = {}
        """The item of each answer that cannot be marked under the current key, by id."""
        self.attempts: dict[str | None, int] = {None: 0}
        self.tries: dict[int, dict[str, Try]] = defaultdict(dict)
        self.hints: dict[int, dict[tuple[str, str], Label | Indirect]] = defaultdict(dict)
        self._latest: dict[int, Try] = {}
        self.appended: list[Try] = []
        self.corrected: set[int] = set()
        self.rehinted: set[int] = set()

    def add(self, version: Version) -> bool:
        """Idempotent and commutative. False if another version of the event stands."""
        event = version.event
        name = (event.kind, event.id)
        if (old := self.standing.get(name)) is not None:
            if precedence(version, self.course) <= precedence(old, self.course):
                return False
            self._withdraw(old)
        self.standing[name] = version
        if event.voided:
            return True
        if isinstance(event, Answer):
            self._add_answer(event, version)
        elif isinstance(event, Label | Indirect) and (node := self._node_of(event)) is not None:
            self.hints[node][name] = event
            self.rehinted.add(node)
        return True

    def mark_read(self) -> None:
        self.appended, self.corrected, self.rehinted = [], set(), set()

    def answers_in(self, competencies: Iterable[int]) -> Array:
        return packed(sorted(t for c in competencies for t in self.tries[c].values()))

    def answered(self, attempt: str | None = None) -> set[int]:
        """The items, those whose answers are set aside included; of one attempt, or of any."""
        items, events = self.course.items, (version.event for version in self.standing.values())
        return {
            items[event.item]
            for event in events
            if isinstance(event, Answer) and not event.voided and event.item in items
            if attempt in (None, event.attempt)
        }

    def hints_on(self, nodes: Iterable[int], *, labels: bool = True) -> Array:
        hints = [
            (n, combined([h for h in self.hints[n].values() if labels or isinstance(h, Indirect)]))
            for n in sorted(nodes)
        ]
        return np.array([(log_ratio, n, labelled) for n, (log_ratio, labelled) in hints], HINT)

    def _add_answer(self, answer: Answer, version: Version) -> None:
        item = self.course.items.get(answer.item)
        if item is None:
            return
        node = self.course.nodes[item]
        if (marks := counted(version, node, self.course)) is None:
            self.set_aside[answer.id] = answer.item
            return
        time, attempt = answer.time, self.attempts.setdefault(answer.attempt, len(self.attempts))
        new = Try(time, answer.id, (time, *marks, item, attempt, answer.mode == "practice"))
        self.tries[node.parent][answer.id] = new
        if new >= self._latest.get(node.parent, new):
            self._latest[node.parent] = new
            self.appended.append(new)
        else:
            self.corrected.add(node.parent)

    def _withdraw(self, version: Version) -> None:
        event = version.event
        if isinstance(event, Answer):
            self.set_aside.pop(event.id, None)
            if (item := self.course.items.get(event.item)) is not None:
                competency = self.course.nodes[item].parent
                self.tries[competency].pop(event.id, None)
                self.corrected.add(competency)
        elif isinstance(event, Label | Indirect) and (node := self._node_of(event)) is not None:
            self.hints[node].pop((event.kind, event.id), None)
            self.rehinted.add(node)

    def _node_of(self, hint: Label | Indirect) -> int | None:
        return self.course.branches.get(hint.node, self.course.items.get(hint.node))


def packed(tries: Iterable[Try]) -> Array:
    return np.array([t.record for t in tries], ANSWER)
