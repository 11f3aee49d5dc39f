"""What one student knows, kept current as evidence comes."""

import numpy as np

from knowtree.contracts.events import Event
from knowtree.contracts.replies import NodeBelief
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.ledger import Ledger, packed
from knowtree.evidence.rules import Version, checked
from knowtree.model import VERDICTS, Model
from knowtree.network.inference import Beliefs
from knowtree.network.kernels import queries, updates
from knowtree.network.kernels.layout import State, new_state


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
        course, network = self.model.course, self.model.network
        top = 0 if node is None else course.find(node)
        beliefs = Beliefs.empty(len(course.nodes))
        levels = np.empty(network.transition.shape[:2])
        queries.read_profile(network, self._current(), levels, *beliefs)
        chosen = [n for n in course.walk(top) if items or n < len(levels) or n == top]
        columns = (beliefs.mastery, self.model.verdicts(beliefs), beliefs.answers)
        profile: list[NodeBelief] = []
        for n, mastery, verdict, answers in zip(
            chosen, *(c[chosen].tolist() for c in columns), strict=True
        ):
            id_, name, kind, parent, _ = course.nodes[n]
            above = course.nodes[parent].id if n else None
            profile.append(
                {
                    "node": id_,
                    "name": name,
                    "kind": kind,
                    "parent": above,
                    "probability": mastery,
                    "verdict": VERDICTS[verdict],
                    "answers": answers,
                }
            )
        return profile

    def _current(self) -> State:
        """Apply what has changed. A state that is out of room is rebuilt at twice the size."""
        network, ledger, state = self.model.network, self._ledger, self._state
        if state is not None and len(state.rows) < len(network.transition):
            self._room -= 1  # a query may add a path of rows
        if state is None or self._room < 0:
            self._room = len(ledger.standing) + 32
            facts = len(ledger.standing) + self._room + 1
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
