"""Runs many students, one after another, through a single state."""

from knowtree.network.kernels.layout import Histories, Network, State
from knowtree.network.kernels.queries import read_profile, read_reached
from knowtree.network.kernels.totals import read_totals
from knowtree.network.kernels.updates import load
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, kernel


@inner
def load_student(network: Network, state: State, histories: Histories, s: int, more: int) -> None:
    """With room to read so many `more` nodes.

    In a course with shared items it does nothing. The caller loads each student and has the kernel
    read just that one, so that `sharing`, which is slow to compile, is part of few kernels.
    """
    if len(network.spans) == 0:
        answers = histories.answers[histories.first_answer[s] : histories.first_answer[s + 1]]
        hints = histories.hints[histories.first_hint[s] : histories.first_hint[s + 1]]
        load(network, state, answers, hints, histories.at, more)


@kernel
def profile_each(
    network: Network,
    state: State,
    histories: Histories,
    first: int,
    levels: Array,
    mastery: Array,
    answers: Array,
    support: Array,
    totals: Array,
    work: Array,
    moments: Array,
) -> None:
    """Fill a row of each output for each student from the `first`.

    `moments` [students, 2, B] is as `read_totals` writes it.
    """
    for row in range(len(mastery)):
        load_student(network, state, histories, first + row, int64(0))
        read_profile(network, state, levels, mastery[row], answers[row], support[row])
        read_totals(network, state, totals, work, levels, moments[row])


@kernel
def reach_each(
    network: Network,
    state: State,
    histories: Histories,
    start: int,
    end: int,
    first: Array,
    node: Array,
    mastery: Array,
    support: Array,
) -> None:
    """For students start..end, write the nodes that evidence reaches, from `first[student]` on."""
    for s in range(start, end):
        load_student(network, state, histories, s, int64(0))
        at = first[s]
        first[s + 1] = at + read_reached(network, state, node[at:], mastery[at:], support[at:])
