"""How precise a test's scaled score is, and what each item would add to that."""

import numpy as np

from knowtree.network import inference
from knowtree.network.kernels import totals
from knowtree.network.kernels.layout import MEAN, RIGHT_SIDE, VARIANCE
from knowtree.network.model import Model, kept_with_model
from knowtree.network.scale import Scale, scale_of
from knowtree.numerics.arrays import Array
from knowtree.teaching.eligibility import Scope, Test


class Precision:
    """Of the score over the competencies that a test is about, in the units of the scale."""

    def __init__(self, model: Model, scope: Scope, test: Test) -> None:
        self._model, self._scope = model, scope
        scale, self._right = _scale_within(model, scope)
        network, table = scale.network, scale.totals.table
        state = inference.loaded(network, test.answers, inference.NO_HINTS, at=test.at)
        _, self._levels = inference.read(network, state)
        work, moments = inference.work_for(state, table), np.empty((2, len(table)))
        totals.read_totals(network, state, table, work, self._levels, moments)
        given = np.empty_like(self._levels)
        totals.spread_total(network, state, table, work, self._levels, given)
        unit = model.course.scoring.scale_sd
        _, error = scale.standardised(moments[MEAN, 0], moments[VARIANCE, 0], 0)
        self.standard_error = float(np.nan_to_num(unit * error))
        self._gaps = (
            self._levels * (given - moments[MEAN, 0]) * (unit / (scale.totals.usual[1][0] or 1))
        )

    def gains(self, items: Array) -> Array:
        """By how much each item's answer is expected to lower the score's variance."""
        gains, importance = np.empty(len(items)), self._model.shape.importance
        tables = (importance, self._right, self._levels, self._gaps)
        totals.rate_for_total(self._scope.tests, *tables, items, gains)
        return gains


@kept_with_model
def _scale_within(model: Model, scope: Scope) -> tuple[Scale, Array]:
    """With each item's chance of a right answer at each level of that scale."""
    scale = scale_of(model).within(scope.inside)
    return scale, np.exp(scale.network.log_outcome[:, RIGHT_SIDE])
