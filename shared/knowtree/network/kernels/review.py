"""Reads what teachers look at: a few nodes of many students, and each answer's part in one."""

from knowtree.network.kernels import support
from knowtree.network.kernels.batches import load_student
from knowtree.network.kernels.fading import admit
from knowtree.network.kernels.layout import ENTRIES, POSTERIOR, ROWS, Histories, Network, State
from knowtree.network.kernels.passes import propagate
from knowtree.network.kernels.places import lookup, reset
from knowtree.network.kernels.queries import read_node
from knowtree.network.kernels.reweighing import reweigh, weigh_hints
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import boolean, int64, kernel, routine

ANSWERS, SCORE, SUPPORT, MASTERY = range(4)


@kernel
def view_each(
    network: Network,
    state: State,
    histories: Histories,
    start: int,
    end: int,
    nodes: Array,
    out: Array,
    levels: Array,
) -> None:
    """Write students start..end of `out` [4, students, nodes] and `levels` [students, nodes, K].

    Both start at zero.
    """
    for s in range(start, end):
        load_student(network, state, histories, s, len(nodes))
        support.tally(network, state)
        tallied = state.used[ROWS]
        for column in range(len(nodes)):
            out[MASTERY, s, column] = read_node(network, state, nodes[column])
            at = lookup(state, nodes[column])
            is_item = nodes[column] >= len(network.transition)
            if is_item and at >= 0:
                out[ANSWERS, s, column] = state.entries[at].tries
                out[SCORE, s, column] = state.entries[at].score
                out[SUPPORT, s, column] = support.support_of_entry(network, state, at)
            elif 0 <= at < tallied:
                out[ANSWERS, s, column] = state.tallies[at, support.ANSWERS]
                out[SCORE, s, column] = state.tallies[at, support.SCORE]
                out[SUPPORT, s, column] = support.support_of_row(network, state, at)
            for k in range(0 if is_item else levels.shape[2]):
                levels[s, column, k] = state.vectors[state.path[0], POSTERIOR, k]


@kernel
def count_each(
    network: Network, state: State, histories: Histories, latest: Array, counts: Array
) -> None:
    """Set `counts` for the latest try at each item. `latest` [entries] is scratch."""
    answers = histories.answers
    for s in range(len(histories.first_answer) - 1):
        first, end = histories.first_answer[s], histories.first_answer[s + 1]
        reset(state, end - first)
        for a in range(first, end):
            e = admit(network, state, answers[a])
            if e >= 0:
                latest[e] = a
        for e in range(state.used[ENTRIES]):
            if state.entries[e].part == 0:
                counts[latest[e]] = True


@kernel
def read_without(network: Network, state: State, node: int, items: Array, out: Array) -> None:
    """Write the node's mastery with no try at each row of `items`, which the student has met.

    The time between the student's sittings stays as it is, and so does the state. So do the
    messages of their other answers to shared items.
    """
    for row in range(len(items)):
        _mute(network, state, items[row], boolean(True))
        out[row] = read_node(network, state, node)
        _mute(network, state, items[row], boolean(False))


@routine
def _mute(network: Network, state: State, items: Array, muted: bool) -> None:
    for place in range(len(items)):
        first = lookup(state, items[place])
        for e in range(first, first + state.entries[first].parts):
            entry = state.entries[e]
            entry.muted, state.rows[entry.row].is_stale = muted, True
    for place in range(len(items)):
        first = lookup(state, items[place])
        for e in range(first, first + state.entries[first].parts):
            r = int64(state.entries[e].row)
            if state.rows[r].is_stale:
                reweigh(network, state, r)
                weigh_hints(network, state, r)
                propagate(network, state, r)
