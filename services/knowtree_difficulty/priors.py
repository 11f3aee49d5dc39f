"""Follows the catalog, and gives each item that has text its prior, as a change of parameters."""

import asyncio
import logging

from knowtree.errors import ConflictError
from knowtree.items.priors import lacking, priors_of
from knowtree.limits import BATCH_ITEMS
from knowtree.network.model import Model
from knowtree.network.parameters import TextPrior
from knowtree.runtime.following import follow
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Pointer
from knowtree_difficulty.predicting import Predictor

_log = logging.getLogger(__name__)


class Priors:
    """A prior stands until its item's text changes, so replicas with different models agree."""

    def __init__(self, catalog: Catalog, worker: Worker, predictor: Predictor) -> None:
        self._catalog, self._worker, self._predictor = catalog, worker, predictor

    async def run(self, stopping: asyncio.Event) -> None:
        while not (self._predictor.models.loaded or stopping.is_set()):
            await asyncio.sleep(0.2)
        await follow(self._catalog, self._worker, stopping, self._complete, _log)

    async def _complete(self, pointer: Pointer, model: Model) -> None:
        if self._catalog.is_frozen(pointer.course):
            return
        difficulty = await self._predictor.model()
        questions, results = await asyncio.to_thread(lacking, model), []
        for at in range(0, len(questions), BATCH_ITEMS):
            results += (
                await self._predictor.predict(questions[at : at + BATCH_ITEMS], difficulty)
            )["results"]
        priors, notes = priors_of(model.course, results, difficulty.usual)
        for note in notes:
            _log.warning("%s", note)
        while priors:
            try:
                await self._worker.run(self._add, pointer.course, priors)
                return
            except ConflictError:
                await asyncio.sleep(0.05)

    def _add(self, course: str, priors: dict[str, TextPrior]) -> None:
        """To the course as it is now, which may have moved on."""
        self._catalog.refresh()
        pointer, model = self._catalog.served(course)
        if not self._catalog.is_frozen(course) and pointer == self._catalog.pointer(course):
            parameters = model.with_priors(priors, model.parameters.priors).parameters
            origin = self._catalog.origins(course)[-1]
            self._catalog.change_parameters(course, parameters, pointer.parameter_version, origin)
