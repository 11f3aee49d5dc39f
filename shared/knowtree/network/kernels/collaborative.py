"""Indirect evidence from similar students, on competencies that have no evidence of their own.

With k a competency's level and V [F] its factors, over the competencies that have evidence:

    pull   = E[k | all evidence] - E[k | the evidence outside it]
    weight = Var[k | the evidence outside it] - Var[k | all evidence]
    traits = sum(pull V) / (1 + sum(weight V^2))

An untested competency's level then has the likelihood exp(k V . traits). A pull is only what the
tree did not expect, and the likelihood is not passed up the tree, so no answer counts twice.
"""

import math

from knowtree.network.kernels.layout import (
    APPLIED,
    LIKELIHOOD,
    OUTSIDE,
    POSTERIOR,
    ROWS,
    Network,
    State,
)
from knowtree.network.kernels.places import lookup
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, routine

_TRAITS, _PRECISION, _OUTSIDE = range(3)
WIDEST_TILT = 12.0
"""The most that the log likelihood may rise or fall from the lowest level to the highest."""


@routine
def contrast(network: Network, state: State, r: int, outside: Array) -> tuple[float, float]:
    """The pull and weight of row r, whose posterior is set. Its outside distribution is written."""
    node, vectors = state.rows[r].node, state.vectors
    total = first = second = own_total = own_first = own_second = 0.0
    for j in range(vectors.shape[2]):
        share = 0.0
        for i in range(vectors.shape[2]):
            share += vectors[r, OUTSIDE, i] * network.transition[node, i, j]
        outside[j], own = share, share * vectors[r, LIKELIHOOD, j]
        total, first, second = total + share, first + share * j, second + share * j * j
        own_total, own_first, own_second = (
            own_total + own,
            own_first + own * j,
            own_second + own * j * j,
        )
    before, after = first / total, own_first / own_total
    narrowing = (second / total - before**2) - (own_second / own_total - after**2)
    return after - before, max(narrowing, 0.0)


@routine
def is_open(network: Network, state: State, r: int) -> bool:
    """Whether row r takes the estimate. A query or a void can leave a row with no evidence."""
    row = state.rows[r]
    if not len(network.factors) or network.factors[row.node, 0] != APPLIED:
        return False
    e = row.hinted
    while e >= 0 and state.entries[e].log_ratio == 0 and not state.entries[e].labelled:
        e = state.entries[e].next_hinted
    return bool(e < 0 and row.last < 0 and row.log_ratio == 0 and not row.labelled)


@inner
def takes_estimate(network: Network, state: State, node: int) -> bool:
    """As `is_open`, for a competency that may have no row, in a network with factors."""
    r = lookup(state, node)
    return bool(network.factors[node, 0] == APPLIED and (r < 0 or is_open(network, state, r)))


@routine
def fold_in(network: Network, state: State) -> None:
    """With every row's posterior set, work out the student's traits, and tilt the open rows."""
    factors, room = network.factors, state.traits
    for f in range(1, factors.shape[1]):
        room[_TRAITS, f], room[_PRECISION, f] = 0.0, 1.0
    for r in range(state.used[ROWS]):
        node = state.rows[r].node
        if factors[node, 0]:
            pull, weight = contrast(network, state, r, room[_OUTSIDE])
            for f in range(1, factors.shape[1]):
                room[_TRAITS, f] += pull * factors[node, f]
                room[_PRECISION, f] += weight * factors[node, f] ** 2
    for r in range(state.used[ROWS]):
        if is_open(network, state, r):
            tilt(network, state, state.rows[r].node, state.vectors[r, POSTERIOR])


@inner
def tilt(network: Network, state: State, node: int, posterior: Array) -> None:
    slope, total, most = 0.0, 0.0, WIDEST_TILT / (len(posterior) - 1)
    for f in range(1, network.factors.shape[1]):
        slope += network.factors[node, f] * state.traits[_TRAITS, f] / state.traits[_PRECISION, f]
    step, ratio = math.exp(min(max(slope, -most), most)), 1.0
    for k in range(len(posterior)):
        posterior[k] *= ratio
        total, ratio = total + posterior[k], ratio * step
    for k in range(len(posterior)):
        posterior[k] /= total
