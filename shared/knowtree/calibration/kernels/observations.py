"""The likelihood of each kind of observation, and its derivatives.

A kind is (node, outcome, label). With m[k] the node's mastery curve, and l0, l1 the probability of
the outcome and the label given "not mastered" and "mastered":  L[k] = (1 - m[k]) l0 + m[k] l1.
"""

from typing import NamedTuple

from knowtree.calibration.kernels.expectation import RIGHT, UNANSWERED, WRONG
from knowtree.network.kernels.items import pattern_likelihood
from knowtree.network.kernels.layout import Network
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel


class Kinds(NamedTuple):
    node: Array
    outcome: Array
    shared_item: Array  # the node if it is a shared item, or else -1
    label: Array  # [kinds, 2], P(the label | not mastered), P(the label | mastered); 1 with none


@inner
def _given(network: Network, kinds: Kinds, kind: int) -> tuple[float, float]:
    index, outcome = kinds.node[kind] - len(network.transition), kinds.outcome[kind]
    if outcome == UNANSWERED:
        low, high = 1.0, 1.0
    elif outcome == WRONG:
        low, high = 1 - network.whole[index, 0], 1 - network.whole[index, 1]
    elif outcome == RIGHT:
        low, high = network.whole[index, 0], network.whole[index, 1]
    else:
        low, high = pattern_likelihood(network, index, outcome)
    return low * kinds.label[kind, 0], high * kinds.label[kind, 1]


@kernel
def likelihoods(network: Network, kinds: Kinds, by_level: Array, given: Array) -> None:
    """Write L to `by_level` [kinds, K], but 1 for a shared item, and l0 and l1 to `given`."""
    for kind in range(len(given)):
        low, high = _given(network, kinds, kind)
        given[kind, 0], given[kind, 1] = low, high
        if kinds.shared_item[kind] >= 0:
            low = high = 1.0
        for k in range(by_level.shape[1]):
            by_level[kind, k] = low + network.mastery[kinds.node[kind], k] * (high - low)


@kernel
def derivatives(
    network: Network, kinds: Kinds, counts: Array, able: Array, curve: Array, element: Array
) -> None:
    """Add the gradient ([0]) and the information ([1]) of sum(counts * log L).

    curve [2, N, K] is with respect to logit m; element [2, E, 2], to `network.element`.
    For a shared item, `able` [kinds] is the expected count of "can", and the curve's gradient is
    left to the caller.
    """
    for kind in range(len(counts)):
        node, outcome = kinds.node[kind], kinds.outcome[kind]
        index = node - len(network.transition)
        low, high = _given(network, kinds, kind)
        floor, ceiling = 0.02, 0.98
        if outcome in (WRONG, RIGHT):
            floor, ceiling = network.whole[index, 0], network.whole[index, 1]
        cannot = can = 0.0
        is_shared = kinds.shared_item[kind] >= 0
        for k in range(counts.shape[1]):
            count, m = counts[kind, k], network.mastery[node, k]
            mastered = count * m * high / (low + m * (high - low))
            can, cannot = can + mastered, cannot + count - mastered
            right, rise = floor + m * (ceiling - floor), m * (1 - m) * (ceiling - floor)
            curve[0, node, k] += 0.0 if is_shared else mastered - count * m
            curve[1, node, k] += count * rise * rise / (right * (1 - right))
        if is_shared:
            can, cannot = able[kind], max(can + cannot - able[kind], 0.0)
        if outcome == UNANSWERED:
            continue
        first = network.first_element[index]
        for e in range(first, network.first_element[index + 1]):
            for side in range(2):
                count, p = can if side else cannot, network.element[e, side]
                if outcome == WRONG:
                    slope = -network.whole[index, side] / (p * (1 - network.whole[index, side]))
                else:
                    slope = 1 / p if outcome == RIGHT or outcome >> (e - first) & 1 else 1 / (p - 1)
                element[0, e, side] += count * slope
                element[1, e, side] += count / (p * (1 - p))
