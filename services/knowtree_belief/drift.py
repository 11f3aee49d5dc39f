"""Samples answers as they come, and counts how many were right beside how many were to be."""

import asyncio
from contextlib import suppress
from time import monotonic

from knowtree.backends.interfaces import Store
from knowtree.catalog import Catalog
from knowtree.contracts.events import Answer
from knowtree.errors import KnowtreeError
from knowtree.evidence.belief import Belief
from knowtree.evidence.rules import counted
from knowtree.network.kernels.layout import WHOLE
from knowtree.telemetry import metrics
from knowtree.transport.worker import Worker, until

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
        versions = self._store.history(course, student, 0, None).versions
        own = [v for v in versions if v.event.id == id_]
        if len(own) != 1 or len(versions) > _MOST_EVENTS:
            return
        if not isinstance(answer := own[0].event, Answer) or answer.voided:
            return
        item = model.course.nodes[model.course.find_item(answer.item)]
        if (marks := counted(own[0], item, model.course)) is None:
            return
        belief = Belief(model)
        for version in versions:
            if (version.event.time, version.event.id) < (answer.time, id_):
                belief.restore(version)
        metrics.PREDICTED.labels(course).inc(belief.predict(answer.item, at=answer.answered_at))
        score, pattern = marks
        metrics.OBSERVED.labels(course).inc(score if pattern == WHOLE else score == 1)
        metrics.SAMPLED.labels(course).inc()
