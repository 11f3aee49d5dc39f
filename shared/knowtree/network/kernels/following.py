"""Takes answers one at a time, and reads a prediction before each or a path after it."""

from typing import Any

from knowtree.network.kernels import sharing, updates
from knowtree.network.kernels.layout import Network, State
from knowtree.network.kernels.places import reset
from knowtree.network.kernels.queries import chance, read_path
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import int64, kernel, routine


@routine
def observe(network: Network, state: State, answer: Any, may_defer: bool) -> None:
    """Add an answer that is no earlier than any other, in a course of either kind."""
    if len(network.spans):
        sharing.observe(network, state, answer, may_defer)
    else:
        updates.observe(network, state, answer)


@kernel
def follow_each(
    network: Network,
    state: State,
    answers: Array,
    first: Array,
    strictly: bool,
    chances: Array,
    paths: Array,
) -> None:
    """Follow the students whose answers begin at `first`, and fill the output that has rows.

    `chances` gets each answer's prediction at its time, from those before it; if `strictly`, only
    from earlier ones. It is [answers, 1], or [answers, 1 + TERMS] to get each one's context too.
    `paths` gets the mastery from the answer's first competency up to the root.

    With neither, the answers are only added to the student who is in the state.
    """
    only_adds = len(chances) == 0 and len(paths) == 0
    for student in range(len(first) - 1):
        seen, end = first[student], first[student + 1]
        if not only_adds:
            reset(state, end - seen)
        for a in range(first[student], end + 1):
            is_asked = a < end and len(chances) > 0
            while seen < a and not (
                is_asked and strictly and answers[seen].time == answers[a].time
            ):
                observe(network, state, answers[seen], only_adds)
                if len(paths):
                    read_path(network, state, network.parent[answers[seen].item], paths[seen])
                seen += 1
            if is_asked:
                updates.move_to(network, state, answers[a].time)
                chances[a, 0] = chance(network, state, int64(answers[a].item))
                for term in range(1, chances.shape[1]):
                    chances[a, term] = state.terms[term - 1]
