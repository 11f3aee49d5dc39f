"""Whole students from the log, as many as fit. A hash chooses them, so order plays no part."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.evidence import entries
from knowtree.evidence.entries import Entry
from knowtree.storage.interfaces import Reader

_MOST_PRIZED, _SHRINK = 5000, 0.85


def rank(student: str) -> float:
    return int.from_bytes(hashlib.blake2b(student.encode(), digest_size=6).digest()) / 2**48


class Sample:
    """Events are held packed, at about the size that they have in the log."""

    def __init__(self, most_events: int, is_prized: Callable[[Entry], bool]) -> None:
        """Students with a prized event, such as a label, are kept before any others."""
        self._most, self._is_prized = most_events, is_prized
        self._held: dict[str, bytearray] = {}
        self._counts: dict[str, int] = {}
        self._prized: set[str] = set()
        self._favoured: set[str] = set()
        self._share, self._events = 1.0, 0
        self._ends: list[int] = []

    def read(self, log: Reader, scope: str, progress: Callable[[str], None]) -> None:
        def scan() -> None:
            self._ends = log.scan(
                scope, self._take, lambda s: progress(f"Reading the log: {s:.0%}")
            )

        scan()
        if not self._prized <= self._held.keys():
            self._favoured = set(sorted(self._prized, key=rank)[:_MOST_PRIZED])
            self._held, self._counts, self._share, self._events = {}, {}, 1.0, 0
            scan()
        erased = log.erasures()
        self._drop([student for student in self._held if student in erased])

    def students(self) -> Iterator[tuple[str, list[Entry]]]:
        """By id. Each is let go of as it is given."""
        for student in sorted(self._held):
            yield (
                student,
                entries.unpack_entries(self._counts[student], self._held.pop(student)),
            )

    def described(self) -> dict[str, Any]:
        return {"positions": self._ends, "share_of_students": round(self._share, 6)}

    def _take(self, student: str, entry: Entry) -> None:
        if self._is_prized(entry):
            self._prized.add(student)
        packed = self._held.get(student)
        if packed is None:
            if self._rank(student) >= self._share:
                return
            packed, self._counts[student] = self._held.setdefault(student, bytearray()), 0
        packed += entries.pack(entry)
        self._counts[student] += 1
        self._events += 1
        while self._events > self._most:
            self._share *= _SHRINK
            self._drop([each for each in self._held if self._rank(each) >= self._share])

    def _rank(self, student: str) -> float:
        return rank(student) * (1e-4 if student in self._favoured else 1)

    def _drop(self, students: list[str]) -> None:
        for student in students:
            del self._held[student]
            self._events -= self._counts.pop(student)


def time_range(first: int, last: int) -> dict[str, str]:
    return {
        "first": (EPOCH + first * MICROSECOND).isoformat(),
        "last": (EPOCH + last * MICROSECOND).isoformat(),
    }
