"""Runs queries on students in batches, each with one read of the store."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from knowtree.contracts.queries import PredictionQuery, ProfileQuery, StudentQuery
from knowtree.contracts.replies import Basis
from knowtree.contracts.tutoring import AdviceQuery
from knowtree.engine.belief import Belief
from knowtree.engine.student import Student
from knowtree.errors import CatchingUpError, KnowtreeError, NotFoundError
from knowtree.evidence.marking import Marks
from knowtree.network.model import Model
from knowtree.runtime.access import Caller, caller
from knowtree.runtime.batching import Batcher
from knowtree.runtime.waiting import catching_up, check_position
from knowtree.runtime.worker import PATIENCE_SECONDS, Worker
from knowtree.storage.interfaces import Log, groups_of
from knowtree.storage.numbering import Numbering
from knowtree_belief.arrivals import Arrivals
from knowtree_belief.loading import Current, Loader

_QUERIES_A_BATCH = 100
"""The stream and class views take their turn between two batches."""
_USUAL_WAIT_SECONDS = 0.05


class _Job(NamedTuple):
    query: StudentQuery
    read: Callable[[Any, Basis, Belief], Any]
    caller: Caller


class _Plan(NamedTuple):
    """A job that may go ahead, under the model that it asks for."""

    place: int
    job: _Job
    basis: Basis
    model: Model


class Asker:
    """Nothing that waits for Kafka runs on the worker, so an outage stalls only who needs it."""

    def __init__(self, loader: Loader, log: Log, worker: Worker, arrivals: Arrivals) -> None:
        self._loader, self._log, self._arrivals = loader, log, arrivals
        self._catalog = loader.catalog
        self._batcher = Batcher[_Job, Any](
            lambda jobs: worker.run(self._run, jobs), _QUERIES_A_BATCH
        )

    async def ask[Query: StudentQuery, Reply](
        self, queries: Sequence[Query], read: Callable[[Query, Basis, Belief], Reply]
    ) -> list[Reply | Exception]:
        """What `read` makes of each query's student, or else why that query failed."""
        jobs = [_Job(query, read, caller()) for query in queries]
        await self._arrivals.wait(queries, _USUAL_WAIT_SECONDS)
        outcomes = await self._try(jobs)
        unknown = _places_of(NotFoundError, outcomes)
        if unknown:
            await self._ask_under_newest_catalog(jobs, outcomes, unknown)
        start, were_checked = monotonic(), False
        while behind := _places_of(CatchingUpError, outcomes):
            waited = monotonic() - start
            if waited > PATIENCE_SECONDS:
                break
            if waited > _USUAL_WAIT_SECONDS and not were_checked:
                await self._refuse_false_positions(queries, outcomes, behind)
                were_checked = True
                continue
            await asyncio.sleep(0.001 + waited / 5)
            await self._try_again(jobs, outcomes, behind)
        return outcomes

    async def _try(self, jobs: list[_Job]) -> list[Any]:
        if len(jobs) == 1:  # the usual case, and far cheaper
            return [await self._batcher.submit(jobs[0])]
        return await asyncio.gather(*map(self._batcher.submit, jobs))

    async def _try_again(self, jobs: list[_Job], outcomes: list[Any], places: list[int]) -> None:
        again = await self._try([jobs[place] for place in places])
        for place, outcome in zip(places, again, strict=True):
            outcomes[place] = outcome

    async def _ask_under_newest_catalog(
        self, jobs: list[_Job], outcomes: list[Any], places: list[int]
    ) -> None:
        """What this replica does not know of may have been published a moment ago."""
        try:
            await self._log.refreshed()
        except KnowtreeError as outage:
            for place in places:
                outcomes[place] = outage
        else:
            await self._try_again(jobs, outcomes, places)

    async def _refuse_false_positions(
        self, queries: Sequence[StudentQuery], outcomes: list[Any], places: list[int]
    ) -> None:
        """A position past the log's end is refused, since waiting for it could mislead."""
        places = [place for place in places if _needed(queries[place])]
        checks = (
            check_position(self._log, query.course, query.student, _needed(query))
            for query in (queries[place] for place in places)
        )
        found = await asyncio.gather(*checks, return_exceptions=True)
        for place, refusal in zip(places, found, strict=True):
            outcomes[place] = refusal or outcomes[place]

    def _run(self, jobs: list[_Job]) -> list[Any]:
        """A reply or an exception for each job, so that none takes another with it."""
        self._catalog.follow()
        outcomes: list[Any] = [None] * len(jobs)
        by_course: dict[str, list[_Plan]] = defaultdict(list)
        for place, job in enumerate(jobs):
            try:
                by_course[job.query.course].append(_Plan(place, job, *self._admit(job)))
            except Exception as error:
                outcomes[place] = error
        for course, plans in by_course.items():
            if plans:
                self._read(self._catalog.served(course)[1], plans, outcomes)
        return outcomes

    def _admit(self, job: _Job) -> tuple[Basis, Model]:
        """Raises if the caller may not ask, or if the query names what does not exist."""
        query = job.query
        groups = partial(groups_of, self._loader.store, query.course, query.student)
        is_pinned = self._catalog.is_pinned(query.course)
        job.caller.require_student(query.course, query.student, "read", groups, is_pinned)
        for position in filter(None, (query.after, query.position)):
            self._catalog.numbering.logged(position)
        now, _ = self._catalog.served(query.course)
        basis: Basis = {
            "course": query.course,
            "student": query.student,
            "course_version": _asked_or(query.course_version, now.course_version),
            "parameter_version": _asked_or(query.parameter_version, now.parameter_version),
            "position": 0,
        }
        versions = basis["course_version"], basis["parameter_version"]
        model = self._catalog.model_at(query.course, *versions)
        if isinstance(query, PredictionQuery):
            model.course.find_item(query.item)
        elif isinstance(query, ProfileQuery | AdviceQuery) and query.node is not None:
            model.course.find(query.node)
        return basis, model

    def _read(self, live: Model, plans: list[_Plan], outcomes: list[Any]) -> None:
        try:
            with self._loader.current(live, [plan.job.query.student for plan in plans]) as found:
                for plan in plans:
                    current = found[plan.job.query.student]
                    outcomes[plan.place] = _reply(plan, current, self._catalog.numbering)
                    # At once, so that the next student's state can have the same memory.
                    self._loader.cache.keep_state(current.student)
        except KnowtreeError as error:
            # One partition that is catching up must not hold back the others' students.
            is_shared = len(plans) > 1 and isinstance(error, CatchingUpError)
            for plan in plans:
                if is_shared:
                    self._read(live, [plan], outcomes)
                else:
                    outcomes[plan.place] = error


def _reply(plan: _Plan, current: Current, numbering: Numbering) -> object:
    """What the job's `read` returns or raises."""
    _, (query, read, _), basis, model = plan
    student, position = current.student, numbering.shown(current.position)
    if position < _needed(query):
        return catching_up(_needed(query))
    basis["position"] = position if query.position is None else query.position
    if query.position is not None or model is not student.model:
        last = numbering.logged(basis["position"])
        entries = [entry for entry in student.entries() if entry.position <= last]
        student = Student(Marks(model.course), course=student.course, id=student.id, model=model)
        student.restart(entries, student.marks)
    try:
        return read(query, basis, Belief.of(student, model))
    except Exception as error:
        return error


def _needed(query: StudentQuery) -> int:
    return max(query.after, query.position or 0)


def _asked_or(asked: int | None, current: int) -> int:
    return current if asked is None else asked


def _places_of(kind: type[Exception], outcomes: list[Any]) -> list[int]:
    return [place for place, outcome in enumerate(outcomes) if isinstance(outcome, kind)]
