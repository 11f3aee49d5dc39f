"""Every student's grades as a model reads them, kept until a grade comes or a student is erased."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Hashable

import numpy as np
import polars as pl

from knowtree.contracts.events import TRANSCRIPT
from knowtree.grades.model import GradeModel
from knowtree.grades.transcripts import Transcripts, joined
from knowtree.runtime.worker import Worker
from knowtree.storage.grade_rows import of_entries
from knowtree.storage.interfaces import Store

_ROWS_A_PART, _CELLS_A_PART = 200_000, 5_000_000


class Cohorts:
    """It keeps one model's. A cohort that is too large to keep is read afresh each time."""

    def __init__(self, store: Store, reader: Worker, cache_bytes: int) -> None:
        self._store, self._reader, self._room = store, reader, cache_bytes
        self._as_of: Hashable = None
        self._parts: list[Transcripts] = []
        self._turn = asyncio.Lock()

    async def read(self, version: str, model: GradeModel) -> AsyncGenerator[Transcripts]:
        """Those with a grade that the model can use, some at a time."""
        async with self._turn:
            as_of = version, await self._reader.run_when_ready(self._store.last_graded)
            if as_of == self._as_of:
                for part in self._parts:
                    yield part
                return
            self._as_of, self._parts, size = None, [], 0
            async for rows in self._rows(min(_ROWS_A_PART, _CELLS_A_PART // len(model.scales))):
                part = await asyncio.to_thread(_tabulated, model, rows)
                yield part
                size += part.values.nbytes + int(
                    part.students.estimated_size() + part.unread.estimated_size()
                )
                self._parts = [*self._parts, part] if size <= self._room else []
            self._as_of = as_of if size <= self._room else None

    async def _rows(self, size: int) -> AsyncIterator[pl.DataFrame]:
        """The store is read a page at a time, so that other calls take their turn between two."""
        pages, step = map(of_entries, self._store.pages(TRANSCRIPT)), list[pl.DataFrame]()
        while (page := await self._reader.run(next, pages, None)) is not None:
            step.append(page)
            if sum(map(len, step)) >= size:
                yield joined(step)
                step = []
        yield joined(step)


def _tabulated(model: GradeModel, rows: pl.DataFrame) -> Transcripts:
    students, values, unread = model.tabulate(rows["student"].unique(), rows)
    has_grades = np.isfinite(values).sum(axis=1) > 0
    return Transcripts(
        students.filter(has_grades), values[has_grades], unread.select("course", "grade")
    )
