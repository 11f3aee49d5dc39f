"""One student's evidence in one course: the stored records, and the kernels' rows for them."""

import struct
from array import array
from bisect import bisect_left
from collections.abc import Sequence

import msgspec
import numpy as np

from knowtree.contracts.replies import Status
from knowtree.evidence.entries import Entry, pack, unpack_entries, unpack_entry
from knowtree.evidence.ledger import Ledger
from knowtree.evidence.marking import Mark, Marked, Marks, row_of, rows_of
from knowtree.evidence.rules import enrolled
from knowtree.network.kernels.layout import ANSWER, HINT, NEVER
from knowtree.numerics.arrays import Array

_MOST_FINGERPRINTS = 2000
"""Past so many, searching them costs more than a ledger does."""
_TIMES = slice(ANSWER.fields["time"][1] // 8, None, ANSWER.itemsize // 8)  # type: ignore[index]
"""Picks the times from rows of ANSWER that are read as 8-byte integers."""
_pack_fingerprint = struct.Struct("q").pack


class History(msgspec.Struct, eq=False, gc=False):
    """Call `settle` after adding entries, and before reading `answers`, `hints` or `latest`.

    Most students have only answers with distinct ids. Those are held in a few flat buffers, at
    about 100 bytes each. A `Ledger` is made at the first entry that is anything more.

    It is out of the garbage collector's sight, since a pass over a full cache takes long.
    """

    marks: Marks
    records: bytearray = msgspec.field(default_factory=bytearray)
    """The packed entries, in the order in which they were added."""
    count: int = 0
    position: int = 0
    """Of the last entry."""
    answers: bytearray = msgspec.field(default_factory=bytearray)
    """A record of ANSWER for each answer that counts, in time order."""
    hints: bytes = b""
    """Records of HINT."""
    attempts: dict[str, int] = msgspec.field(default_factory=dict)
    latest: bytes = b""
    """The packed entry of the last answer that counts, by time and then by id."""
    latest_time: int = NEVER
    unchanged: int = 0
    """So many bytes of `answers` are as they were when a kept state last set this."""
    unsorted_from: int | None = None
    """The earliest time among the rows that `settle` has yet to put in their places."""
    is_stale: bool = False
    """Whether `answers` waits for `settle` to make it afresh."""
    ledger: Ledger | None = None
    fingerprints: bytearray = msgspec.field(default_factory=bytearray)
    """While there is no ledger, a hash of each entry's kind and id."""

    def append(self, entry: Entry, mark: Mark, packed: bytes) -> bool:
        """Add an entry if it is the usual kind: an answer with a new id, in a history of such.

        Otherwise nothing changes, and `add` is needed. `packed` is the entry as it is stored.
        """
        if not mark.counts or self.ledger is not None or not self._is_new(entry, mark):
            return False
        self.records += packed
        self.count += 1
        self.position = entry.position
        self._add_row(entry, mark, packed)
        return True

    def add(self, entry: Entry, *, is_stored: bool = False) -> Status:
        """Return "accepted", "conflict" or "duplicate".

        A duplicate is dropped, unless it `is_stored`: `records` then stays a copy of the store's.
        """
        mark, packed = self.marks[entry.outcome], pack(entry)
        if self.append(entry, mark, packed):
            return "accepted"
        status: Status = "accepted"
        stands = True
        needs_ledger = self.ledger is not None or mark.is_hint or mark.is_set_aside
        if needs_ledger or not self._is_new(entry, mark):
            ledger = self._ledger()
            withdrawals = ledger.withdrawals
            status, stands = ledger.add(entry)
            self.is_stale |= ledger.withdrawals > withdrawals
            if status == "duplicate" and not is_stored:
                return status
        self.records += packed
        self.count += 1
        self.position = entry.position
        if stands and mark.counts:
            self._add_row(entry, mark, packed)
        return status

    def restart(self, entries: Sequence[Entry], marks: Marks, packed: bytes = b"") -> None:
        """Hold just these entries, which a store has kept, under these marks.

        A caller that has them `packed` already saves that work.
        """
        self.marks, self.ledger, self.hints = marks, None, b""
        if not (entries or self.count):  # a new student
            return
        self.records = bytearray(packed or b"".join(map(pack, entries)))
        self.count = len(entries)
        self.position = entries[-1].position if entries else 0
        counted, fingerprints, latest_time, is_in_order = [], set(), NEVER, True
        for entry in entries:
            mark = marks[entry.outcome]
            if mark.counts:
                counted.append((entry, mark))
                is_in_order &= entry.time > latest_time
                latest_time = entry.time
            elif mark.is_hint or mark.is_set_aside:
                continue
            fingerprints.add(hash(entry.id) ^ mark.salt)
        if len(fingerprints) < len(entries):
            self.ledger, self.fingerprints = Ledger(marks, entries), bytearray()
            self._write_answers(self.counted())
        else:
            self.fingerprints = bytearray(array("q", fingerprints))
            self._write_answers(counted if is_in_order else counted_in_order(counted))

    @property
    def is_unsettled(self) -> bool:
        """Whether `settle` may have something to do."""
        return self.is_stale or self.unsorted_from is not None or self.ledger is not None

    def settle(self) -> None:
        """Bring `answers`, `hints` and `latest` up to date."""
        if self.unsorted_from is not None and not self.is_stale:
            self._sort_from(self.unsorted_from)
        if self.is_stale:
            self._write_answers(self.counted())
        if self.ledger is not None and self.ledger.has_new_hints:
            self.hints = self.ledger.hint_rows()

    def entries(self) -> list[Entry]:
        return unpack_entries(self.count, self.records)

    def standing(self) -> list[Marked]:
        """The version of each event that stands."""
        if self.ledger is not None:
            return list(self.ledger.standing.values())
        return [(entry, self.marks[entry.outcome]) for entry in self.entries()]

    def counted(self) -> list[Marked]:
        """The answers that count, by time and then by id."""
        return counted_in_order(self.standing())

    def uncounted(self) -> list[Marked]:
        """The standing answers that were set aside, were not attempted, or are to field tests."""
        course = self.marks.course
        if course is None or (course.scoring.omitted == "wrong" and not course.uncounted):
            return self.set_aside()
        return [
            (entry, mark)
            for entry, mark in self.standing()
            if mark.is_set_aside or mark.is_skipped or mark.is_field_test
        ]

    def enrolment(self) -> tuple[str, tuple[str, ...]]:
        """The student's name and groups."""
        if self.ledger is None:
            return enrolled(self.entries())
        return enrolled(entry for entry, _ in self.ledger.standing.values())

    def set_aside(self) -> list[Marked]:
        """The standing answers that the course's keys cannot mark, by id."""
        found = self.ledger.set_aside if self.ledger else {}
        return [found[id_] for id_ in sorted(found)]

    def hinted(self) -> dict[int, list[Marked]]:
        """The standing labels and indirect evidence on each node that `hints` has, in its order."""
        found = self.ledger.hints if self.ledger else {}
        return {node: list(found[node].values()) for node in sorted(found)}

    def answer_array(self, start: int = 0) -> Array:
        """A copy of `answers` from this byte on, since a view would keep it from growing."""
        return np.frombuffer(self.answers[start:], ANSWER)

    def hint_array(self) -> Array:
        return np.frombuffer(bytearray(self.hints), HINT)

    def _is_new(self, entry: Entry, mark: Mark) -> bool:
        """Take the entry's fingerprint, unless that cannot show that its id has not come before."""
        fingerprint = _pack_fingerprint(hash(entry.id) ^ mark.salt)
        if self.count >= _MOST_FINGERPRINTS or fingerprint in self.fingerprints:
            return False
        self.fingerprints += fingerprint
        return True

    def _ledger(self) -> Ledger:
        if self.ledger is None:
            self.ledger, self.fingerprints = Ledger(self.marks, self.entries()), bytearray()
        return self.ledger

    def _write_answers(self, counted: list[Marked]) -> None:
        self.attempts = {}
        self.answers = bytearray(rows_of(counted, self.attempts))
        self.latest = pack(counted[-1][0]) if counted else b""
        self.latest_time = counted[-1][0].time if counted else NEVER
        self.unchanged, self.unsorted_from, self.is_stale = 0, None, False

    def _add_row(self, entry: Entry, mark: Mark, packed: bytes) -> None:
        """Put an answer at the end of `answers`. `settle` moves one that belongs earlier."""
        self.answers += row_of(entry, mark, self.attempts)
        time = entry.time
        if time > self.latest_time:
            self.latest, self.latest_time = packed, time
            return
        if self.unsorted_from is None or time < self.unsorted_from:
            self.unsorted_from = time
        if time == self.latest_time and entry.id > unpack_entry(self.latest).id:
            self.latest = packed

    def _sort_from(self, time: int) -> None:
        """Sort the rows of this time and later, which are all at the end.

        Ids decide between two answers to one item at one instant. The rows have none, so the
        history is then stale.
        """
        start = bisect_left(memoryview(self.answers).cast("q")[_TIMES], time) * ANSWER.itemsize
        rows = self.answer_array(start)
        order = rows["time"].argsort(kind="stable")
        rows = rows.take(order)
        self.answers[start:] = rows.tobytes()
        self.unsorted_from = None
        moved = np.flatnonzero(order != np.arange(len(order)))
        if len(moved):
            self.unchanged = min(self.unchanged, start + int(moved[0]) * ANSWER.itemsize)
        times_and_items = set(zip(rows["time"].tolist(), rows["item"].tolist(), strict=True))
        self.is_stale = len(times_and_items) < len(rows)


def counted_in_order(marked: list[Marked]) -> list[Marked]:
    """The answers among these that count, by time and then by id."""
    counted = [pair for pair in marked if pair[1].counts]
    counted.sort(key=lambda pair: (pair[0].time, pair[0].id))
    return counted
