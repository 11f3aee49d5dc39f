"""Puts evidence into one student's state, and leaves every upward message current."""

import math
from typing import Any

from knowtree.compiled import Array, inner, kernel, routine
from knowtree.network.kernels.fading import extend, reweigh
from knowtree.network.kernels.items import add_answer, mixed
from knowtree.network.kernels.layout import BELOW, CLOSED, LIKELIHOOD, OPEN, ROWS, Network, State
from knowtree.network.kernels.messages import exponentiate, send_up
from knowtree.network.kernels.places import entry_of, row_of
from knowtree.network.kernels.repeats import admit, forget


@routine
def observe(network: Network, state: State, answer: Any) -> None:
    """Add an answer that is no earlier than any other in its competency: O(depth).

    Where answers fade, a repeat also undoes the fading that the item's earlier answer caused, and
    so costs a pass over the competency's counted answers.
    """
    if math.isnan(answer.score):
        return
    e = entry_of(network, state, answer.item)
    entry = state.entries[e]
    first = not (entry.answered or entry.hinted)
    if network.fade[0] == network.fade[1] == 0 and not entry.hinted:
        if entry.answered:
            add_answer(network, state, entry, OPEN, -1.0, -1.0)
        admit(state, e, answer)
        add_answer(network, state, entry, OPEN, 1.0, 1.0)
    elif admit(state, e, answer) and not (first and extend(network, state, e)):
        reweigh(network, state, entry.row)
    _propagate(network, state, entry.row)


@kernel
def observe_all(network: Network, state: State, answers: Array) -> None:
    for a in range(len(answers)):
        observe(network, state, answers[a])


@kernel
def correct(network: Network, state: State, competency: int, answers: Array) -> None:
    """Replace all of a competency's answers with these, which are in time order."""
    r = row_of(network, state, competency)
    forget(state, r)
    admit_all(network, state, answers)
    reweigh(network, state, r)
    _propagate(network, state, r)


@kernel
def replace_hints(network: Network, state: State, hints: Array) -> None:
    for h in range(len(hints)):
        r = _set_hint(network, state, hints[h])
        if hints[h].node >= len(network.transition):
            reweigh(network, state, r)
        _propagate(network, state, r)


@kernel
def load(network: Network, state: State, answers: Array, hints: Array) -> None:
    """Fill an empty state from a whole history, passing each message once."""
    row_of(network, state, 0)
    admit_all(network, state, answers)
    for h in range(len(hints)):
        _set_hint(network, state, hints[h])
    for r in range(state.used[ROWS] - 1, -1, -1):
        if state.rows[r].last >= 0 or state.rows[r].hinted >= 0:
            reweigh(network, state, r)
        _refresh(network, state, r)


@routine
def admit_all(network: Network, state: State, answers: Array) -> None:
    for a in range(len(answers)):
        if not math.isnan(answers[a].score):
            admit(state, entry_of(network, state, answers[a].item), answers[a])


@routine
def _set_hint(network: Network, state: State, hint: Any) -> int:
    """Return the row that holds the hint."""
    if hint.node < len(network.transition):
        r = row_of(network, state, hint.node)
        state.rows[r].log_ratio, state.rows[r].labelled = hint.log_ratio, hint.labelled
        return r
    e = entry_of(network, state, hint.node)
    entry = state.entries[e]
    entry.log_ratio, entry.labelled, r = hint.log_ratio, hint.labelled, int(entry.row)
    if not entry.hinted:
        entry.hinted, entry.next_hinted = True, state.rows[r].hinted
        state.rows[r].hinted = e
    return r


@inner
def _propagate(network: Network, state: State, r: int) -> None:
    while r >= 0:
        _refresh(network, state, r)
        r = state.rows[r].parent


@inner
def _refresh(network: Network, state: State, r: int) -> None:
    row, vectors = state.rows[r], state.vectors
    for k in range(vectors.shape[2]):
        vectors[r, LIKELIHOOD, k] = vectors[r, BELOW, k]
        if row.last >= 0:
            closed = vectors[r, CLOSED, k] + vectors[r, CLOSED + 1, k]
            vectors[r, LIKELIHOOD, k] += closed + vectors[r, OPEN, k] + vectors[r, OPEN + 1, k]
    exponentiate(vectors, r)
    if row.log_ratio != 0:
        ratio = math.exp(row.log_ratio)
        for k in range(vectors.shape[2]):
            vectors[r, LIKELIHOOD, k] *= mixed(network.mastery[row.node, k], ratio)
    send_up(network.transition, row.node, vectors, r, row.parent)
