"""A fitted forecast: the courses' scales, both networks over them, and which of those answers."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree import limits
from knowtree.contracts.grades import Driver, Retakes
from knowtree.errors import NotFoundError, listed
from knowtree.grades.gaussian import Gaussian
from knowtree.grades.network import LEAST, TwoClass
from knowtree.grades.scales import Scale
from knowtree.grades.transcripts import Transcripts, standing, tabulate
from knowtree.numerics.arrays import Array

Method = Literal["two-class", "gaussian"]
_MOST_DRIVERS, _LEAST_EFFECT = 3, 5e-4


class GradeModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scales: tuple[Scale, ...] = Field(min_length=1, max_length=limits.GRADE_COURSES)
    retakes: Retakes = "last"
    skipped: tuple[str, ...] = ()
    """Columns and courses that the fit left out, and that a forecast passes over too."""
    method: Method
    two_class: TwoClass
    gaussian: Gaussian | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        sizes = {len(self.scales), len(self.courses), len(self.two_class.families)}
        if self.method == "gaussian" or self.gaussian:
            sizes.add(len(self.gaussian.margins) if self.gaussian else 0)
        if len(sizes) > 1:
            raise ValueError("the networks do not match the courses")
        if any(s.words and not 0 <= s.threshold <= len(s.words) - 1 for s in self.scales):
            raise ValueError("a threshold is not on its scale")
        if self.method == "two-class":
            self.two_class.cliques  # noqa: B018
        return self

    @cached_property
    def courses(self) -> dict[str, int]:
        return {scale.course: n for n, scale in enumerate(self.scales)}

    def numbers(self, courses: Iterable[str]) -> Array:
        courses = list(dict.fromkeys(courses))
        unknown = [course for course in courses if course not in self.courses]
        if unknown:
            raise NotFoundError(
                f"unknown course {listed(unknown)}; the model has {listed(self.courses)}"
            )
        return np.array([self.courses[course] for course in courses], np.int64)

    def tabulate(self, students: pl.Series, rows: pl.DataFrame) -> Transcripts:
        return tabulate(students, standing(rows), self.scales, self.retakes)

    def forecast(self, values: Array, asked: Array) -> Array:
        """P(reaching the threshold) [students, asked]; NaN where the student has that grade."""
        if self.method == "gaussian" and self.gaussian:
            return self.gaussian.forecast(values, asked).clip(LEAST, 1 - LEAST)
        return self.two_class.forecast(reaching(values, self.scales), asked)

    def drivers(self, values: Array, asked: Array) -> list[list[list[Driver]]]:
        """By student and asked course, the grades without which its forecast would move most."""
        owner, course = np.nonzero(~np.isnan(values))
        effects = self.forecast(values, asked)[owner]
        step = 1 + 1_000_000 // values.shape[1]
        for rows in (slice(at, at + step) for at in range(0, len(owner), step)):
            without = values[owner[rows]]
            without[np.arange(len(without)), course[rows]] = np.nan
            effects[rows] -= self.forecast(without, asked)
        first = np.searchsorted(owner, np.arange(len(values) + 1))
        return [
            [self._strongest(grades, course[start:end], each) for each in effects[start:end].T]
            for grades, start, end in zip(values, first, first[1:], strict=False)
        ]

    def _strongest(self, values: Array, courses: Array, effects: Array) -> list[Driver]:
        places = np.argsort(-np.abs(effects), kind="stable")[:_MOST_DRIVERS]
        return [
            Driver(
                course=self.scales[c].course, grade=self.scales[c].text(values[c]), effect=effect
            )
            for c, effect in zip(courses[places].tolist(), effects[places].tolist(), strict=True)
            if abs(effect) >= _LEAST_EFFECT
        ]


def reaching(values: Array, scales: Sequence[Scale]) -> Array:
    """1, 0 or NaN."""
    return np.where(np.isnan(values), np.nan, values >= [scale.threshold for scale in scales])
