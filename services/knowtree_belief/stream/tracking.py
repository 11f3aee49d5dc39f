"""Works out many students' verdicts under one model, and writes them as `mastery` events."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, pairwise, repeat
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from knowtree.contracts.events import EPOCH
from knowtree.contracts.mastery import LatestAnswer, Mastery
from knowtree.engine.batch import joined, reach
from knowtree.engine.cache import Cache
from knowtree.engine.student import Student
from knowtree.evidence.entries import unpack_entry
from knowtree.network.inference import Reached
from knowtree.network.kernels.changes import Lists, pick_each, write_each
from knowtree.network.model import VERDICTS, Model
from knowtree.numerics.arrays import Array
from knowtree.storage.interfaces import Change
from knowtree.storage.kafka.cluster import RECORD_BYTES

_CODE = np.dtype(np.int32)
"""4 * node + verdict."""
_BYTE = np.dtype(np.uint8)
_VERDICTS = joined([b'"verdict":"%b","probability":' % name.encode() for name in VERDICTS], _BYTE)
_MOST_FOR_A_VERDICT = int(np.diff(_VERDICTS.first).max()) + 1
_LARGEST = RECORD_BYTES // 4

_encode = msgspec.json.Encoder().encode


class VerdictTracker:
    """The students that it is given must be under its model. A `cache` may give them states."""

    def __init__(self, model: Model, change: Change, shift: int = 0) -> None:
        """Events show each position so much higher; see `storage.numbering`."""
        self.model, self.change, self._shift = model, change, shift
        openings = [
            b'{"node":%b,"kind":"%b",' % (_encode(node.id), node.kind.encode())
            for node in model.course.nodes
        ]
        self._openings = joined(openings, _BYTE)
        """How each node's `NodeMastery` starts in JSON."""
        self._opening_sizes = np.diff(self._openings.first)
        self._kinds = np.array([node.kind for node in model.course.nodes], object)
        self._flags = np.zeros(len(openings), np.uint8)

    def recall(self, students: Sequence[Student], cache: Cache | None = None) -> None:
        """Set each student's `verdicts` from their entries, and report nothing."""
        for group, reached in reach(self.model, students, cache):
            self._set_verdicts(group, reached)

    def report(
        self, students: Sequence[Student], cache: Cache | None = None
    ) -> Iterator[tuple[Student, bytes]]:
        """Yield each student's event, set their `verdicts`, and clear what they have `touched`.

        An event has the verdicts that changed, and the paths from the nodes that were touched.
        That of a student whose `verdicts` are not known is complete: it has every verdict.
        """
        for group, reached in reach(self.model, students, cache):
            told: list[bytes] = []
            touched: list[Sequence[int]] = []
            are_complete = [student.verdicts is None for student in group]
            for student in group:
                told.append(student.verdicts or b"")
                touched.append(student.touched or ())
                student.touched = None
            after = self._set_verdicts(group, reached)
            picked = self._pick(joined(told, _CODE), after, touched)
            nodes = self._nodes_as_json(picked, after.values, reached.mastery)
            events = self._events(group, are_complete, nodes)
            has_news = (np.diff(picked.first) > 0) | are_complete
            for student, text in compress(zip(group, events, strict=True), has_news.tolist()):
                if len(text) <= _LARGEST:
                    yield student, text
                else:
                    whole = msgspec.json.decode(text, type=Mastery)
                    yield from ((student, part) for part in _in_parts(whole))

    def renumbered(self, students: Sequence[Student], other: VerdictTracker) -> list[bytes]:
        """The students' `verdicts`, which another tracker set, under this one's node numbers."""
        course = self.model.course
        numbers = [
            (course.items if node.kind == "item" else course.branches).get(node.id, -1)
            for node in other.model.course.nodes
        ]
        same = np.array(numbers, _CODE)
        same[self._kinds[same] != other._kinds] = -1
        first, codes = joined([student.verdicts or b"" for student in students], _CODE)
        return _split(Lists(first, same[codes >> 2] * 4 + (codes & 3)))

    def _set_verdicts(self, students: list[Student], reached: Reached) -> Lists:
        verdicts = self.model.verdicts(reached.mastery, reached.support)
        codes = Lists(reached.first, reached.node * np.int32(4) + verdicts)
        for student, packed in zip(students, _split(codes), strict=True):
            student.verdicts = packed
        return codes

    def _pick(self, before: Lists, after: Lists, touched: list[Sequence[int]]) -> Lists:
        """The nodes to report, as `pick_each` gives them."""
        first = np.fromiter(accumulate(map(len, touched), initial=0), np.int64, len(touched) + 1)
        paths = Lists(first, np.fromiter(chain.from_iterable(touched), _CODE))
        room = len(before.values) + len(after.values)
        picked = Lists(np.zeros_like(after.first), np.empty(room, _CODE))
        pick_each(self.model.network, before, after, paths, self._flags, picked)
        return Lists(picked.first, picked.values[: picked.first[-1]])

    def _nodes_as_json(self, picked: Lists, codes: Array, mastery: Array) -> list[memoryview]:
        """Each student's `nodes`. One that has lost all its evidence is untested, with a null."""
        places = picked.values
        lost, found = places < 0, np.maximum(places, 0)
        picked_codes = np.where(lost, 4 * (-1 - places), codes[found])
        numbers = _encode(np.where(lost, np.nan, mastery[found]).tolist())  # NaN becomes null
        openings = self._opening_sizes[picked_codes >> 2].sum()
        room = openings + _MOST_FOR_A_VERDICT * len(places) + len(numbers) + 2 * len(picked.first)
        out = Lists(np.zeros_like(picked.first), np.empty(room, _BYTE))
        digits = np.frombuffer(numbers, _BYTE)
        write_each(Lists(picked.first, picked_codes), self._openings, _VERDICTS, digits, out)
        text, first = out.values.data, out.first.tolist()
        return [text[start:end] for start, end in pairwise(first)]

    def _events(
        self, students: list[Student], are_complete: list[bool], nodes: list[memoryview]
    ) -> Iterator[bytes]:
        """It maps over columns, which takes half the time of a loop."""
        course, course_version, _, parameter_version, *_ = self.change.pointer
        events = map(
            Mastery,
            repeat(course),
            [student.id for student in students],
            repeat(course_version),
            repeat(parameter_version),
            repeat(self.change.position),
            [student.position + self._shift for student in students],
            are_complete,
            cast(Any, map(msgspec.Raw, nodes)),
            _latest_answers([student.latest for student in students]),
            strict=False,
        )
        return map(_encode, events)


def _latest_answers(packed: list[bytes]) -> list[LatestAnswer | None]:
    entries = [unpack_entry(entry) if entry else None for entry in packed]
    times = np.array([entry.time if entry else 0 for entry in entries], "timedelta64[us]")
    return [
        LatestAnswer(entry.id, entry.attempt, EPOCH + time) if entry else None
        for entry, time in zip(entries, times.tolist(), strict=True)
    ]


def _in_parts(event: Mastery) -> Iterator[bytes]:
    """The parts after the first add to it, under the same version."""
    text = _encode(event)
    if len(text) <= _LARGEST or len(event.nodes) == 1:
        yield text
        return
    half = len(event.nodes) // 2
    yield from _in_parts(replace(event, nodes=event.nodes[:half]))
    yield from _in_parts(replace(event, nodes=event.nodes[half:], complete=False))


def _split(lists: Lists) -> list[bytes]:
    packed, first = lists.values.tobytes(), (lists.first * lists.values.itemsize).tolist()
    return [packed[start:end] for start, end in pairwise(first)]
