"""Finds the items that have become easier or harder than the live model has them.

An item's shift is the change in the log odds of a right answer that would make its predictions
come true. What its whole topic has in common is taken out, since that is the students' doing.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from knowtree.calibration.measures import wholly_right
from knowtree.network import curves
from knowtree.network.assembly import answered
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array

_LEAST_SHIFT = 0.75
_STANDARD_ERRORS = 3.5
_FEWEST_ANSWERS = 15
_FEWEST_NEIGHBOURS = 5
_PRIOR_SD = 3.0
"""Of a shift. It keeps that of an item which everyone gets right finite."""
_STEPS = 12


class Drifted(NamedTuple):
    item: str
    expected: float
    observed: float
    """The share of right answers, where the live model `expected` another."""


def drifted(live: Model, answers: Array, chance: Array) -> list[Drifted]:
    """`chance` is the live model's for each answer. Items that it has not fitted cannot drift."""
    course, size = live.course, len(live.course.nodes)
    node, right = answers["item"], wholly_right(answers)
    counts, observed = np.bincount(node, minlength=size), np.bincount(node, right, size)
    worth = _answers_behind(live)
    is_tested = (counts >= _FEWEST_ANSWERS) & (worth > 0)
    if not is_tested.any():
        return []
    logit = np.log(chance) - np.log1p(-chance)
    shift = np.zeros(size)
    for _ in range(_STEPS):
        expected, variance = _sums(node, logit + shift[node], size)
        shift += ((observed - expected - shift / _PRIOR_SD**2) / (variance + _PRIOR_SD**-2)).clip(
            -1, 1
        )
    common = _common_shifts(live, shift, is_tested)
    expected, variance = _sums(node, logit + common[node], size)
    # The live parameters are an estimate too, from so many answers.
    error = np.sqrt(variance * (1 + counts / np.maximum(worth, 1)))
    is_clear = np.abs(observed - expected) > _STANDARD_ERRORS * error
    is_large = np.abs(shift - common) > _LEAST_SHIFT
    return [
        Drifted(course.nodes[n].id, expected[n] / counts[n], observed[n] / counts[n])
        for n in np.flatnonzero(is_tested & is_clear & is_large).tolist()
    ]


def _answers_behind(live: Model) -> Array:
    """For each node, how many answers its parameters rest on."""
    worth = np.zeros(len(live.course.nodes))
    for item in answered(live.course, live.parameters):
        worth[live.course.items[item]] = live.parameters.answers_to(item)
    return worth


def _sums(node: Array, logit: Array, size: int) -> tuple[Array, Array]:
    """For each node, the mean and the variance of its number of right answers."""
    chance = curves.sigmoid(logit)
    return np.bincount(node, chance, size), np.bincount(node, chance * (1 - chance), size)


def _common_shifts(live: Model, shift: Array, is_tested: Array) -> Array:
    """The median in each item's competency, or in its topic or the course if that has few."""
    parent = live.shape.parent
    items = pl.DataFrame(
        {"shift": shift[is_tested], "home": parent[is_tested], "topic": parent[parent][is_tested]}
    )
    has_enough, median = pl.len() >= _FEWEST_NEIGHBOURS, pl.col("shift").median()
    nearest = [pl.when(has_enough).then(median).over(group) for group in ("home", "topic")]
    common = np.zeros(len(shift))
    found = items.with_columns(common=pl.coalesce(*nearest, pl.when(has_enough).then(median), 0))
    common[is_tested] = found["common"]
    return common
