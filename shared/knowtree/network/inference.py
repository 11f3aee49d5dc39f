"""Exact inference for many students at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knowtree import limits
from knowtree.compiled import Array
from knowtree.network.kernels import batches
from knowtree.network.kernels.layout import Histories, Network, State, new_state

_CELLS_A_CHUNK = 1_000_000


class Beliefs(NamedTuple):
    """Arrays over nodes, or over students and nodes."""

    mastery: Array
    answers: Array
    tested: Array

    @classmethod
    def empty(cls, *shape: int) -> "Beliefs":
        return cls(np.empty(shape), np.empty(shape, np.int32), np.empty(shape, np.bool_))


def state_for(network: Network, histories: Histories) -> State:
    """A state with room for any one of these students."""
    facts = int((np.diff(histories.first_answer) + np.diff(histories.first_hint)).max(initial=0))
    rows = min(len(network.transition), 1 + facts * limits.TREE_DEPTH)
    return new_state(network, rows, facts, int(histories.answers["attempt"].max(initial=0)))


def predict(network: Network, histories: Histories, *, strictly: bool = True) -> Array:
    """P(right) for each answer, from the student's earlier ones."""
    out = np.empty(len(histories.answers))
    batches.predict_each(network, state_for(network, histories), histories, strictly, out)
    return out


def trace(network: Network, histories: Histories, depth: int) -> Array:
    """The mastery along each answer's path once it is in: [answers, depth], competency first."""
    out = np.full((len(histories.answers), depth), np.nan)
    batches.trace_each(network, state_for(network, histories), histories, out)
    return out


def profiles(network: Network, histories: Histories) -> Iterator[tuple[int, Beliefs]]:
    """Yield (first student, beliefs) for a few students at a time, to bound memory."""
    state, levels = state_for(network, histories), np.empty(network.transition.shape[:2])
    students, nodes = len(histories.first_answer) - 1, len(network.parent)
    step = max(1, _CELLS_A_CHUNK // nodes)
    for first in range(0, max(students, 1), step):
        beliefs = Beliefs.empty(min(step, students - first), nodes)
        batches.profile_each(network, state, histories, first, levels, *beliefs)
        yield first, beliefs


def select(histories: Histories, chosen: Array) -> Histories:
    """The students for whom `chosen` is true."""
    parts = []
    for records, first in (histories[:2], histories[2:]):
        sizes = np.diff(first)
        parts += [records[np.repeat(chosen, sizes)], np.r_[0, np.cumsum(sizes[chosen])]]
    return Histories(*parts)
