"""Works out many students' verdicts under one model, and writes them as `mastery` events."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

import msgspec
import numpy as np
from msgspec.structs import replace

from knowtree.backends.interfaces import Change
from knowtree.backends.kafka.cluster import RECORD_BYTES
from knowtree.backends.marking import Marks
from knowtree.compiled import Array
from knowtree.contracts.mastery import Mastery, NodeMastery
from knowtree.model import VERDICTS, Model
from knowtree.network import inference
from knowtree.network.kernels.changes import Lists, pick_each
from knowtree.network.kernels.layout import ANSWER, HINT, Histories
from knowtree_belief.stream.active import Active

_CODE = np.dtype(np.int32)
_VERDICTS = np.array(VERDICTS, object)
_LARGEST = RECORD_BYTES // 4
_encode = msgspec.json.Encoder().encode


class Judge:
    """Verdicts come from a student's whole history each time, so no messages are kept."""

    def __init__(self, model: Model, change: Change) -> None:
        self.model, self.change = model, change
        self.marks = Marks(model.course)
        self._ids = np.array([node.id for node in model.course.nodes], object)
        self._kinds = np.array([node.kind for node in model.course.nodes], object)
        self._flags = np.zeros(len(self._ids), np.uint8)

    def judge(self, students: Sequence[Active]) -> tuple[Lists, Array]:
        """Set each student's `verdicts`. Return the same codes, and each one's probability.

        The students must have been filled under this judge's marks.
        """
        answers = _lists([student.answers for student in students], ANSWER)
        hints = _lists([student.hints for student in students], HINT)
        histories = Histories(answers.values, answers.first, hints.values, hints.first)
        reached = inference.reached(self.model.network, histories, self.model.depth)
        codes = reached.node * np.int32(4) + self.model.verdicts(reached.mastery, reached.support)
        for student, own in zip(students, _split(Lists(reached.first, codes)), strict=True):
            student.verdicts = own
        return Lists(reached.first, codes), reached.mastery

    def renumbered(self, codes: Lists, other: Judge) -> list[bytes]:
        """Another model's codes, under this one's node numbers."""
        course = self.model.course
        numbers = [
            (course.items if node.kind == "item" else course.branches).get(node.id, -1)
            for node in other.model.course.nodes
        ]
        same = np.array(numbers, _CODE)
        same[self._kinds[same] != other._kinds] = -1
        return _split(Lists(codes.first, same[codes.values >> 2] * 4 + (codes.values & 3)))

    def report(
        self,
        students: Sequence[Active],
        complete: Sequence[bool],
        touched: Sequence[Sequence[int]],
    ) -> Iterator[tuple[Active, bytes]]:
        """Yield each student's event: what differs from their `verdicts`, or else all."""
        if not students:
            return
        was = [b"" if whole else s.verdicts for s, whole in zip(students, complete, strict=True)]
        before = _lists(was, _CODE)
        after, mastery = self.judge(students)
        paths = Lists(_firsts(touched), np.fromiter(chain.from_iterable(touched), _CODE))
        room = len(before.values) + len(after.values)
        picked = Lists(np.zeros_like(after.first), np.empty(room, _CODE))
        pick_each(self.model.network, before, after, paths, self._flags, picked)
        nodes = self._nodes(picked.values[: picked.first[-1]], after.values, mastery)
        course, course_version, _, parameter_version, *_ = self.change.pointer
        catalog, first = self.change.position, picked.first.tolist()
        for n, student in enumerate(students):
            if complete[n] or first[n] < first[n + 1]:
                event = Mastery(
                    course,
                    student.student,
                    course_version,
                    parameter_version,
                    catalog,
                    student.position,
                    complete[n],
                    nodes[first[n] : first[n + 1]],
                )
                if len(text := _encode(event)) <= _LARGEST:
                    yield student, text
                else:
                    yield from ((student, part) for part in _in_parts(event))

    def _nodes(self, places: Array, codes: Array, mastery: Array) -> list[NodeMastery]:
        """msgspec writes NaN as null."""
        lost, found = places < 0, np.maximum(places, 0)
        picked = np.where(lost, 4 * (-1 - places), codes[found])
        columns = (
            self._ids[picked >> 2],
            self._kinds[picked >> 2],
            _VERDICTS[picked & 3],
            np.where(lost, np.nan, mastery[found]),
        )
        return list(map(NodeMastery, *(column.tolist() for column in columns), strict=True))


def _in_parts(event: Mastery) -> Iterator[bytes]:
    """The parts after the first add to it, under the same version."""
    if len(text := _encode(event)) <= _LARGEST or len(event.nodes) == 1:
        yield text
        return
    half = len(event.nodes) // 2
    yield from _in_parts(replace(event, nodes=event.nodes[:half]))
    yield from _in_parts(replace(event, nodes=event.nodes[half:], complete=False))


def _firsts(parts: Sequence[Sequence[int]]) -> Array:
    return np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)


def _lists(parts: Sequence[bytes], dtype: np.dtype[np.generic]) -> Lists:
    return Lists(_firsts(parts) // dtype.itemsize, np.frombuffer(bytearray().join(parts), dtype))


def _split(lists: Lists) -> list[bytes]:
    joined, first = lists.values.tobytes(), (lists.first * lists.values.itemsize).tolist()
    return list(map(joined.__getitem__, map(slice, first, first[1:], strict=False)))
