"""The exact mean and variance of a total over the competencies beneath a branch.

Each competency c adds t_c[k] to the total, where k is its level. Given a branch's level, its
children are independent. So with Q[i, j] = P(a child's level is j | its parent's is i, evidence):

    sent mean[i]     = sum_j Q[i, j] mean[j]
    sent variance[i] = sum_j Q[i, j] (variance[j] + mean[j]^2) - sent mean[i]^2

and a topic's mean and variance are the sums of what its children send. `totals` [B, 4, K] has all
four for a student with no evidence, so only a student's own rows need work. `work` is the same for
each row.
"""

from knowtree.network.kernels.layout import (
    LIKELIHOOD,
    MEAN,
    MESSAGE,
    ROWS,
    SENT_MEAN,
    SENT_VARIANCE,
    VARIANCE,
    Network,
    State,
)
from knowtree.network.kernels.places import lookup
from knowtree.network.kernels.pooling import Tests
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import kernel, routine
from knowtree.numerics.levels import Levels, over_levels, summed
from knowtree.numerics.vectors import add_scaled, copy, dot, mixture


@routine
def pass_totals(network: Network, state: State, totals: Array, work: Array) -> None:
    """Fill `work` for a state whose upward messages are current."""
    rows = state.used[ROWS]
    for r in range(rows):
        copy(work[r, MEAN], totals[state.rows[r].node, MEAN])
        copy(work[r, VARIANCE], totals[state.rows[r].node, VARIANCE])
    # A root's sent moments are never read, so the root's row lends them as scratch.
    scratch = work[0, SENT_MEAN:]
    for r in range(rows - 1, 0, -1):
        node, parent = state.rows[r].node, state.rows[r].parent
        _send(work[r], state.vectors[r], network.upward[node], scratch)
        for held, sent in ((MEAN, SENT_MEAN), (VARIANCE, SENT_VARIANCE)):
            add_scaled(work[parent, held], work[r, sent], 1.0)
            add_scaled(work[parent, held], totals[node, sent], -1.0)


@over_levels
def _send(levels: Levels, moments: Array, vectors: Array, upward: Array, scratch: Array) -> None:
    for j in levels:
        mean = moments[MEAN, j]
        scratch[0, j] = vectors[LIKELIHOOD, j] * mean
        scratch[1, j] = vectors[LIKELIHOOD, j] * (moments[VARIANCE, j] + mean * mean)
    for i in levels:
        mean = mixture(levels, scratch[0], upward, i) / vectors[MESSAGE, i]
        square = mixture(levels, scratch[1], upward, i) / vectors[MESSAGE, i]
        moments[SENT_MEAN, i] = mean
        moments[SENT_VARIANCE, i] = square - mean * mean


@over_levels
def moments_of(levels: Levels, posterior: Array, moments: Array) -> tuple[float, float]:
    """A total's mean and variance, from those at each level of its branch."""
    mean = dot(posterior, moments[MEAN])
    variance = 0.0
    for k in levels:
        gap = moments[MEAN, k] - mean
        variance += summed(posterior[k] * (moments[VARIANCE, k] + gap * gap))
    return mean, max(variance, 0.0)


@kernel
def read_totals(
    network: Network, state: State, totals: Array, work: Array, levels: Array, out: Array
) -> None:
    """Write each branch's mean and variance to `out` [2, B]. `levels` has their posteriors."""
    pass_totals(network, state, totals, work)
    for node in range(len(levels)):
        r = lookup(state, node)
        moments = work[r] if r >= 0 else totals[node]
        out[MEAN, node], out[VARIANCE, node] = moments_of(levels[node], moments)


@kernel
def spread_total(
    network: Network, state: State, totals: Array, work: Array, levels: Array, given: Array
) -> None:
    """Write to `given` [B, K] the whole course's expected total at each level of each branch.

    `work` must be as `read_totals` has left it.
    """
    copy(given[0], work[0, MEAN])
    scratch = work[0, SENT_MEAN:]
    for node in range(1, len(levels)):
        r, parent = lookup(state, node), network.parent[node]
        moments = work[r] if r >= 0 else totals[node]
        for i in range(levels.shape[1]):
            outside = levels[parent, i] / (state.vectors[r, MESSAGE, i] if r >= 0 else 1.0)
            scratch[0, i] = outside
            scratch[1, i] = outside * (given[parent, i] - moments[SENT_MEAN, i])
        _add_outside(given[node], moments[MEAN], network.transition[node], scratch)


@over_levels
def _add_outside(
    levels: Levels, given: Array, beneath: Array, transition: Array, scratch: Array
) -> None:
    for j in levels:
        weight = mixture(levels, scratch[0], transition, j)
        given[j] = beneath[j] + mixture(levels, scratch[1], transition, j) / weight


@kernel
def rate_for_total(
    tests: Tests,
    importance: Array,
    right: Array,
    levels: Array,
    gaps: Array,
    indices: Array,
    out: Array,
) -> None:
    """Write Cov(X, total)^2 / Var(X) for each of these items: what its answer X is expected to
    take from the total's variance.

    `right` [items, K] is P(X right | level). `gaps` [B, K] is each branch's posterior, times how
    far the expected total at that level is from its mean. A shared item counts in each competency
    by that one's `importance`.
    """
    for place in range(len(indices)):
        item = indices[place]
        chance = covariance = 0.0
        for tag in range(tests.first[item], tests.first[item + 1]):
            chance += importance[tag] * dot(levels[tests.competency[tag]], right[item])
            covariance += importance[tag] * dot(gaps[tests.competency[tag]], right[item])
        out[place] = covariance * covariance / (chance * (1 - chance))
