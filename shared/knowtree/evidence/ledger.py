"""The events that stand for one student, and what has changed since they were last read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.events import Answer, Indirect, Label
from knowtree.course.tree import Course
from knowtree.evidence.rules import Version, combined, counted, precedence
from knowtree.network.kernels.layout import ANSWER, HINT, NEVER


class Try(NamedTuple):
    """Sorts into the order in which answers count."""

    time: int
    id: str
    record: tuple[int, float, int, int, int, bool]
    """The fields of the kernels' ANSWER."""


class Ledger:
    def __init__(self, course: Course) -> None:
        self.course = course
        self.standing: dict[tuple[str, str], Version] = {}
        self.set_aside: dict[str, str] = {}
        """The item of each answer that cannot be marked under the current key, by id."""
        self.attempts: dict[str | None, int] = {None: 0}
        self.tries: dict[str, Try] = {}
        """The answers that could be marked, by id."""
        self.hints: dict[int, dict[tuple[str, str], Label | Indirect]] = defaultdict(dict)
        self.latest_time = NEVER
        """No try is later than this."""
        self._latest_at_item: dict[int, Try] = {}
        self.appended: list[Try] = []
        """The new tries that came in order."""
        self.is_rewritten = False
        """Whether a try has come late, or has been withdrawn."""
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
        self.appended, self.is_rewritten, self.rehinted = [], False, set()

    def in_order(self) -> list[Try]:
        return sorted(self.tries.values())

    def given(self) -> list[Answer]:
        """The answers to the course's items, those that are set aside included."""
        events = (version.event for version in self.standing.values())
        return [
            event
            for event in events
            if isinstance(event, Answer) and not event.voided and event.item in self.course.items
        ]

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
        self.tries[answer.id] = new
        # Within one instant, order matters only between answers to the same item.
        if time >= self.latest_time and new >= self._latest_at_item.get(item, new):
            self.latest_time, self._latest_at_item[item] = time, new
            self.appended.append(new)
        else:
            self.is_rewritten = True

    def _withdraw(self, version: Version) -> None:
        event = version.event
        if isinstance(event, Answer):
            self.set_aside.pop(event.id, None)
            self.is_rewritten |= self.tries.pop(event.id, None) is not None
        elif isinstance(event, Label | Indirect) and (node := self._node_of(event)) is not None:
            self.hints[node].pop((event.kind, event.id), None)
            self.rehinted.add(node)

    def _node_of(self, hint: Label | Indirect) -> int | None:
        return self.course.branches.get(hint.node, self.course.items.get(hint.node))


def packed(tries: Iterable[Try]) -> Array:
    return np.array([t.record for t in tries], ANSWER)
