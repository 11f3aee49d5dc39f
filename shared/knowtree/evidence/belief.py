"""What one student knows, kept current as evidence comes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from knowtree.contracts.events import Event, Indirect
from knowtree.contracts.replies import NodeBelief
from knowtree.contracts.tutoring import Advice, Choice, Plan, Reasons
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.ledger import Ledger, packed
from knowtree.evidence.profiles import profile_of
from knowtree.evidence.rules import Version, checked
from knowtree.model import Model
from knowtree.network.kernels import queries, updates
from knowtree.network.kernels.layout import State, new_state
from knowtree.teaching.choosing import choose
from knowtree.teaching.explaining import Facts, explain
from knowtree.teaching.recommending import add_passages, lookups, recommend

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel


class Belief:
    """A pure function of the model and the set of events added. Not safe across threads."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._ledger = Ledger(model.course)
        self._owner: tuple[str, str] | None = None
        self._state: State | None = None
        self._room = 0
        self._path = np.empty(model.depth)

    def add(self, event: Event) -> None:
        """Take an answer, label or indirect evidence, in any order and any number of times."""
        owner = (event.course, event.student)
        if (self._owner or owner) != owner:
            raise KnowtreeError(f"this belief is about {quoted(self._owner)}, not {quoted(owner)}")
        self.restore(checked(event, self.model.course))
        self._owner = owner

    def restore(self, version: Version) -> None:
        """Take an event that was checked when it was logged. One on a removed node is inert."""
        self._room -= self._ledger.add(version)

    @property
    def set_aside(self) -> dict[str, str]:
        """The item of each answer, by id, that a corrected key has left uncounted."""
        return dict(sorted(self._ledger.set_aside.items()))

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        arrays = sum(array.nbytes for array in self._state) if self._state else 0
        return 2000 + 2000 * len(self._ledger.standing) + arrays

    def predict(self, item: str) -> float:
        """The probability that a try at the item would be wholly right."""
        node = self.model.course.find_item(item)
        return queries.chance(self.model.network, self._current(), node)

    def path(self, item: str) -> dict[str, float]:
        """The mastery of an item's competency and of each topic above it."""
        nodes = self.model.course.nodes
        n = nodes[self.model.course.find_item(item)].parent
        depth = queries.read_path(self.model.network, self._current(), n, self._path)
        path = {}
        for mastery in self._path[:depth].tolist():
            path[nodes[n].id], n = mastery, nodes[n].parent
        return path

    def profile(self, node: str | None = None, *, items: bool = True) -> list[NodeBelief]:
        """Every node, or `node` and those beneath it, in the order of a table of contents."""
        return profile_of(self.model, self._current(), self._find(node), items=items)

    def next_item(self, plan: Plan | None = None, *, student: str = "") -> Choice:
        """An exposure cap needs the `student`, whom a belief with no events does not yet know."""
        plan, ledger = plan or Plan(), self._ledger
        student = student or (self._owner[1] if self._owner else "")
        if plan.exposure < 1 and not student:
            raise KnowtreeError("an exposure cap needs the student's id; pass student=")
        seen = ledger.answered()
        asked = ledger.answered(plan.attempt) if plan.attempt else seen
        return choose(self.model, self._current(), student, plan, seen, asked)

    def explain(self, node: str | None = None, *, limit: int = 10) -> Reasons:
        """What moved a node's probability, with the `limit` answers that weigh most."""
        ledger = self._ledger
        tries = sorted(each for own in ledger.tries.values() for each in own.values())
        outside = [
            h for own in ledger.hints.values() for h in own.values() if isinstance(h, Indirect)
        ]
        outside.sort(key=lambda hint: (-abs(math.log(hint.likelihood_ratio)), hint.id))
        facts = Facts(
            packed(tries),
            [each.id for each in tries],
            ledger.hints_on(ledger.hints, labels=False),
            ledger.hints_on(ledger.hints),
            [
                {"source": h.source, "node": h.node, "likelihood_ratio": h.likelihood_ratio}
                for h in outside
            ],
        )
        return explain(self.model, facts, self._find(node), limit)

    def recommend(
        self, node: str | None = None, *, limit: int = 10, textbook: "DifficultyModel | None" = None
    ) -> Advice:
        """Passages come from a difficulty model that was trained with a `textbook`."""
        advice = recommend(self.model, self._current(2 * limit), self._find(node), limit)
        if textbook is not None:
            asked = lookups(self.model.course, advice)
            add_passages(asked, textbook.predict([question for _, question in asked]))
        return advice

    def _find(self, node: str | None) -> int:
        return 0 if node is None else self.model.course.find(node)

    def _current(self, paths: int = 1) -> State:
        """Apply what has changed. A state that is out of room is rebuilt at twice the size."""
        network, ledger, state = self.model.network, self._ledger, self._state
        if state is not None and len(state.rows) < len(network.transition):
            self._room -= paths  # a query may add so many paths of rows
        if state is None or self._room < 0:
            self._room = len(ledger.standing) + 32
            facts = len(ledger.standing) + self._room + paths
            rows = min(len(network.transition), facts * self.model.depth)
            self._state = state = new_state(network, rows, facts, len(ledger.attempts) + self._room)
            updates.load(
                network, state, ledger.answers_in(ledger.tries), ledger.hints_on(ledger.hints)
            )
        else:
            if ledger.appended:
                updates.observe_all(network, state, packed(ledger.appended))
            for competency in ledger.corrected:
                updates.correct(network, state, competency, ledger.answers_in([competency]))
            if ledger.rehinted:
                updates.replace_hints(network, state, ledger.hints_on(ledger.rehinted))
        ledger.mark_read()
        return state
