"""Mastery curves learned from a teacher's labels.

    margin[k]  = blend (expected[k] - pass mark) + (1 - blend) standing[k] + leniency
    logit m[k] = sharpness margin[k] / softness

A teacher may judge by the score on the node's items or by the student's level whatever the items,
and `blend` weighs the two. Sharpness and blend belong to the teacher; each node has its own
leniency, drawn around the teacher's. With few labels the curves stay near the pass mark's.
"""

import math

import numpy as np

from knowtree.calibration.prior import Prior
from knowtree.network import curves
from knowtree.network.kernels.layout import Network
from knowtree.network.scores import expected_scores
from knowtree.numerics.arrays import Array

_SCORE_PER_LEVEL = 0.2
# A curve that steps between two levels fits a small class's labels, and no other class's.
_SHARPEST = 1.5


class Judgement:
    def __init__(
        self, prior: Prior, kind: Array, lowest: Array, pass_mark: float, levels: int
    ) -> None:
        """Each branch takes the curve of its `lowest`, which differs only above an only child."""
        self._lowest = lowest
        self.sharpness = prior.free(math.log(1 / (_SHARPEST - 1)), 1.5)
        self.blend = prior.free(3.0, 2.5)
        by_kind = prior.around(prior.free(0.0, 0.15), np.zeros(2, int), 0.05)
        self.leniency = prior.around(by_kind, kind, 0.05, adapts=True)
        self.active = False
        self._pass_mark = pass_mark
        self._standing = _SCORE_PER_LEVEL * curves.grid(levels)
        self._margin = np.zeros((len(kind), levels))
        self._softness = np.ones((len(kind), 1))

    def anchor(self, network: Network, counted: Array) -> None:
        """Take the `counted` items' expected scores from a fit to answers alone, and hold them."""
        expected, spread, _ = expected_scores(network, counted)
        self._margin = expected[self._lowest] - self._pass_mark
        self._softness = curves.softness(spread)[self._lowest]
        self.active = True

    def curves(self, x: Array) -> Array:
        return curves.mastery(self._parts(x)[0])

    def add_terms(self, x: Array, by_logit: Array, found: Array) -> None:
        """Turn gradient and information by logit [2, B, K] into the same by x [2, len(x)]."""
        logit, scale, blend = self._parts(x)
        by_blend = scale * blend * (1 - blend) * (self._margin - self._standing)
        for block, inner in (
            (self.sharpness, logit * curves.sigmoid(-x[self.sharpness.at])),
            (self.blend, by_blend),
            (self.leniency, scale),
        ):
            terms = (by_logit * np.array([inner, inner**2])).sum(axis=2)
            if block is self.leniency:
                np.add.at(found[:, block.at].T, self._lowest, terms.T)
            else:
                found[:, block.at] = terms.sum(axis=1, keepdims=True)

    def _parts(self, x: Array) -> tuple[Array, Array, Array]:
        scale, blend = (
            _SHARPEST * curves.sigmoid(x[self.sharpness.at]) / self._softness,
            curves.sigmoid(x[self.blend.at]),
        )
        leniency = x[self.leniency.at][self._lowest, None]
        margin = blend * self._margin + (1 - blend) * self._standing + leniency
        return scale * margin, scale, blend
