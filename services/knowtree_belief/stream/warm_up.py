"""Compiles, or loads from the cache, the kernels that the stream uses."""

from knowtree.engine.student import Student
from knowtree.engine.warm_up import smallest_model
from knowtree.evidence.marking import Marks
from knowtree.storage.interfaces import Change, Pointer
from knowtree_belief.stream.tracking import VerdictTracker


def compile_stream() -> None:
    model = smallest_model()
    tracker = VerdictTracker(model, Change(0, Pointer("c", 0, "", 0, "", pinned=False)))
    students = [Student(Marks(model.course)) for _ in range(2)]
    students[0].current_state(model)
    list(tracker.report(students))
