"""The log posterior at a point, with the gradient and information that the M-step needs."""

import numpy as np

from knowtree.calibration.ascent import Point
from knowtree.calibration.kernels.observations import derivatives
from knowtree.calibration.prior import Block
from knowtree.calibration.sample import Training
from knowtree.calibration.unknowns import Unknowns, bounded_slope
from knowtree.network import curves
from knowtree.network.parameters import MOST_CORRELATION, MOST_GUESS, MOST_SLIP
from knowtree.numerics.arrays import Array


def evaluate(unknowns: Unknowns, training: Training, x: Array) -> Point:
    """Arrays with a leading axis of two hold a gradient and then an information."""
    network = unknowns.network(x)
    log_likelihood, sums = training.expect(network)
    curve, element = np.zeros((2, *network.mastery.shape)), np.zeros((2, *network.element.shape))
    derivatives(network, training.kinds, sums.counts, sums.able, curve, element)
    branches, z = len(network.transition), curves.grid(unknowns.levels)
    found = np.zeros((2, len(x)))
    tags = unknowns.tree.tags
    np.add.at(curve[0], branches + tags.item, sums.by_part)
    # logit g = logit can - log share, and an item's shares are the softmax of its unknowns.
    by_tag = sums.by_part.sum(axis=1)
    by_share = network.tags["share"] * np.bincount(tags.item, by_tag)[tags.item] - by_tag
    found[:, unknowns.share.at] = by_share, sums.share_information

    def chain(block: Block, outer: Array, inner: Array) -> None:
        found[0, block.at], found[1, block.at] = outer[0] * inner, outer[1] * inner**2

    def chain_bounded(block: Block, outer: Array, most: float, sign: int = 1) -> None:
        chain(block, outer, sign * bounded_slope(x[block.at], most))

    outer = curves.outer(unknowns.levels)
    if outer.any():
        inner = curves.outer_derivatives(network.mastery[branches:])
        curve[:, branches:, outer] *= np.array([inner, inner**2])
    by_slope = np.einsum("dnk,dk->dn", curve[:, branches:], np.array([z, z**2]))
    chain(unknowns.slope, by_slope, curves.sigmoid(x[unknowns.slope.at]))
    found[:, unknowns.intercept.at] = np.einsum("dnk->dn", curve[:, branches:])
    chain_bounded(unknowns.guess, element[:, :, 0], MOST_GUESS)
    chain_bounded(unknowns.slip, element[:, :, 1], MOST_SLIP, -1)
    by_correlation, found[:, unknowns.shift.at] = _transition_terms(
        unknowns, x, network.transition, sums.pairs
    )
    by_correlation[:, 0] = 0
    chain_bounded(unknowns.correlation, by_correlation, MOST_CORRELATION)
    unknowns.judgement.add_terms(x, curve[:, :branches], found)

    value, pull = unknowns.prior.log_density(x)
    gathered = unknowns.prior.gathered(found[1])
    return Point(x, log_likelihood + value, found[0] + pull, gathered)


def _transition_terms(unknowns: Unknowns, x: Array, transition: Array, pairs: Array) -> list[Array]:
    """[2, B] for the correlations, then for the shifts."""
    levels, correlation = unknowns.levels, unknowns.correlations(x)
    rho = correlation[:, None, None]
    deviation = curves.deviations(correlation, x[unknowns.shift.at], levels)
    scaled = curves.cost_slopes(correlation, deviation, unknowns.start.tail)
    scaled[unknowns.tree.joined] = 0
    fitted = pairs.sum(axis=2, keepdims=True) * transition
    terms = []
    for score in (scaled * (curves.grid(levels)[:, None] - scaled * rho), scaled):
        centred = score - (score * transition).sum(axis=2, keepdims=True)
        terms.append(np.array([pairs * centred, fitted * centred**2]).sum(axis=(2, 3)))
    return terms
