"""A student's messages, kept between calls so that a new answer costs only its own path."""

from functools import cached_property

from knowtree.evidence.history import History
from knowtree.network import loading
from knowtree.network.inference import NO_HINTS
from knowtree.network.kernels import updates
from knowtree.network.kernels.layout import ANSWER, HINT, LATEST, State, addresses_of, new_state
from knowtree.network.model import Model

_SPARE_FACTS = 32


class KeptState:
    """The kernels' state for one history under one model, and how much of the history it holds.

    Its room is counted in *facts*: answers, hints, and paths that queries have added rows for.
    """

    def __init__(self, model: Model, history: History, paths: int = 0) -> None:
        """Load a settled history, with room for a query that reads so many `paths`."""
        self._model, self._room = model, 0
        self.load(history, paths)

    def load(self, history: History, paths: int = 0) -> None:
        """Start again from a settled history, in the same memory if that has room."""
        network, self._paths, self._time = self._model.network, paths, LATEST
        self._edition, self._hints = history.edition, history.hints
        self._answer_bytes = len(history.answers)
        facts = self._facts(history)
        if facts >= self._room:
            self._room = _with_spare(facts)
            self._take(new_state(network, self._room * self._model.depth, self._room))
        answers, hints = history.answer_array(), history.hint_array()
        spare = self._room - len(answers) - len(hints)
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
        self._answer_bytes, self._hints = len(history.answers), history.hints
        hints = history.hint_array() if has_new_hints else NO_HINTS
        return loading.extend(network, self.state, history.answer_array(start), hints)

    def take_new_answers(self, history: History) -> bytearray | None:
        """The rows that the caller must now add to the state, or None if that would not do."""
        is_usual = self._time == LATEST and history.hints == self._hints
        if not is_usual or self.is_sealed or not self._make_room(history):
            return None
        start, self._answer_bytes = self._answer_bytes, len(history.answers)
        return history.answers[start:]

    def move_to(self, time: int) -> None:
        """Make the messages hold at LATEST, or at a time no earlier than the latest answer."""
        if time != LATEST or self._time != LATEST:
            updates.move_to(self._model.network, self.state, time)
            self._time = time

    @property
    def is_sealed(self) -> bool:
        return len(self._model.network.spans) > 0 and loading.is_sealed(self.state)

    def _take(self, state: State) -> None:
        self.state = state
        for cached in ("addresses", "size"):
            self.__dict__.pop(cached, None)

    def _facts(self, history: History) -> int:
        answers = len(history.answers) // ANSWER.itemsize
        return answers + len(history.hints) // HINT.itemsize + self._paths

    def _make_room(self, history: History) -> bool:
        """False if the state cannot hold the history however much room it has."""
        if history.edition != self._edition:
            return False
        facts = self._facts(history)
        if facts > self._room:
            if self.is_sealed:
                return False
            self._room = _with_spare(facts)
            rows = self._room * self._model.depth
            self._take(loading.grown(self._model.network, self.state, rows, self._room))
        return True


def _with_spare(facts: int) -> int:
    return facts * 3 // 2 + _SPARE_FACTS
