"""Totals over the competencies beneath each branch, and the scores that follow from them."""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from knowtree.network.kernels.layout import MEAN, SENT_MEAN, SENT_VARIANCE, VARIANCE, Network
from knowtree.numerics.arrays import Array

COVERAGE = 0.8
_REACH = NormalDist().inv_cdf((1 + COVERAGE) / 2)


class Score(NamedTuple):
    """From 0 to 1, with its 80% interval. It is NaN for an item, and for a branch with none."""

    score: Array
    low: Array
    high: Array


class Totals:
    """A weighted total of one value for each competency, which rises with its level."""

    def __init__(self, network: Network, weighted: Array, weights: Array) -> None:
        """`weighted` [B, K] is each competency's value times its weight in `weights` [B]."""
        self._network = network
        self.table = _with_no_evidence(network, weighted)
        """[B, 4, K], as `kernels.totals` takes it."""
        sums = np.column_stack([weights, weights**2, weighted[:, 0], weighted[:, -1]])
        for n in range(len(sums) - 1, 0, -1):
            sums[network.parent[n]] += sums[n]
        self.weight, squares, self._least, self._most = np.where(sums[:, :1] > 0, sums, np.nan).T
        self.grain = np.sqrt(squares / 12)
        """The total's standard deviation, counted in steps between levels, that comes of not
        knowing where within its level each competency is. No error is given as less."""

    @cached_property
    def usual(self) -> tuple[Array, Array]:
        """[B]: each total's mean and standard deviation over the model's whole population."""
        shares = level_shares(self._network)
        mean = (shares * self.table[:, MEAN]).sum(axis=1)
        squares = self.table[:, VARIANCE] + (self.table[:, MEAN] - mean[:, None]) ** 2
        return mean, np.sqrt((shares * squares).sum(axis=1))

    def of_nodes(self, mean: Array, variance: Array, nodes: Sequence[int] | Array) -> Score:
        """Each total over its weight, from moments whose last axis is these nodes.

        The interval is that of sin^2(angle), stretched over the total's range, for the normal angle
        that gives the same mean and variance. So it leans away from the floor and the ceiling.
        """
        numbers = np.asarray(nodes, np.intp)
        is_branch = numbers < len(self.weight)
        branches = numbers * is_branch
        least, weight = self._least[branches], np.where(is_branch, self.weight[branches], np.nan)
        span = np.maximum(self._most[branches] - least, 1e-12)
        cosine = np.clip(1 - 2 * (mean - least) / span, -1, 1)
        room = np.maximum((1 - cosine**2) ** 2 - 8 * variance / span**2, 0)
        damping = np.clip(cosine**2 + np.sqrt(room), 1e-12, 1)  # exp(-4 spread^2)
        angle = np.arccos(np.clip(cosine / np.sqrt(damping), -1, 1)) / 2
        step = np.pi / 2 / (self.table.shape[2] - 1)
        spread = np.maximum(np.sqrt(-np.log(damping)) / 2, step * self.grain[branches] / weight)
        low, high = (
            least + span * np.sin(np.clip(angle + side * _REACH * spread, 0, np.pi / 2)) ** 2
            for side in (-1, 1)
        )
        return Score(mean / weight, np.minimum(low, mean) / weight, np.maximum(high, mean) / weight)


def level_shares(network: Network) -> Array:
    """[B, K]: how the model's whole population is spread over each branch's levels."""
    shares: Array = network.transition[:, 0].copy()
    for n in range(1, len(shares)):
        shares[n] = shares[network.parent[n]] @ network.transition[n]
    return shares


def _with_no_evidence(network: Network, weighted: Array) -> Array:
    table = np.zeros((len(weighted), 4, weighted.shape[1]))
    table[:, MEAN] = weighted
    for n in range(len(table) - 1, 0, -1):
        moments, transition = table[n], network.transition[n]
        moments[SENT_MEAN] = transition @ moments[MEAN]
        square = transition @ (moments[VARIANCE] + moments[MEAN] ** 2)
        moments[SENT_VARIANCE] = square - moments[SENT_MEAN] ** 2
        table[network.parent[n], :SENT_MEAN] += moments[SENT_MEAN:]
    return table
