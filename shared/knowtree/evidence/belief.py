"""What one student knows, kept current as evidence comes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from knowtree.contracts.events import Event, Indirect, When
from knowtree.contracts.replies import NodeBelief
from knowtree.contracts.tutoring import Advice, Choice, Plan, Reasons
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.ledger import Ledger, packed
from knowtree.evidence.profiles import profile_of
from knowtree.evidence.rules import Version, checked
from knowtree.model import Model
from knowtree.network import inference, loading
from knowtree.network.kernels import queries, updates
from knowtree.network.kernels.layout import LATEST, State, new_state
from knowtree.teaching.choosing import Test, choose
from knowtree.teaching.explaining import Facts, explain
from knowtree.teaching.recommending import add_passages, lookups, recommend

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel


class Belief:
    """A pure function of the model and the set of events added. Not safe across threads.

    A query describes the student at their latest answer, or else `at` a time with a zone. Answers
    after that time are then left out, and the time since the one before it counts.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._ledger = Ledger(model.course)
        self._owner: tuple[str, str] | None = None
        self._state: State | None = None
        self._room = 0
        self._at = LATEST
        """The time for which the state was last read."""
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

    def predict(self, item: str, *, at: When = None) -> float:
        """The probability that a try at the item would be wholly right."""
        node = self.model.course.find_item(item)
        return queries.chance(self.model.network, self._current(at), node)

    def path(self, item: str, *, at: When = None) -> dict[str, float]:
        """The mastery of each competency that an item tests, and of each topic above them."""
        nodes = self.model.course.nodes
        state, path = self._current(at), {}
        for n in nodes[self.model.course.find_item(item)].competencies:
            depth = queries.read_path(self.model.network, state, n, self._path)
            for mastery in self._path[:depth].tolist():
                path[nodes[n].id], n = mastery, nodes[n].parent
        return path

    def profile(
        self, node: str | None = None, *, items: bool = True, at: When = None
    ) -> list[NodeBelief]:
        """Every node, or `node` and those beneath it, in the order of a table of contents.

        An item is listed under each competency that it tests.
        """
        return profile_of(self.model, self._current(at), self._find(node), items=items)

    def next_item(self, plan: Plan | None = None, *, student: str = "", at: When = None) -> Choice:
        """An exposure cap needs the `student`, whom a belief with no events does not yet know."""
        plan = plan or Plan()
        student = student or (self._owner[1] if self._owner else "")
        if plan.exposure < 1 and not student:
            raise KnowtreeError("an exposure cap needs the student's id; pass student=")
        state = self._current(at)
        return choose(self.model, state, self._test(plan.attempt, state, at), student, plan)

    def explain(self, node: str | None = None, *, limit: int = 10, at: When = None) -> Reasons:
        """What moved a node's probability, with the `limit` answers that weigh most."""
        ledger = self._ledger
        tries = ledger.in_order()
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
            inference.moment(at),
        )
        return explain(self.model, facts, self._find(node), limit)

    def recommend(
        self,
        node: str | None = None,
        *,
        limit: int = 10,
        textbook: DifficultyModel | None = None,
        at: When = None,
    ) -> Advice:
        """Passages come from a difficulty model that was trained with a `textbook`."""
        advice = recommend(self.model, self._current(at, 2 * limit), self._find(node), limit)
        if textbook is not None:
            asked = lookups(self.model.course, advice)
            add_passages(asked, textbook.predict([question for _, question in asked]))
        return advice

    def _find(self, node: str | None) -> int:
        return 0 if node is None else self.model.course.find(node)

    def _test(self, attempt: str | None, whole: State, at: When) -> Test:
        """One attempt, or with none the whole history, whose state is `whole`."""
        course, ledger = self.model.course, self._ledger
        given = ledger.given()
        in_test = [answer for answer in given if attempt in (None, answer.attempt)]
        asked, spent = [], set()
        for answer in in_test:
            item = course.items[answer.item]
            if item not in spent:
                asked.append(item)
            # In a named practice attempt, a second answer to a template would be a retry.
            if answer.item not in course.templates or (attempt and answer.mode == "practice"):
                spent.add(item)
        seen = {course.items[a.item] for a in given if a.item not in course.templates}
        if attempt is None or (len(in_test) == len(given) and not ledger.hints):
            return Test(whole, asked, spent, seen)
        tries = sorted(ledger.tries[answer.id] for answer in in_test if answer.id in ledger.tries)
        network, time = self.model.network, inference.moment(at)
        alone = inference.loaded(network, packed(tries), inference.NO_HINTS, at=time)
        return Test(alone, asked, spent, seen)

    def _current(self, at: When, paths: int = 1) -> State:
        """The state for a query that may add so many `paths` of rows."""
        network, ledger, time = self.model.network, self._ledger, inference.moment(at)
        if time < ledger.latest_time:
            answers, hints = packed(ledger.in_order()), ledger.hints_on(ledger.hints)
            return inference.loaded(network, answers, hints, paths, time)
        state = self._updated(paths)
        if time != LATEST or self._at != LATEST:
            updates.move_to(network, state, time)
            self._at = time
        return state

    def _updated(self, paths: int) -> State:
        """Apply what has changed. A state that is out of room is rebuilt at twice the size."""
        network, ledger, state = self.model.network, self._ledger, self._state
        if state is not None and len(state.rows) < len(network.transition):
            self._room -= paths
        if state is None or self._room < 0 or ledger.is_rewritten or not self._extend(state):
            self._room = len(ledger.standing) + 32
            facts = len(ledger.standing) + self._room + paths
            self._state = state = new_state(network, facts * self.model.depth, facts)
            answers, hints = packed(ledger.in_order()), ledger.hints_on(ledger.hints)
            loading.load(network, state, answers, hints, LATEST, facts - len(answers) - len(hints))
        ledger.mark_read()
        return state

    def _extend(self, state: State) -> bool:
        """Add what has come in order. False if the state must be loaded afresh instead."""
        ledger = self._ledger
        if not (ledger.appended or ledger.rehinted):
            return True
        hints = ledger.hints_on(ledger.rehinted) if ledger.rehinted else inference.NO_HINTS
        return loading.extend(self.model.network, state, packed(ledger.appended), hints)
