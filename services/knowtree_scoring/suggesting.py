"""The handler for points, and for the papers that rest on them."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from knowtree.contracts.grades import DEFAULT
from knowtree.contracts.items import Attributes, ItemEstimates, Suggestions
from knowtree.contracts.papers import AssembledPaper, Assembly, AssemblyQuery
from knowtree.errors import NotFoundError
from knowtree.exams.assembling import assemble
from knowtree.exams.bank import bank_of
from knowtree.items import standing
from knowtree.network.model import Model
from knowtree.runtime.access import caller
from knowtree.runtime.live import Live
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Pointer

if TYPE_CHECKING:
    from knowtree.items.points import PointsModel


class Scorer:
    """A course's points are a function of its versions and the model, so none is stored."""

    def __init__(self, models: Live[PointsModel], catalog: Catalog, worker: Worker) -> None:
        self._models, self._catalog, self._worker = models, catalog, worker
        self._assembling = asyncio.Lock()

    def version(self) -> str | None:
        """The points model's, if there is one."""
        loaded = self._models.loaded.get(DEFAULT)
        return loaded.version if loaded else None

    async def suggest(self, items: Sequence[Attributes], total: float | None) -> Suggestions:
        caller().require("teach", "author")
        loaded = await self._models.get()
        if loaded is None:
            raise NotFoundError(
                "this server has no points model; train one with a job, add one with "
                "`knowtree models add`, or start it with --points"
            )
        return {"results": await asyncio.to_thread(loaded.model.suggest, items, total)}

    async def items(self, course: str) -> ItemEstimates:
        return await self.estimates(*await self._served(course))

    async def assemble(self, query: AssemblyQuery) -> Assembly:
        """One at a time, since the solver takes a whole core."""
        pointer, model = await self._served(query.course)
        loaded = await self._models.get()

        def papers() -> list[AssembledPaper]:
            return assemble(
                model, bank_of(model, loaded.model if loaded else None), query.blueprint
            )

        async with self._assembling:
            return {
                "course": pointer.course,
                "course_version": pointer.course_version,
                "parameter_version": pointer.parameter_version,
                "papers": await asyncio.to_thread(papers),
            }

    async def estimates(self, pointer: Pointer, model: Model) -> ItemEstimates:
        loaded = await self._models.get()
        return {
            "course": pointer.course,
            "course_version": pointer.course_version,
            "parameter_version": pointer.parameter_version,
            "items": await asyncio.to_thread(
                standing.estimates, model, loaded.model if loaded else None
            ),
        }

    async def _served(self, course: str) -> tuple[Pointer, Model]:
        """With every change that has been acknowledged. Raises unless the caller may see items."""
        caller().require_course(course, "teach", "author")

        def current() -> tuple[Pointer, Model]:
            self._catalog.refresh()
            return self._catalog.served(course)

        return await self._worker.run(current)
