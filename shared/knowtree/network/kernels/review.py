"""Reads what teachers look at: a few nodes of many students, and each answer's part in one."""

from typing import NamedTuple

from knowtree.network.kernels import support, updates
from knowtree.network.kernels.fading import admit
from knowtree.network.kernels.layout import ENTRIES, POSTERIOR, Histories, Network, State
from knowtree.network.kernels.passes import propagate
from knowtree.network.kernels.places import lookup, reset, row_of
from knowtree.network.kernels.queries import read_node
from knowtree.network.kernels.reweighing import reweigh, weigh_hints
from knowtree.network.kernels.totals import moments_of, pass_totals
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import boolean, inner, int64, kernel, routine


class Stops(NamedTuple):
    """The moments at which to read students. Each one's are together, and in time order."""

    student: Array
    end: Array  # where in the histories' answers those after the stop begin


class View(NamedTuple):
    """Arrays over stops and nodes, which start at zero."""

    mastery: Array
    support: Array
    answers: Array
    marks: Array  # the sum of those answers' scores
    mean: Array  # of a branch's total; see `totals`
    variance: Array
    vectors: Array  # [stops, nodes, K or 0], one of a branch's vectors


@kernel
def view_each(
    network: Network,
    state: State,
    histories: Histories,
    stops: Stops,
    start: int,
    end: int,
    nodes: Array,
    totals: Array,
    work: Array,
    vector: int,
    out: View,
) -> None:
    """Write stops start..end of `out`. In a course with shared items the caller loads the state."""
    for stop in range(start, end):
        if len(network.spans) == 0:
            _advance(network, state, histories, stops, stop, len(nodes))
        for node in nodes:
            if node < len(network.transition):
                row_of(network, state, node)
        support.tally(network, state)
        pass_totals(network, state, totals, work)
        for column in range(len(nodes)):
            cell = (stop, column)
            out.mastery[cell] = read_node(network, state, nodes[column])
            at = lookup(state, nodes[column])
            if nodes[column] < len(network.transition):
                out.answers[cell] = state.tallies[at, support.ANSWERS]
                out.marks[cell] = state.tallies[at, support.SCORE]
                out.support[cell] = support.support_of_row(network, state, at)
                posterior = state.vectors[at, POSTERIOR]
                out.mean[cell], out.variance[cell] = moments_of(posterior, work[at])
                for k in range(out.vectors.shape[2]):
                    out.vectors[stop, column, k] = state.vectors[at, vector, k]
            elif at >= 0:
                out.answers[cell] = state.entries[at].tries
                out.marks[cell] = state.entries[at].score
                out.support[cell] = support.support_of_entry(network, state, at)


@inner
def _advance(
    network: Network, state: State, histories: Histories, stops: Stops, stop: int, nodes: int
) -> None:
    """Add the answers since the stop before, if that was the same student's."""
    s, end = stops.student[stop], stops.end[stop]
    if stop > 0 and stops.student[stop - 1] == s:
        since = histories.answers[stops.end[stop - 1] : end]
        updates.extend(network, state, since, histories.hints[:0])
        return
    answers = histories.answers[histories.first_answer[s] : end]
    hints = histories.hints[histories.first_hint[s] : histories.first_hint[s + 1]]
    more = nodes + histories.first_answer[s + 1] - end
    updates.load(network, state, answers, hints, histories.at, more)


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
