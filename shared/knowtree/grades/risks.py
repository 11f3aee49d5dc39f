"""Ranks a cohort by its chance in one course, holding only the students who will be listed."""

import numpy as np
import polars as pl

from knowtree.contracts.grades import RiskQuery, Risks, StudentRisk
from knowtree.grades.model import GradeModel
from knowtree.grades.transcripts import Transcripts, joined, unread_note


class Ranking:
    def __init__(self, model: GradeModel, query: RiskQuery) -> None:
        self._model, self._query, self._asked = model, query, model.numbers([query.course])
        self._lowest = pl.DataFrame(schema={"chance": pl.Float64, "student": pl.String})
        self._values = np.empty((0, len(model.scales)))
        self._unread: list[pl.DataFrame] = []
        self._students = self._at_risk = 0

    def add(self, transcripts: Transcripts) -> None:
        names, values, unread = transcripts
        self._unread.append(unread)
        chance = self._model.forecast(values, self._asked)[:, 0]
        is_low = chance < self._query.below
        self._students += int(np.isfinite(chance).sum())
        self._at_risk += int(is_low.sum())
        low = pl.DataFrame({"chance": chance[is_low], "student": names.filter(is_low)})
        ranked = pl.concat([self._lowest, low]).with_row_index().sort("chance", "student")
        ranked = ranked.head(self._query.limit)
        self._values = np.concatenate([self._values, values[is_low]])[ranked["index"].to_numpy()]
        self._lowest = ranked.drop("index")

    def reply(self, version: str) -> Risks:
        scale = self._model.scales[self._asked[0]]
        drivers = self._model.drivers(self._values, self._asked)
        return Risks(
            name=self._query.name,
            version=version,
            course=scale.course,
            threshold=scale.text(scale.threshold),
            students=self._students,
            at_risk=self._at_risk,
            results=[
                StudentRisk(student=student, probability=chance, drivers=reasons)
                for (chance, student), [reasons] in zip(self._lowest.rows(), drivers, strict=True)
            ],
            notes=unread_note(joined(self._unread)),
        )
