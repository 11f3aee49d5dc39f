"""Runs many students, one after another, through a single state."""

from knowtree.compiled import Array, inner, int64, kernel
from knowtree.network.kernels.layout import Histories, Network, State
from knowtree.network.kernels.places import reset
from knowtree.network.kernels.queries import chance, read_path, read_profile, read_reached
from knowtree.network.kernels.updates import load, move_to, observe


@inner
def _begin(state: State, histories: Histories, student: int) -> tuple[int, int]:
    first, end = histories.first_answer[student], histories.first_answer[student + 1]
    reset(state, end - first)
    return first, end


@inner
def load_student(network: Network, state: State, histories: Histories, s: int, more: int) -> None:
    """With room to read so many `more` nodes."""
    answers = histories.answers[histories.first_answer[s] : histories.first_answer[s + 1]]
    hints = histories.hints[histories.first_hint[s] : histories.first_hint[s + 1]]
    load(network, state, answers, hints, histories.at, more)


@kernel
def predict_each(
    network: Network, state: State, histories: Histories, strictly: bool, out: Array
) -> None:
    """Predict each answer, at its time, from those before it; if `strictly`, only earlier ones.

    `out` is [answers, 1], or [answers, 1 + TERMS] to get each prediction's context after it.
    """
    answers = histories.answers
    for student in range(len(histories.first_answer) - 1):
        seen, end = _begin(state, histories, student)
        for a in range(seen, end):
            while seen < a and not (strictly and answers[seen].time == answers[a].time):
                observe(network, state, answers[seen])
                seen += 1
            move_to(network, state, answers[a].time)
            out[a, 0] = chance(network, state, int64(answers[a].item))
            for term in range(1, out.shape[1]):
                out[a, term] = state.terms[term - 1]


@kernel
def trace_each(network: Network, state: State, histories: Histories, out: Array) -> None:
    """After each answer, write the mastery along its path, competency first, to a row of `out`."""
    answers = histories.answers
    for student in range(len(histories.first_answer) - 1):
        first, end = _begin(state, histories, student)
        for a in range(first, end):
            observe(network, state, answers[a])
            read_path(network, state, network.parent[answers[a].item], out[a])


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
) -> None:
    """Fill a row of the last three outputs for each student from the `first`."""
    for row in range(len(mastery)):
        load_student(network, state, histories, first + row, int64(0))
        read_profile(network, state, levels, mastery[row], answers[row], support[row])


@kernel
def reach_each(
    network: Network,
    state: State,
    histories: Histories,
    first: Array,
    node: Array,
    mastery: Array,
    support: Array,
) -> None:
    """Write the nodes that each student's evidence reaches, from `first[student]` on."""
    for s in range(len(first) - 1):
        load_student(network, state, histories, s, int64(0))
        at = first[s]
        first[s + 1] = at + read_reached(network, state, node[at:], mastery[at:], support[at:])
