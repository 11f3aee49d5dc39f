"""Where a try stands in a student's work, which moves its chance without being knowledge.

    logit P(right) = logit P(right | posterior) + weights . terms

The terms are: 1; whether this is the first answer in the competency; by how much each of the last
three answers there beat its present chance; and the item's own counted score, and 1 minus that.
Mastery never depends on them.
"""

from knowtree.compiled import inner
from knowtree.network.kernels.layout import POSTERIOR, Network, State

_FIRST, _RECENT, _REPEAT = 1, 2, 5


@inner
def set_terms(network: Network, state: State, r: int, own: int) -> None:
    """Fill `state.terms` for the competency in row r, whose posterior is set, and entry `own`."""
    terms, entries, e = state.terms, state.entries, state.rows[r].last
    for term in range(len(terms)):
        terms[term] = term == 0
    terms[_FIRST] = e < 0
    for term in range(_RECENT, _REPEAT):
        # Of answers given at one instant, none is the last.
        if e < 0 or (
            entries[e].previous >= 0 and entries[entries[e].previous].time == entries[e].time
        ):
            break
        can = 0.0
        for k in range(state.vectors.shape[2]):
            can += state.vectors[r, POSTERIOR, k] * network.mastery[entries[e].item, k]
        terms[term] = entries[e].score - wholly_right(network, entries[e].item, can)
        e = entries[e].previous
    if own >= 0 and entries[own].answered:
        terms[_REPEAT], terms[_REPEAT + 1] = entries[own].score, 1 - entries[own].score


@inner
def wholly_right(network: Network, item: int, can: float) -> float:
    index = item - len(network.transition)
    right: float = (1 - can) * network.whole[index, 0] + can * network.whole[index, 1]
    return right
