"""The handler for forecasts."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial

import numpy as np
import polars as pl

from knowtree.contracts.events import TRANSCRIPT
from knowtree.contracts.grades import CourseForecast, ForecastQuery, Forecasts, RiskQuery, Risks
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.grades.model import GradeModel
from knowtree.grades.risks import Ranking
from knowtree.grades.scales import UNREADABLE
from knowtree.grades.transcripts import unread_note
from knowtree.numerics.arrays import Array
from knowtree.runtime.access import caller
from knowtree.runtime.live import Live, Loaded
from knowtree.runtime.waiting import check_position, until_stored
from knowtree.runtime.worker import Worker
from knowtree.storage import grade_rows
from knowtree.storage.interfaces import Log, Store, entries_of
from knowtree_forecast.cohorts import Cohorts


class Forecaster:
    """The store is used on `reader`."""

    def __init__(
        self, models: Live[GradeModel], log: Log, store: Store, reader: Worker, cache_bytes: int
    ) -> None:
        self._models, self._log, self._store, self._reader = models, log, store, reader
        self._cohorts = Cohorts(store, reader, cache_bytes)

    async def forecast(self, query: ForecastQuery) -> Forecasts:
        """A transcript covers every course, so reading one needs them all."""
        caller().require("read")
        if query.student is not None:
            caller().require_student(None, query.student, "read")
        version, model = await self._model(query.name)
        asked, notes = model.numbers(query.courses or model.courses), []
        values = np.full((1, len(model.scales)), np.nan)
        if query.student is not None:
            rows = await self._grades_of(query.student, query.after)
            _, values, unread = model.tabulate(pl.Series([query.student]), rows)
            notes = unread_note(unread)
        for n, (course, grade) in zip(
            model.numbers(query.grades), query.grades.items(), strict=True
        ):
            value = model.scales[n].value(grade)
            if value == UNREADABLE:
                raise KnowtreeError(f"{quoted(grade)} is not a grade of {quoted(course)}")
            values[0, n] = value
        is_blank = np.isnan(values[0, asked])
        if query.courses and not is_blank.all():
            graded = (model.scales[n].course for n in asked[~is_blank])
            notes.append(f"there is a grade already, and so no forecast, in {listed(graded)}")
        results = await asyncio.to_thread(_results, model, values, asked[is_blank])
        return {"name": query.name, "version": version, "results": results, "notes": notes}

    async def at_risk(self, query: RiskQuery) -> Risks:
        caller().require_group(None, None, "read")
        version, model = await self._model(query.name)
        ranking = Ranking(model, query)
        if query.students is None:
            async with aclosing(self._cohorts.read(version, model)) as parts:
                async for part in parts:
                    await asyncio.to_thread(ranking.add, part)
        else:
            named = pl.Series(query.students, dtype=pl.String).unique()
            rows = await self._reader.run_when_ready(self._named, named.to_list())
            await asyncio.to_thread(lambda: ranking.add(model.tabulate(named, rows)))
        return await asyncio.to_thread(ranking.reply, version)

    async def _model(self, name: str) -> Loaded[GradeModel]:
        await self._models.follow()
        loaded = await self._models.get(name)
        if loaded is None:
            raise NotFoundError(
                f"there is no forecast model {quoted(name)}; train one with `knowtree jobs start "
                "forecast`, or add one with `knowtree models add forecast FILE`"
            )
        return loaded

    async def _grades_of(self, student: str, after: int) -> pl.DataFrame:
        reached = partial(self._reader.run_when_ready, self._store.reached, TRANSCRIPT, student)
        logged = self._log.notebook.numbering.logged(after)
        if after and await reached() < logged:
            await check_position(self._log, TRANSCRIPT, student, after)
            await until_stored(self._store, self._reader, TRANSCRIPT, student, logged)
        return await self._reader.run_when_ready(self._named, [student])

    def _named(self, students: Sequence[str]) -> pl.DataFrame:
        found = entries_of(self._store, TRANSCRIPT, students)
        return grade_rows.of_entries(zip(students, found, strict=True))


def _results(model: GradeModel, values: Array, asked: Array) -> list[CourseForecast]:
    chances, drivers = model.forecast(values, asked)[0].tolist(), model.drivers(values, asked)[0]
    scales = [model.scales[n] for n in asked]
    return [
        CourseForecast(
            course=s.course, threshold=s.text(s.threshold), probability=p, drivers=reasons
        )
        for s, p, reasons in zip(scales, chances, drivers, strict=True)
    ]
