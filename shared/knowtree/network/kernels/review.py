"""Reads what teachers look at: a few nodes of many students, and each answer's part in one."""

import math

from knowtree.compiled import Array, kernel
from knowtree.network.kernels.batches import load_student
from knowtree.network.kernels.layout import ENTRIES, ROWS, Histories, Network, State
from knowtree.network.kernels.places import entry_of, lookup, reset
from knowtree.network.kernels.queries import read_node
from knowtree.network.kernels.repeats import admit
from knowtree.network.kernels.updates import correct

ANSWERS, SCORE, TESTED, MASTERY = range(4)


@kernel
def view_each(
    network: Network, state: State, histories: Histories, nodes: Array, sums: Array, out: Array
) -> None:
    """Write `out` [4, students, nodes]. `sums` [rows, 3] is scratch."""
    for s in range(out.shape[1]):
        load_student(network, state, histories, s, len(nodes))
        rows = state.used[ROWS]
        for r in range(rows):
            sums[r, ANSWERS], sums[r, SCORE], sums[r, TESTED] = 0, 0, state.rows[r].labelled
        for e in range(state.used[ENTRIES]):
            entry = state.entries[e]
            sums[entry.row, TESTED] += entry.answered or entry.labelled
            if entry.answered:
                sums[entry.row, ANSWERS] += 1
                sums[entry.row, SCORE] += entry.score
        for r in range(rows - 1, 0, -1):
            for part in range(MASTERY):
                sums[state.rows[r].parent, part] += sums[r, part]
        for column in range(len(nodes)):
            at = lookup(state, nodes[column])
            is_item = nodes[column] >= len(network.transition)
            for part in range(MASTERY):
                out[part, s, column] = sums[at, part] if 0 <= at < rows and not is_item else 0
            if is_item and at >= 0:
                entry = state.entries[at]
                out[ANSWERS, s, column] = entry.answered
                out[SCORE, s, column] = entry.score if entry.answered else 0
                out[TESTED, s, column] = entry.answered or entry.labelled
            out[MASTERY, s, column] = read_node(network, state, nodes[column])


@kernel
def count_each(
    network: Network, state: State, histories: Histories, latest: Array, counts: Array
) -> None:
    """Set `counts` for the one try at each item that counts. `latest` [entries] is scratch."""
    answers = histories.answers
    for s in range(len(histories.first_answer) - 1):
        first, end = histories.first_answer[s], histories.first_answer[s + 1]
        reset(state, end - first)
        for a in range(first, end):
            e = entry_of(network, state, answers[a].item)
            if admit(state, e, answers[a]):
                latest[e] = a
        for e in range(state.used[ENTRIES]):
            counts[latest[e]] = True


@kernel
def leave_each_out(
    network: Network,
    state: State,
    node: int,
    answers: Array,
    scores: Array,
    spans: Array,
    out: Array,
) -> None:
    """The node's mastery with no try at one item, for each row of `spans`.

    A row has the item, and where its competency starts and ends in `answers`, which have `scores`.
    """
    for row in range(len(spans)):
        item, first, end = spans[row, 0], spans[row, 1], spans[row, 2]
        for a in range(first, end):
            answers[a].score = math.nan if answers[a].item == item else scores[a]
        correct(network, state, network.parent[item], answers[first:end])
        out[row] = read_node(network, state, node)
        for a in range(first, end):
            answers[a].score = scores[a]
        correct(network, state, network.parent[item], answers[first:end])
