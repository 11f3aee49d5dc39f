"""One student in one course, as the engine holds them."""

from typing import Any

from knowtree.engine.states import KeptState
from knowtree.evidence.history import History
from knowtree.network.model import Model


class Student(History, eq=False, gc=False):
    """A history, with all that has been worked out from it and is worth keeping."""

    course: str = ""
    id: str = ""
    model: Model | None = None
    """`kept` and `verdicts` are under this model. None where evidence is only being stored."""
    kept: KeptState | None = None
    verdicts: bytes | None = None
    """The codes that `mastery` has for the student, if they are known; see `kernels.changes`."""
    touched: list[int] | None = None
    """While the stream owes the student an event, the nodes of their entries since the last one."""
    key: bytes = b""
    """Of the student's records in Redis and on `mastery`. The stream sets it."""
    partition: int = 0
    """Of the log. It is set with the `key`."""
    is_in_step: bool = False
    """Whether the stream knows that it has added every entry that the store has."""
    classwork: Any = None
    """The student's part of a class view, with the `count` at which it was made."""
    was_used: bool = False
    """Whether the cache has been asked for the student since it last passed over them."""
    size: int = 0
    """The bytes that the cache last counted."""

    def current_state(self, model: Model, paths: int = 0) -> KeptState:
        """With every entry in it, and room for a query that reads so many `paths`."""
        self.settle()
        if self.kept is None:
            self.kept = KeptState(model, self, paths)
        elif not self.kept.catch_up(self, paths):
            self.kept.load(self, paths)
        return self.kept
