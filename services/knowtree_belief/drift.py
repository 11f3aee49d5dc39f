"""Samples answers as they come, and counts how many were right beside how many were to be."""

import asyncio
from contextlib import suppress
from time import monotonic

from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.engine.belief import Belief
from knowtree.engine.student import Student
from knowtree.errors import KnowtreeError
from knowtree.evidence.marking import Marks
from knowtree.network.kernels.layout import WHOLE
from knowtree.runtime.worker import Worker, until
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Store, entries_of
from knowtree.telemetry import metrics

_PAUSE_SECONDS, _LONGEST_SECONDS, _MOST_EVENTS = 0.1, 5, 2000
_REST = 50
"""It rests for so many times as long as it works."""


class Drift:
    def __init__(self, catalog: Catalog, store: Store, worker: Worker) -> None:
        self._catalog, self._store, self._worker = catalog, store, worker
        self._offered: tuple[str, str, str] | None = None

    def offer(self, course: str, student: str, id_: str) -> None:
        """An event, picked at random from a batch that was just logged. For any thread."""
        self._offered = course, student, id_

    async def run(self, stopping: asyncio.Event) -> None:
        async def loop() -> None:
            while True:
                offered, self._offered, start = self._offered, None, monotonic()
                if offered:
                    with suppress(KnowtreeError):
                        await self._worker.run(self._measure, *offered)
                rest = min(_REST * (monotonic() - start), _LONGEST_SECONDS)
                await asyncio.sleep(_PAUSE_SECONDS + rest)

        await until(stopping, loop())

    def _measure(self, course: str, student: str, id_: str) -> None:
        """The answer is predicted from the student's earlier events only."""
        self._catalog.follow()
        model = self._catalog.served(course)[1]
        [entries] = entries_of(self._store, course, [student])
        versions = [entry for entry in entries if entry.id == id_]
        if len(versions) != 1 or len(entries) > _MOST_EVENTS:
            return
        [answer], marks = versions, Marks(model.course)
        mark = marks[answer.outcome]
        if not mark.counts:
            return
        before = Student(marks)
        before.restart([e for e in entries if (e.time, e.id) < (answer.time, id_)], marks)
        time = EPOCH + answer.time * MICROSECOND
        chance = Belief.of(before, model).predict(mark.outcome.node, at=time)
        metrics.PREDICTED.labels(course).inc(chance)
        observed = mark.score if mark.pattern == WHOLE else mark.score == 1
        metrics.OBSERVED.labels(course).inc(observed)
        metrics.SAMPLED.labels(course).inc()
