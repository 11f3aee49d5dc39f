"""One student's evidence in one course: the stored records, and the kernels' rows for them."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import msgspec
import numpy as np

from knowtree.contracts.replies import Status
from knowtree.evidence.entries import Entry, pack, unpack_entries
from knowtree.evidence.ledger import Ledger
from knowtree.evidence.marking import Mark, Marked, Marks, row_of, rows_of
from knowtree.evidence.rules import enrolled
from knowtree.network.kernels.layout import ANSWER, HINT
from knowtree.numerics.arrays import Array

_MOST_FINGERPRINTS = 2000
"""Past so many, searching them costs more than a ledger does."""
_FURTHEST_INSERTION = 1000 * ANSWER.itemsize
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
    latest: Entry | None = None
    """The last answer that counts, by time and then by id."""
    edition: int = 0
    """It changes whenever `answers` does, other than by growing at its end."""
    is_stale: bool = False
    """Whether `answers` waits for `settle` to make it afresh."""
    ledger: Ledger | None = None
    fingerprints: bytearray = msgspec.field(default_factory=bytearray)
    """While there is no ledger, a hash of each entry's kind and id."""

    def append(self, entry: Entry, mark: Mark, packed: bytes) -> bool:
        """Add an entry if it is the usual kind: a new answer, later than any other.

        Otherwise nothing changes, and `add` is needed. `packed` is the entry as it is stored.
        """
        latest = self.latest
        if not mark.counts or self.ledger is not None or self.is_stale:
            return False
        if (latest is not None and entry.time <= latest.time) or not self._is_new(entry, mark):
            return False
        self.records += packed
        self.count += 1
        self.position = entry.position
        self.answers += row_of(entry, mark, self.attempts)
        self.latest = entry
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
        if stands and mark.counts and not self.is_stale:
            self._insert(entry, mark)
        return status

    def restart(self, entries: Sequence[Entry], marks: Marks) -> None:
        """Hold just these entries, which a store has kept, under these marks."""
        self.marks, self.ledger, self.hints = marks, None, b""
        if not (entries or self.count):  # a new student
            return
        self.records = bytearray().join(map(pack, entries))
        self.count = len(entries)
        self.position = entries[-1].position if entries else 0
        marked = [(entry, marks[entry.outcome]) for entry in entries]
        fingerprints = {
            hash(entry.id) ^ mark.salt
            for entry, mark in marked
            if not (mark.is_hint or mark.is_set_aside)
        }
        if len(fingerprints) < len(entries):
            self.ledger, self.fingerprints = Ledger(marks, entries), bytearray()
            self._write_answers(self.counted())
        else:
            self.fingerprints = bytearray().join(map(_pack_fingerprint, fingerprints))
            self._write_answers(_in_order(marked))

    def settle(self) -> None:
        """Bring `answers`, `hints` and `latest` up to date."""
        if self.is_stale:
            self._write_answers(self.counted())
        if self.ledger is not None and self.ledger.has_new_hints:
            self.hints = self.ledger.hint_rows()

    def entries(self) -> list[Entry]:
        return unpack_entries(self.count, self.records)

    def counted(self) -> list[Marked]:
        """The answers that count, by time and then by id."""
        if self.ledger is not None:
            return _in_order(list(self.ledger.standing.values()))
        return _in_order([(entry, self.marks[entry.outcome]) for entry in self.entries()])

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
        self.latest = counted[-1][0] if counted else None
        self.edition += 1
        self.is_stale = False

    def _insert(self, entry: Entry, mark: Mark) -> None:
        """Put an answer in its place, or leave it to `settle`."""
        latest = self.latest
        is_last = latest is None or entry.time > latest.time
        place = len(self.answers) if is_last else _place_of(self.answers, entry.time, mark.node)
        if place is None or len(self.answers) - place > _FURTHEST_INSERTION:
            self.is_stale = True
            return
        self.edition += place < len(self.answers)
        self.answers[place:place] = row_of(entry, mark, self.attempts)
        if latest is None or (entry.time, entry.id) > (latest.time, latest.id):
            self.latest = entry


def _in_order(marked: list[Marked]) -> list[Marked]:
    counted = [pair for pair in marked if pair[1].counts]
    counted.sort(key=lambda pair: (pair[0].time, pair[0].id))
    return counted


def _place_of(answers: bytearray, time: int, item: int) -> int | None:
    """The byte at which an answer goes.

    None if the item has another answer at that instant, since only then do their ids decide.
    """
    rows = np.frombuffer(answers, ANSWER)
    times = rows["time"]
    start, end = bisect_left(times, time), bisect_right(times, time)
    return None if item in rows["item"][start:end].tolist() else end * ANSWER.itemsize
