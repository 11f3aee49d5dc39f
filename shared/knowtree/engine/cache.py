"""The one cache of students, for the stream, queries and class views. It is for one thread."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from sys import intern
from time import monotonic

from knowtree.engine.student import Student
from knowtree.evidence.entries import Entry
from knowtree.evidence.marking import Marks
from knowtree.network.kernels.layout import ANSWER
from knowtree.network.model import Model

_STUDENT_BYTES = 1000
_BYTES_AN_ENTRY = 76
"""Its row, fingerprint and verdicts, with a third more for the allocator's waste."""
_LEDGER_BYTES_AN_ENTRY = 500
_CLASSWORK_BYTES_AN_ENTRY = 70
_ATTEMPT_BYTES = 100

_WORTH_A_STATE = 64 * ANSWER.itemsize
"""A shorter history is loaded afresh in less time than its state takes to fetch from memory."""
_WORTH_A_STATE_IF_SHARED = 2 * ANSWER.itemsize
_IDLE_SECONDS = 300


class Cache:
    """Students leave in the order in which they came, but one who has been used gets another turn.

    None leaves while the stream owes them an event, so the cache can be overfull until it is made.

    A student's state is many times larger than their history. So states get at most half of the
    room, and one gives way to another only once it has been idle. Otherwise a cohort that is too
    large would build a state for every answer, and lose it before the next.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._students: OrderedDict[tuple[str, str], Student] = OrderedDict()
        self._marks: dict[str, Marks] = {}
        self._unmarked = Marks(None)
        self.held = 0
        """In bytes, states included."""
        self._states: OrderedDict[Student, tuple[float, int]] = OrderedDict()
        """When each kept state was last used, and its size."""
        self._held_by_states = 0

    @property
    def is_overfull(self) -> bool:
        return self.held > self._capacity

    def student(self, course: str, id_: str) -> Student:
        """The cached student, or else one with no entries. Call `keep` once they have been used."""
        student = self._students.get((course, id_))
        if student is None:
            course = intern(course)
            student = self._students[course, id_] = Student(self._unmarked, course=course, id=id_)
        else:
            student.was_used = True
        return student

    def fill(
        self, student: Student, entries: Sequence[Entry], model: Model | None, packed: bytes = b""
    ) -> None:
        """Make the student hold just these entries, under this model. See `History.restart`."""
        student.restart(entries, self._marks_under(model), packed)
        student.model, student.verdicts, student.classwork = model, None, None
        if student.kept is not None:
            self._drop_state(student)

    def put_under(self, student: Student, model: Model | None) -> None:
        """Mark the student's entries again, unless they are under this model already."""
        if student.model is not model:
            self.fill(student, student.entries(), model)

    def give_states(self, students: Iterable[Student], model: Model) -> None:
        """Load a state for each settled student whom it would save time, while there is room."""
        least = _least_for_a_state(model)
        for student in students:
            if student.kept is None and len(student.answers) >= least:
                if not self._has_room_for_a_state():
                    return
                student.current_state(model)
                self.keep_state(student)

    def keep(self, students: Iterable[Student]) -> None:
        """Count what these students now hold, and make room for it."""
        for student in students:
            size = _STUDENT_BYTES + _BYTES_AN_ENTRY * student.count + len(student.records) * 4 // 3
            if student.attempts:
                size += _ATTEMPT_BYTES * len(student.attempts)
            if student.ledger is not None:
                size += _LEDGER_BYTES_AN_ENTRY * student.count
            if student.classwork is not None:
                size += _CLASSWORK_BYTES_AN_ENTRY * student.count
            self.held += size - student.size
            student.size = size
            if student.kept is not None:
                self.keep_state(student)
        while self.held > self._capacity and self._students:
            name, oldest = self._students.popitem(last=False)
            if oldest.was_used:
                oldest.was_used = False
                self._students[name] = oldest
            elif oldest.touched is None:
                self._release(oldest)
            else:
                self._students[name] = oldest
                self._students.move_to_end(name, last=False)
                return

    def keep_state(self, student: Student) -> None:
        """Count the student's state, which has just been used; or drop one that is not worth it."""
        kept, model = student.kept, student.model
        was_counted = student in self._states
        is_long = model is not None and len(student.answers) >= _least_for_a_state(model)
        if kept is None or not (was_counted or (is_long and self._has_room_for_a_state())):
            student.kept = None
            return
        growth = kept.size - (self._states.pop(student)[1] if was_counted else 0)
        self._states[student] = monotonic(), kept.size
        self._held_by_states += growth
        self.held += growth

    def discard(self, student: Student) -> None:
        self._release(self._students.pop((student.course, student.id)))

    def drop(self, is_unwanted: Callable[[Student], bool]) -> None:
        for name in [name for name, student in self._students.items() if is_unwanted(student)]:
            self._release(self._students.pop(name))

    def clear(self) -> None:
        self._students, self._states = OrderedDict(), OrderedDict()
        self.held = self._held_by_states = 0

    def _has_room_for_a_state(self) -> bool:
        while self._states and 2 * self._held_by_states >= self._capacity:
            oldest, (used, _) = next(iter(self._states.items()))
            if monotonic() - used < _IDLE_SECONDS:
                return False
            self._drop_state(oldest)
        return True

    def _marks_under(self, model: Model | None) -> Marks:
        if model is None:
            return self._unmarked
        marks = self._marks.get(model.course.id)
        if marks is None or marks.course is not model.course:
            marks = self._marks[model.course.id] = Marks(model.course)
        return marks

    def _release(self, student: Student) -> None:
        self.held -= student.size
        student.touched = None
        if student.kept is not None:
            self._drop_state(student)

    def _drop_state(self, student: Student) -> None:
        student.kept = None
        _, size = self._states.pop(student, (0, 0))
        self._held_by_states -= size
        self.held -= size


def _least_for_a_state(model: Model) -> int:
    """In bytes of `answers`."""
    return _WORTH_A_STATE_IF_SHARED if len(model.network.spans) else _WORTH_A_STATE
