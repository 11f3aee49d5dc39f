"""Passes messages through a student's rows: up after a change, and down to read them."""

import math

from knowtree.network.kernels.fading import add_log_likelihood
from knowtree.network.kernels.items import mixed
from knowtree.network.kernels.layout import BELOW, LIKELIHOOD, ROWS, Network, State
from knowtree.network.kernels.messages import exponentiate, send_down, send_up
from knowtree.numerics.compiled import inner, kernel
from knowtree.numerics.vectors import copy


@inner
def propagate(network: Network, state: State, r: int) -> None:
    """Pass on a change in row r, up to the root."""
    while r >= 0:
        refresh(network, state, r)
        r = state.rows[r].parent


@kernel
def refresh_all(network: Network, state: State, decayed: float) -> None:
    """Pass every message again, for when the first sitting has lost this log weight."""
    state.student[0].decayed_now = decayed
    for r in range(state.used[ROWS] - 1, -1, -1):
        refresh(network, state, r)


@inner
def refresh(network: Network, state: State, r: int) -> None:
    """Send row r's message again, from its sums and its children's messages."""
    row, vectors = state.rows[r], state.vectors
    copy(vectors[r, LIKELIHOOD], vectors[r, BELOW])
    if row.last >= 0:
        add_log_likelihood(network, state, r)
    exponentiate(vectors, r)
    if row.log_ratio != 0:
        ratio = math.exp(row.log_ratio)
        for k in range(vectors.shape[2]):
            vectors[r, LIKELIHOOD, k] *= mixed(network.mastery[row.node, k], ratio)
    send_up(network.upward, row.node, vectors, r, row.parent)


@inner
def send_down_to(network: Network, state: State, r: int) -> int:
    """Set the posteriors from the root to row r. Their rows are `state.path[:depth]`, upward."""
    depth = 0
    while r >= 0:
        state.path[depth] = r
        depth += 1
        r = state.rows[r].parent
    for step in range(depth - 1, -1, -1):
        row = state.rows[state.path[step]]
        send_down(network.transition, row.node, state.vectors, state.path[step], row.parent)
    return depth


@inner
def send_all_down(network: Network, state: State) -> None:
    for r in range(state.used[ROWS]):
        send_down(network.transition, state.rows[r].node, state.vectors, r, state.rows[r].parent)
