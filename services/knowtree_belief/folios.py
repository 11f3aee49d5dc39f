"""Students' marked evidence, kept between views so that a live class costs only what is new."""

from array import array
from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain
from math import nan
from typing import NamedTuple

import numpy as np

from knowtree.backends.entries import Entry, enrolment_of
from knowtree.backends.erasures import Erasures
from knowtree.backends.interfaces import Store
from knowtree.backends.marking import Marks, packed
from knowtree.course.elements import Response
from knowtree.evidence.rules import label_among
from knowtree.network.kernels.layout import ANSWER, HINT, Histories
from knowtree.teaching.classwork import Classwork, Person


class Folio(NamedTuple):
    person: Person
    answers: bytes
    seconds: bytes
    responses: tuple[Response, ...]
    hints: bytes
    labels: bytes

    @property
    def size(self) -> int:
        return 800 + 60 * len(self.responses) + 2 * len(self.hints)


class Folios:
    """For the thread that uses the store."""

    def __init__(self, store: Store, erasures: Erasures, cache_bytes: int) -> None:
        self._store, self._erasures, self._capacity = store, erasures, cache_bytes
        self._cache: OrderedDict[tuple[str, str], tuple[tuple[int, int], Folio]] = OrderedDict()
        self._held, self._erased = 0, erasures.position

    def read(self, marks: Marks, version: int, students: Sequence[str]) -> list[Folio]:
        """Under this `version` of the course. An event that comes meanwhile is read again later."""
        if self._erased != self._erasures.position:
            self._cache, self._held, self._erased = OrderedDict(), 0, self._erasures.position
        course, cache = marks.course.id, self._cache
        stamps = {
            s: (version, at)
            for s, at in zip(students, self._store.latest(course, students), strict=True)
        }
        stale = [s for s in students if cache.get((course, s), [None])[0] != stamps[s]]
        for student, own in zip(stale, self._store.entries(course, stale), strict=True):
            old, new = cache.get((course, student)), _marked(marks, student, own)
            cache[course, student] = stamps[student], new
            self._held += new.size - (old[1].size if old else 0)
        for student in students:
            cache.move_to_end((course, student))
        found = [cache[course, student][1] for student in students]
        while self._held > self._capacity:
            self._held -= cache.popitem(last=False)[1][1].size
        return found


def _marked(marks: Marks, student: str, own: list[Entry]) -> Folio:
    counted, ledger = marks.settle_with_ledger(student, own)
    attempts: dict[str, int] = {}
    return Folio(
        Person(student, *enrolment_of(own)),
        b"".join([packed(entry, mark, attempts) for entry, mark in counted]),
        array("d", [nan if e.duration is None else e.duration for e, _ in counted]).tobytes(),
        tuple([mark.response for _, mark in counted]),
        ledger.hints_on(ledger.hints).tobytes() if ledger else b"",
        bytes(bool(label_among(own.values())) for _, own in sorted(ledger.hints.items()))
        if ledger
        else b"",
    )


def joined(folios: Sequence[Folio]) -> Classwork:
    people, answers, seconds, responses, hints, labels = (
        zip(*folios, strict=True) if folios else [()] * 6
    )
    parts = []
    for own, dtype in ((answers, ANSWER), (hints, HINT)):
        first = np.cumsum([0, *map(len, own)]) // dtype.itemsize
        parts += [np.frombuffer(bytearray().join(own), dtype), first]
    all_answers, first_answer, all_hints, first_hint = parts
    return Classwork(
        people,
        Histories(all_answers, first_answer, all_hints, first_hint),
        np.frombuffer(b"".join(seconds)),
        list(chain.from_iterable(responses)),
        np.frombuffer(b"".join(labels), np.bool_),
    )
