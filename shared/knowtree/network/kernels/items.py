"""Folds an item into its competency.

With m[k] = P(can | level k), and l0, l1 the probability of the elements' marks given cannot, can:

    L[k] = (1 - m[k]) l0 + m[k] l1

A whole score s is a right answer with weight s and a wrong one with weight 1 - s.
"""

import math
from typing import Any

from knowtree.compiled import inner, routine
from knowtree.network.kernels.layout import WHOLE, Network, State


@routine
def pattern_likelihood(network: Network, index: int, pattern: int) -> tuple[float, float]:
    """l0 and l1 for the item that is `index`th among the items."""
    cannot = can = 1.0
    first = network.first_element[index]
    for e in range(first, network.first_element[index + 1]):
        right = pattern >> (e - first) & 1
        cannot *= network.element[e, 0] if right else 1 - network.element[e, 0]
        can *= network.element[e, 1] if right else 1 - network.element[e, 1]
    return cannot, can


@inner
def add_answer(
    network: Network, state: State, entry: Any, into: int, wrong: float, right: float
) -> None:
    """Add log L to the sums at `into`, with these weights on its falling and its rising part."""
    index, r = entry.item - len(network.transition), entry.row
    if entry.pattern == WHOLE:
        wrong, right = wrong * (1 - entry.score), right * entry.score
        for k in range(network.mastery.shape[1]):
            state.vectors[r, into, k] += wrong * network.log_outcome[index, 0, k]
            state.vectors[r, into + 1, k] += right * network.log_outcome[index, 1, k]
        return
    cannot, can = pattern_likelihood(network, index, entry.pattern)
    side, weight = (into + 1, right) if can > cannot else (into, wrong)
    for k in range(network.mastery.shape[1]):
        likelihood = mixed(network.mastery[entry.item, k], can / cannot)
        state.vectors[r, side, k] += weight * math.log(likelihood)


@routine
def answer_ratio(network: Network, entry: Any) -> float:
    """l1 / l0 of the entry's counted answer, or 1 with none."""
    if not entry.answered:
        return 1.0
    index = entry.item - len(network.transition)
    if entry.pattern != WHOLE:
        cannot, can = pattern_likelihood(network, index, entry.pattern)
        return can / cannot
    cannot, can = network.whole[index, 0], network.whole[index, 1]
    right, wrong = can / cannot, (1 - can) / (1 - cannot)
    if entry.score in (0.0, 1.0):
        return float(right if entry.score else wrong)
    return float(right**entry.score * wrong ** (1 - entry.score))


@inner
def mixed(mastery: float, ratio: float) -> float:
    """The likelihood of a level, from evidence with this ratio on its Boolean child."""
    return 1 - mastery + mastery * ratio


@inner
def updated(mastery: float, ratio: float) -> float:
    """P(mastered | level, evidence with this ratio)."""
    return mastery * ratio / mixed(mastery, ratio)
