"""The handler that follows the log and answers queries."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from knowtree.backends.interfaces import Log, Record, Store
from knowtree.backends.records import to_version
from knowtree.catalog import Catalog
from knowtree.contracts.queries import PredictionQuery, ProfileQuery, StudentQuery
from knowtree.contracts.replies import Basis, Prediction, Profile
from knowtree.errors import NotFoundError
from knowtree.evidence.belief import Belief
from knowtree.model import Model
from knowtree.transport.worker import Worker

Student = tuple[str, str]


class Students:
    """The students asked about most recently are cached, and updated as their evidence comes."""

    def __init__(
        self, catalog: Catalog, log: Log, store: Store, worker: Worker, cache_bytes: int
    ) -> None:
        self._catalog, self._log, self._store, self._worker = catalog, log, store, worker
        self._cache: OrderedDict[Student, tuple[Belief, int]] = OrderedDict()
        self._room = cache_bytes
        log.follow(self._apply)

    async def profile(self, query: ProfileQuery) -> Profile:
        return await self._worker.run(self._profile, query)

    async def predict(self, query: PredictionQuery) -> Prediction:
        return await self._worker.run(self._predict, query)

    def _profile(self, query: ProfileQuery) -> Profile:
        with self._belief(query) as (basis, belief):
            nodes = belief.profile(query.node, items=query.items)
            return {**basis, "nodes": nodes, "set_aside": belief.set_aside}

    def _predict(self, query: PredictionQuery) -> Prediction:
        with self._belief(query) as (basis, belief):
            return {**basis, "item": query.item, "probability": belief.predict(query.item)}

    def _apply(self, records: Sequence[Record]) -> None:
        for record in records:
            if (belief := self._take((record.course, record.student))) is not None:
                belief.restore(to_version(record))
                self._keep((record.course, record.student), belief)

    @contextmanager
    def _belief(self, query: StudentQuery) -> Iterator[tuple[Basis, Belief]]:
        """Cached after use, since reading a belief is what builds its state and sets its size."""
        now, end = self._catalog.pointer(query.course), self._log.end
        if (furthest := max(query.after, query.position or 0)) > end:
            raise NotFoundError(f"the log has no position {furthest}; it ends at {end}")
        basis: Basis = {
            "course": query.course,
            "student": query.student,
            "course_version": _or(query.course_version, now.course_version),
            "parameter_version": _or(query.parameter_version, now.parameter_version),
            "position": _or(query.position, end),
        }
        model = self._catalog.model_at(
            query.course, basis["course_version"], basis["parameter_version"]
        )
        student = (query.course, query.student)
        if basis["position"] < end:
            yield basis, self._rebuilt(model, student, basis["position"])
            return
        belief = self._take(student)
        if belief is None or belief.model is not model:
            belief = self._rebuilt(model, student, end)
        try:
            yield basis, belief
        finally:
            self._keep(student, belief)

    def _rebuilt(self, model: Model, student: Student, until: int) -> Belief:
        belief = Belief(model)
        for record in self._store.history(*student, until):
            belief.restore(to_version(record))
        return belief

    def _take(self, student: Student) -> Belief | None:
        belief, size = self._cache.pop(student, (None, 0))
        self._room += size
        return belief

    def _keep(self, student: Student, belief: Belief) -> None:
        self._cache[student] = (belief, size := belief.size)
        self._room -= size
        while self._room < 0:
            self._take(next(iter(self._cache)))


def _or(asked: int | None, current: int) -> int:
    return current if asked is None else asked
