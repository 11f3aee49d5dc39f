"""How well a model forecasts grades that are known."""

from typing import NamedTuple

import numpy as np

from knowtree.grades.model import GradeModel
from knowtree.numerics.arrays import Array


class Scores(NamedTuple):
    brier: float
    log_loss: float


def each_from_the_rest(model: GradeModel, values: Array) -> Array:
    """[students, courses]: the forecast of each grade that is there, from the student's others."""
    found = np.full(values.shape, np.nan)
    for course, rows in enumerate(~np.isnan(values.T)):
        without = values[rows]
        without[:, course] = np.nan
        found[rows, course] = model.forecast(without, np.array([course]))[:, 0]
    return found


def scored(reached: Array, forecasts: Array) -> Scores:
    known = ~np.isnan(reached)
    miss = np.abs(reached[known] - forecasts[known])
    return Scores(float(np.mean(miss**2)), float(-np.log1p(-miss.clip(0, 1 - 1e-6)).mean()))
