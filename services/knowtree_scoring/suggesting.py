"""The handler for points."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from knowtree import limits
from knowtree.backends.interfaces import Pointer
from knowtree.catalog import Catalog
from knowtree.contracts.items import Attributes, ItemEstimates, Suggestions
from knowtree.errors import NotFoundError
from knowtree.items import standing
from knowtree.model import Model
from knowtree.transport.worker import Worker

if TYPE_CHECKING:
    from knowtree.items.points import PointsModel


class Scorer:
    """A course's points are a function of its versions and the model, so none is stored."""

    def __init__(self, points: "PointsModel | None", catalog: Catalog, worker: Worker) -> None:
        self._points, self._catalog, self._worker = points, catalog, worker

    async def suggest(self, items: Sequence[Attributes], total: float | None) -> Suggestions:
        if self._points is None:
            raise NotFoundError("this server has no points model; start it with --points")
        limits.check_items(len(items))
        return {"results": await asyncio.to_thread(self._points.suggest, items, total)}

    async def items(self, course: str) -> ItemEstimates:
        def current() -> tuple[Pointer, Model]:
            self._catalog.refresh()
            return self._catalog.pointer(course), self._catalog.model(course)

        return await self.estimates(*await self._worker.run(current))

    async def estimates(self, pointer: Pointer, model: Model) -> ItemEstimates:
        return {
            "course": pointer.course,
            "course_version": pointer.course_version,
            "parameter_version": pointer.parameter_version,
            "items": await asyncio.to_thread(standing.estimates, model, self._points),
        }
