"""A linear-Gaussian network over normal scores, which keeps all of each grade.

A course's grades are bands of a hidden standard normal. A grade's score is its band's mean, divided
by the variance v of those means. That makes it the hidden value plus noise of variance 1 / v - 1,
so marks, letters and pass or fail all take part, each for what it tells.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree.grades.kernels.conditioning import forecast_each
from knowtree.numerics.arrays import Array

_ROWS_A_THREAD = 5000


class Margin(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    values: tuple[float, ...] = Field(min_length=1)
    scores: tuple[float, ...]
    """Of these values. Those between are interpolated."""
    cut: float
    """The threshold, as a hidden value."""
    noise: float = Field(ge=0)
    doubt: Annotated[float, Field(ge=1)] = 1
    """Widens a forecast for what the training data left unsure."""


class Gaussian(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    margins: tuple[Margin, ...]
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """The kernels check no index."""
        size, covariance = len(self.margins), np.array(self.covariance)
        if len(self.mean) != size or covariance.shape != (size, size):
            raise ValueError("the covariance does not match the courses")
        if any(len(margin.values) != len(margin.scores) for margin in self.margins):
            raise ValueError("a course's scores do not match its grades")
        if not np.array_equal(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] < 1e-9:
            raise ValueError("the covariance is not positive definite")
        return self

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        columns = np.array([(m.cut, m.noise, m.doubt) for m in self.margins]).T.copy()
        return np.array(self.mean), np.array(self.covariance), *columns

    def forecast(self, values: Array, asked: Array) -> Array:
        """[S, asked]; NaN where the student has that grade."""
        mean, covariance, cut, noise, doubt = self._arrays
        out = np.full((len(values), len(asked)), np.nan)

        def run(first: int) -> None:
            rows = slice(first, first + _ROWS_A_THREAD)
            scores, room = scores_of(self.margins, values[rows]), scratch(len(mean))
            forecast_each(scores, mean, covariance, asked, cut, noise, doubt, *room, out[rows])

        if len(values) <= _ROWS_A_THREAD:
            run(0)
        else:
            with ThreadPoolExecutor(2) as threads:
                list(threads.map(run, range(0, len(values), _ROWS_A_THREAD)))
        return out

    def links(self) -> Array:
        """[C, C]: the correlation of two courses, once all the others are known."""
        precision = np.linalg.inv(self._arrays[1])
        scale = np.sqrt(np.diag(precision))
        result: Array = np.eye(len(scale)) - precision / np.outer(scale, scale)
        return result


def scores_of(margins: tuple[Margin, ...], values: Array) -> Array:
    scores = np.full(values.shape, np.nan)
    for course in np.flatnonzero(~np.isnan(values).all(axis=0)):
        margin, grades = margins[course], values[:, course]
        # With one point to go by, `interp` would give a blank that point's score.
        scores[:, course] = np.interp(grades, margin.values, margin.scores) + 0 * grades
    return scores


def scratch(courses: int) -> tuple[Array, Array]:
    return np.empty(2 * courses, np.int64), np.empty((courses, 3 * courses + 1))
