"""A student's messages, kept between calls so that a new answer costs only its own path."""

from functools import cached_property

from knowtree.evidence.history import History
from knowtree.network import loading
from knowtree.network.inference import NO_HINTS
from knowtree.network.kernels import updates
from knowtree.network.kernels.layout import ANSWER, HINT, LATEST, State, addresses_of, new_state
from knowtree.network.model import Model

_SPARE_FACTS = 100
"""Room that is never written to costs no memory, and growing costs a copy."""
_MOST_HELD_BACK = 24


class KeptState:
    """The kernels' state for one history under one model, and how much of the history it holds.

    Its room is counted in *facts*: answers, hints, and paths that queries have added rows for.

    An answer that belongs before one in the state makes it load afresh. So where a student's
    answers come a little out of order, the stream holds the last few back from the state.
    """

    def __init__(self, model: Model, history: History, paths: int = 0) -> None:
        """Load a settled history, with room for a query that reads so many `paths`."""
        self._model, self.room, self._held_back = model, 0, 0
        self.load(history, paths)

    def load(self, history: History, paths: int = 0, held_back: int = 0) -> None:
        """Start again from a settled history, in the same memory if that has room."""
        network, self._paths, self._time = self._model.network, paths, LATEST
        self._hints = history.hints
        facts = self._facts(history)
        if facts > self.room or not self.room:
            self.room = _with_spare(facts)
            self._take(new_state(network, self.room * self._model.depth, self.room))
        answers, hints = history.answer_array(), history.hint_array()
        answers = answers[: len(answers) - held_back]
        self._note(history, answers.nbytes)
        spare = self.room - len(answers) - len(hints)
        loading.load(network, self.state, answers, hints, LATEST, spare)

    @cached_property
    def addresses(self) -> bytes:
        """For a kernel that takes many states. They hold until the next call of another method."""
        return addresses_of(self.state).tobytes()

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return 3000 + sum(array.nbytes for array in self.state)

    def catch_up(self, history: History, paths: int = 0) -> bool:
        """Add what is new in a settled history, and make room for a query of so many `paths`.

        False if the history must be loaded afresh instead.
        """
        network, start = self._model.network, self._answer_bytes
        if len(self.state.rows) < len(network.transition):
            self._paths += paths
        if not self._make_room(history):
            return False
        has_new_hints = history.hints != self._hints
        if start == len(history.answers) and not has_new_hints:
            return True
        self._hints = history.hints
        self._note(history, len(history.answers))
        hints = history.hint_array() if has_new_hints else NO_HINTS
        return loading.extend(network, self.state, history.answer_array(start), hints)

    def take_news(self, history: History) -> tuple[bytearray, int]:
        """The rows of a settled history that the caller must now add, at LATEST.

        The number says how many of the last are to be added only to a copy of the state.
        """
        held_back = self._to_hold_back(history)
        is_usual = history.hints == self._hints and not self.is_sealed
        takes_rows = is_usual and self._make_room(history)
        if takes_rows or (not held_back and self.catch_up(history)):
            self.move_to(LATEST)
        else:
            self.load(history, 0, held_back)
            if held_back and self.is_sealed:
                self.load(history)
        rows = history.answers[self._answer_bytes :]
        held_back = min(held_back, len(rows) // ANSWER.itemsize)
        self._note(history, len(history.answers) - held_back * ANSWER.itemsize)
        return rows, held_back

    def move_to(self, time: int) -> None:
        """Make the messages hold at LATEST, or at a time no earlier than the latest answer."""
        if time != LATEST or self._time != LATEST:
            updates.move_to(self._model.network, self.state, time)
            self._time = time

    @property
    def is_sealed(self) -> bool:
        return len(self._model.network.spans) > 0 and loading.is_sealed(self.state)

    @property
    def most_nodes(self) -> int:
        """How many nodes the state has room for."""
        return len(self.state.rows) + len(self.state.entries)

    def _to_hold_back(self, history: History) -> int:
        """Two more than the latest late answer went back, and one fewer at each step since."""
        passed = (self._seen_bytes - history.unchanged) // ANSWER.itemsize
        is_slight = 0 < passed <= _MOST_HELD_BACK - 2
        self._held_back = max(self._held_back - 1, passed + 2 if is_slight else 0)
        # The hints of a course with shared items are fitted after every answer.
        return 0 if history.hints else min(self._held_back, len(history.answers) // ANSWER.itemsize)

    def _note(self, history: History, answer_bytes: int) -> None:
        """The state now has so much of the history's `answers`."""
        self._answer_bytes = answer_bytes
        self._seen_bytes = history.unchanged = len(history.answers)

    def _take(self, state: State) -> None:
        self.state = state
        for cached in ("addresses", "size"):
            self.__dict__.pop(cached, None)

    def _facts(self, history: History) -> int:
        answers = len(history.answers) // ANSWER.itemsize
        return answers + len(history.hints) // HINT.itemsize + self._paths

    def _make_room(self, history: History) -> bool:
        """False if the state cannot hold the history however much room it has."""
        if history.unchanged < self._answer_bytes:
            return False
        facts = self._facts(history)
        if facts > self.room:
            if self.is_sealed:
                return False
            self.room = _with_spare(facts)
            rows = self.room * self._model.depth
            self._take(loading.grown(self._model.network, self.state, rows, self.room))
        return True


def _with_spare(facts: int) -> int:
    return facts + max(facts, _SPARE_FACTS)
