"""Brings cached students up to date with the store."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from knowtree.engine.cache import Cache
from knowtree.engine.student import Student
from knowtree.errors import CatchingUpError
from knowtree.network.model import Model
from knowtree.storage.catalog import Catalog
from knowtree.storage.erasures import Erasures
from knowtree.storage.interfaces import Known, Store, Tail


class Current(NamedTuple):
    student: Student
    position: int
    """The student lacks nothing up to here."""


class Loader:
    """It, its cache and its catalog are for one thread, which queries and the stream share."""

    def __init__(self, catalog: Catalog, store: Store, erasures: Erasures, cache: Cache) -> None:
        self.catalog, self.store, self.erasures, self.cache = catalog, store, erasures, cache
        self._erased = erasures.position

    @contextmanager
    def current(self, model: Model, ids: Iterable[str]) -> Iterator[dict[str, Current]]:
        """These students by id, under the model. The cache counts them when the block ends.

        The store is asked for each one's tail even if this replica's own stream keeps them. A
        replica cannot tell by itself that it has lost a partition, and with it an answer.
        """
        self.forget_erased()
        course = model.course.id
        students = [self.cache.student(course, id_) for id_ in dict.fromkeys(ids)]
        try:
            known = [Known(each.id, each.count, each.position) for each in students]
            tails = self.store.tails(course, known)
            if any(tail.catalog > self.catalog.position for tail in tails):
                raise CatchingUpError("catching up with the catalog; ask again shortly")
            yield {
                student.id: self._with_tail(student, tail, model)
                for student, tail in zip(students, tails, strict=True)
            }
        finally:
            self.cache.keep(students)

    def forget_erased(self) -> None:
        """Drop from the cache those who have been erased since this was last called."""
        position = self.erasures.position
        if position != self._erased:
            self.cache.drop(lambda student: self.erasures.covers(student.course, student.id))
            self._erased = position

    def _with_tail(self, student: Student, tail: Tail, model: Model) -> Current:
        if tail.is_whole or tail.entries:
            student.is_in_step, student.verdicts = False, None
        if tail.is_whole:
            self.cache.fill(student, tail.entries, model, tail.packed)
        else:
            self.cache.put_under(student, model)
            for entry in tail.entries:
                student.add(entry, is_stored=True)
        return Current(student, tail.position)
