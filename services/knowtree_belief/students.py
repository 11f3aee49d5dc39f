"""The handler that answers queries."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from knowtree.access import caller
from knowtree.backends.interfaces import History, Log, Store, caught_up, groups_of
from knowtree.catalog import Catalog
from knowtree.contracts.items import Difficulties, Question
from knowtree.contracts.queries import PredictionQuery, ProfileQuery, StudentQuery
from knowtree.contracts.replies import Basis, Prediction, Profile
from knowtree.contracts.tutoring import (
    AdviceQuery,
    Explanation,
    NextItem,
    NextItemQuery,
    Recommendations,
)
from knowtree.course.tree import Course
from knowtree.errors import CatchingUpError, NotFoundError, UnavailableError
from knowtree.evidence.belief import Belief
from knowtree.model import Model
from knowtree.teaching.recommending import add_passages, lookups
from knowtree.transport.worker import Worker

Student = tuple[str, str]


class _Cached(NamedTuple):
    belief: Belief
    position: int
    size: int


class Students:
    """The students asked about most recently are cached, and given only their newer evidence."""

    def __init__(
        self, catalog: Catalog, log: Log, store: Store, worker: Worker, cache_bytes: int
    ) -> None:
        self._catalog, self._log, self._store, self._worker = catalog, log, store, worker
        self._cache: OrderedDict[Student, _Cached] = OrderedDict()
        self._room = cache_bytes
        self._erased = log.erasures.position
        self.look_up: Callable[[Sequence[Question]], Awaitable[Difficulties]] | None = None
        """Asks the difficulty model, which holds the textbook."""

    async def profile(self, query: ProfileQuery) -> Profile:
        return await self._worker.run_when_ready(self._profile, query)

    async def predict(self, query: PredictionQuery) -> Prediction:
        return await self._worker.run_when_ready(self._predict, query)

    async def next_item(self, query: NextItemQuery) -> NextItem:
        return await self._worker.run_when_ready(self._next_item, query)

    async def explain(self, query: AdviceQuery) -> Explanation:
        return await self._worker.run_when_ready(self._explain, query)

    async def recommend(self, query: AdviceQuery) -> Recommendations:
        """Without the textbook, the rest still stands."""
        reply, course = await self._worker.run_when_ready(self._recommend, query)
        if self.look_up is not None and (asked := lookups(course, reply)):
            with suppress(NotFoundError, UnavailableError):
                add_passages(asked, (await self.look_up([q for _, q in asked]))["results"])
        return reply

    def _next_item(self, query: NextItemQuery) -> NextItem:
        with self._belief(query) as (basis, belief):
            return {**basis, **belief.next_item(query, student=query.student, at=query.at)}

    def _explain(self, query: AdviceQuery) -> Explanation:
        with self._belief(query) as (basis, belief):
            return {**basis, **belief.explain(query.node, limit=query.limit, at=query.at)}

    def _recommend(self, query: AdviceQuery) -> tuple[Recommendations, Course]:
        with self._belief(query) as (basis, belief):
            advice = belief.recommend(query.node, limit=query.limit, at=query.at)
            return {**basis, **advice}, belief.model.course

    def _profile(self, query: ProfileQuery) -> Profile:
        with self._belief(query) as (basis, belief):
            nodes = belief.profile(query.node, items=query.items, at=query.at)
            return {**basis, "nodes": nodes, "set_aside": belief.set_aside}

    def _predict(self, query: PredictionQuery) -> Prediction:
        with self._belief(query) as (basis, belief):
            chance = belief.predict(query.item, at=query.at)
            return {**basis, "item": query.item, "probability": chance}

    @contextmanager
    def _belief(self, query: StudentQuery) -> Iterator[tuple[Basis, Belief]]:
        """Cached after use, since reading a belief is what builds its state and sets its size."""
        student = (query.course, query.student)
        caller().require_student(*student, "read", partial(groups_of, self._store, *student))
        basis, model = self._basis(query)
        self._drop_erased()
        cached = self._cache.get(student) if query.position is None else None
        if cached is None or cached.belief.model is not model:
            cached = _Cached(Belief(model), 0, 0)
        history = self._history(query, cached.position)
        basis["position"] = history.position
        for version in [] if query.student in self._log.erasures else history.versions:
            cached.belief.restore(version)
        try:
            yield basis, cached.belief
        finally:
            if query.position is None:
                self._keep(student, _Cached(cached.belief, history.position, cached.belief.size))

    def _basis(self, query: StudentQuery) -> tuple[Basis, Model]:
        """What this replica does not know of may have been published a moment ago."""
        self._catalog.follow()
        try:
            return self._known_basis(query)
        except NotFoundError:
            self._catalog.refresh()
            return self._known_basis(query)

    def _known_basis(self, query: StudentQuery) -> tuple[Basis, Model]:
        now = self._catalog.served(query.course)[0]
        basis: Basis = {
            "course": query.course,
            "student": query.student,
            "course_version": _or(query.course_version, now.course_version),
            "parameter_version": _or(query.parameter_version, now.parameter_version),
            "position": 0,
        }
        model = self._catalog.model_at(
            query.course, basis["course_version"], basis["parameter_version"]
        )
        if isinstance(query, PredictionQuery):
            model.course.find_item(query.item)
        elif isinstance(query, ProfileQuery | AdviceQuery) and query.node is not None:
            model.course.find(query.node)
        return basis, model

    def _history(self, query: StudentQuery, since: int) -> History:
        history = self._store.history(query.course, query.student, since, query.position)
        needed = max(query.after, query.position or 0)
        reached = history.position
        if reached == query.position and reached < needed:
            reached = self._store.history(query.course, query.student, needed, None).position
        caught_up(self._log, query.course, query.student, reached, needed)
        if history.catalog > self._catalog.position:
            raise CatchingUpError("catching up with the catalog; ask again shortly")
        return history

    def _drop_erased(self) -> None:
        if self._erased != (latest := self._log.erasures.position):
            self._erased = latest
            for student in [s for s in self._cache if s[1] in self._log.erasures]:
                self._room += self._cache.pop(student).size

    def _keep(self, student: Student, cached: _Cached) -> None:
        if (old := self._cache.pop(student, None)) is not None:
            self._room += old.size
        self._cache[student] = cached
        self._room -= cached.size
        while self._room < 0:
            self._room += self._cache.popitem(last=False)[1].size


def _or(asked: int | None, current: int) -> int:
    return current if asked is None else asked
