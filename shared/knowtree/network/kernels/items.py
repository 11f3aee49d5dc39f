"""Folds an item into its competency.

With m[k] = P(can | level k), and l0, l1 the probability of the elements' marks given cannot, can:

    L[k] = (1 - m[k]) l0 + m[k] l1

A whole score s is a right answer with weight s and a wrong one with weight 1 - s.
A try at a shared item has a message in place of L; see `sharing`.
"""

import math

from knowtree.network.kernels.layout import RIGHT_SIDE, WHOLE, WRONG_SIDE, Network, State
from knowtree.numerics.compiled import inner, routine
from knowtree.numerics.vectors import add_scaled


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
def add_try(network: Network, state: State, t: int, into: int, wrong: float, right: float) -> None:
    """Add log L to the sums at `into`, with these weights on its falling and its rising part."""
    tried = state.tries[t]
    entry = state.entries[tried.entry]
    index, r = entry.item - len(network.transition), entry.row
    if tried.pattern == WHOLE:
        wrong, right = wrong * (1 - tried.score), right * tried.score
    if entry.parts > 1 or tried.pattern == WHOLE:
        logs = state.messages[t] if entry.parts > 1 else network.log_outcome[index]
        add_scaled(state.vectors[r, into], logs[WRONG_SIDE], wrong)
        add_scaled(state.vectors[r, into + 1], logs[RIGHT_SIDE], right)
        return
    cannot, can = pattern_likelihood(network, index, tried.pattern)
    side, weight = (into + 1, right) if can > cannot else (into, wrong)
    for k in range(network.mastery.shape[1]):
        likelihood = mixed(network.mastery[entry.item, k], can / cannot)
        state.vectors[r, side, k] += weight * math.log(likelihood)


@inner
def is_template(network: Network, item: int) -> bool:
    return bool(network.template[item - len(network.transition)])


@inner
def answer_ratio(network: Network, state: State, e: int) -> float:
    """l1 / l0 of the entry's latest try.

    It is 1 with no try, and for a template, whose next question is not the one that was answered.
    """
    entry = state.entries[e]
    if entry.last < 0 or entry.muted or is_template(network, entry.item):
        return 1.0
    index, tried = entry.item - len(network.transition), state.tries[entry.last]
    if tried.pattern != WHOLE:
        cannot, can = pattern_likelihood(network, index, tried.pattern)
        return can / cannot
    cannot, can = network.whole[index, 0], network.whole[index, 1]
    right, wrong = can / cannot, (1 - can) / (1 - cannot)
    if tried.score in (0.0, 1.0):
        return float(right if tried.score else wrong)
    return float(right**tried.score * wrong ** (1 - tried.score))


@inner
def mixed(mastery: float, ratio: float) -> float:
    """The likelihood of a level, from evidence with this ratio on its Boolean child."""
    return 1 - mastery + mastery * ratio


@inner
def updated(mastery: float, ratio: float) -> float:
    """P(mastered | level, evidence with this ratio)."""
    return mastery * ratio / mixed(mastery, ratio)
