"""Adds new answers to many students' own states, and reads what each student then knows."""

from typing import NamedTuple

from knowtree.network.kernels.addresses import copy_state, state_at
from knowtree.network.kernels.following import observe
from knowtree.network.kernels.layout import Network, State
from knowtree.network.kernels.queries import read_reached
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import boolean, kernel


class News(NamedTuple):
    """For each of S students with a state, the answers that it lacks."""

    addresses: Array  # [S, KEPT_ARRAYS, 2]
    first: Array  # [S + 1]
    answers: Array
    held_back: Array  # [S], how many of the last answers are to be added only to a copy


@kernel
def advance_each(
    network: Network,
    scratch: State,
    news: News,
    start: int,
    first: Array,
    node: Array,
    mastery: Array,
    support: Array,
) -> int:
    """From student `start` on, add the news, and write the reached nodes from `first[student]`.

    It stops at a student whose state an answer seals, and returns that student's number, or else
    S. A copy is made in the `scratch`.
    """
    for s in range(start, len(news.addresses)):
        state, end = state_at(news.addresses[s], scratch), news.first[s + 1]
        for a in range(news.first[s], end):
            if a == end - news.held_back[s]:
                copy_state(scratch, state)
                state = scratch
            observe(network, state, news.answers[a], boolean(True))
            if state.student[0].is_sealed:
                return s
        at = first[s]
        first[s + 1] = at + read_reached(network, state, node[at:], mastery[at:], support[at:])
    return len(news.addresses)
