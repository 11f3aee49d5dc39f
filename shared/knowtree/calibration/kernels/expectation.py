"""The E-step: expected counts under each student's posterior."""

import math
from typing import NamedTuple

from knowtree.calibration.kernels.shared_answers import (
    Room,
    Sums,
    add_observation,
    add_pairs,
    refit,
)
from knowtree.network.kernels.fading import admit
from knowtree.network.kernels.layout import (
    BELOW,
    ENTRIES,
    LIKELIHOOD,
    MESSAGE,
    POSTERIOR,
    PRODUCT,
    ROWS,
    TRIES,
    Histories,
    Network,
    State,
)
from knowtree.network.kernels.messages import exponentiate, send_down, send_up
from knowtree.network.kernels.places import entry_of, reset, row_of
from knowtree.network.kernels.tags import span_of
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, kernel, routine
from knowtree.numerics.vectors import add_scaled, copy, fill

# An observation's outcome is one of these, or else the pattern of an answer's elements.
UNANSWERED, WRONG, RIGHT = -3, -2, -1
_SWEEPS = 2


class Sample(NamedTuple):
    """Every student's rows and observations. A row number counts from the student's first."""

    first_row: Array  # [S + 1]
    node: Array  # [rows]
    parent: Array  # [rows]
    first_observation: Array  # [S + 1]
    row: Array  # [observations]
    kind: Array  # [observations], a number for (node, outcome, label)
    weight: Array  # [observations]


class Likelihoods(NamedTuple):
    """Of each kind of observation."""

    by_level: Array  # [kinds, K], the log given its branch's level; 0 for a shared item
    given: Array  # [kinds, 2], given "not mastered" and "mastered"
    shared_item: Array  # [kinds], its node if that is a shared item, or else -1


class Observations(NamedTuple):
    """What, with its node, gives each observation its kind. They have no length in a dry run."""

    outcome: Array
    label: Array  # 1 or -1, or 0 for none


@kernel
def lay_out(
    network: Network, state: State, histories: Histories, sample: Sample, found: Observations
) -> None:
    """Fill the sample's offsets and, unless this is a dry run, the rest, with nodes as kinds."""
    rows = seen = 0
    for s in range(len(histories.first_answer) - 1):
        answers = histories.answers[histories.first_answer[s] : histories.first_answer[s + 1]]
        hints = histories.hints[histories.first_hint[s] : histories.first_hint[s + 1]]
        reset(state, len(answers) + len(hints))
        for a in range(len(answers)):
            admit(network, state, answers[a])
        for h in range(len(hints)):
            node, label = hints[h].node, math.copysign(1, hints[h].log_ratio)
            if node >= len(network.transition):
                state.entries[entry_of(network, state, node)].log_ratio = label
            else:
                r = row_of(network, state, node)
                seen = _put(sample, found, seen, r, node, UNANSWERED, label, 1.0)
        for e in range(state.used[ENTRIES]):
            entry = state.entries[e]
            if entry.last < 0 and entry.part == 0:
                label = entry.log_ratio
                seen = _put(sample, found, seen, entry.row, entry.item, UNANSWERED, label, 1.0)
        for t in range(state.used[TRIES]):
            if state.entries[state.tries[t].entry].part == 0:
                seen = _put_try(state, t, sample, found, seen)
        for r in range(state.used[ROWS] if len(found.outcome) else 0):
            sample.node[rows + r] = state.rows[r].node
            sample.parent[rows + r] = state.rows[r].parent
        rows += state.used[ROWS]
        sample.first_row[s + 1], sample.first_observation[s + 1] = rows, seen


@inner
def _put_try(state: State, t: int, sample: Sample, found: Observations, seen: int) -> int:
    """A label on an item goes with its latest try."""
    tried = state.tries[t]
    entry = state.entries[tried.entry]
    r, item, label = entry.row, entry.item, entry.log_ratio if entry.last == t else 0.0
    if tried.pattern >= 0:
        return _put(sample, found, seen, r, item, tried.pattern, label, 1.0)
    seen = _put(sample, found, seen, r, item, WRONG, label, 1 - tried.score)
    return _put(sample, found, seen, r, item, RIGHT, label, tried.score)


@inner
def _put(
    sample: Sample,
    found: Observations,
    seen: int,
    r: int,
    node: int,
    outcome: int,
    label: float,
    weight: float,
) -> int:
    """Add an observation, unless it has no weight, and return how many there then are."""
    if weight <= 0:
        return seen
    if len(found.outcome):
        sample.row[seen], sample.kind[seen], sample.weight[seen] = r, node, weight
        found.outcome[seen], found.label[seen] = outcome, label
    return seen + 1


@kernel
def expect(
    network: Network,
    likelihoods: Likelihoods,
    sample: Sample,
    first: int,
    end: int,
    room: Room,
    sums: Sums,
) -> float:
    """Return the log likelihood of students first..end, and add their expected counts to `sums`."""
    total, vectors, transition = 0.0, room.vectors, network.transition
    for s in range(first, end):
        base, rows = sample.first_row[s], sample.first_row[s + 1] - sample.first_row[s]
        observations = range(sample.first_observation[s], sample.first_observation[s + 1])
        for r in range(rows):
            fill(vectors[r, BELOW], 0.0)
            fill(vectors[r, PRODUCT], 1.0)
            fill(vectors[r, MESSAGE], 1.0)
        for o in observations:
            r, kind, weight = sample.row[o], sample.kind[o], sample.weight[o]
            add_scaled(vectors[r, BELOW], likelihoods.by_level[kind], weight)
        if len(network.spans):
            _pass_up(network.upward, sample, s, vectors, 0.0)
            _fit_shared(network, likelihoods, sample, s, room)
        total = _pass_up(network.upward, sample, s, vectors, total)
        for r in range(rows):
            node, parent = sample.node[base + r], sample.parent[base + r]
            send_down(transition, node, vectors, r, parent)
            add_pairs(sums.pairs, node, vectors[r], 1.0)
        for o in observations:
            r, kind, weight = sample.row[o], sample.kind[o], sample.weight[o]
            if likelihoods.shared_item[kind] < 0:
                add_scaled(sums.counts[kind], vectors[r, POSTERIOR], weight)
                continue
            span = span_of(network, likelihoods.shared_item[kind])
            low, high = likelihoods.given[kind, 0], likelihoods.given[kind, 1]
            place = o - sample.first_observation[s]
            total += add_observation(
                network, span, low, high, weight, room, place, int64(kind), sums
            )
    return total


@inner
def _pass_up(upward: Array, sample: Sample, s: int, vectors: Array, total: float) -> float:
    """Send every message of student s. Return `total` plus the log likelihood of their rows."""
    base, rows = sample.first_row[s], sample.first_row[s + 1] - sample.first_row[s]
    for r in range(rows - 1, -1, -1):
        copy(vectors[r, LIKELIHOOD], vectors[r, BELOW])
        top, most = exponentiate(vectors, r)
        total += top + math.log(most)
        send_up(upward, sample.node[base + r], vectors, r, sample.parent[base + r])
    return total + math.log(vectors[0, MESSAGE, 0]) if rows else total


@routine
def _fit_shared(
    network: Network, likelihoods: Likelihoods, sample: Sample, s: int, room: Room
) -> None:
    """Fit the messages of student s's observations of shared items, starting from none."""
    for r in range(sample.first_row[s], sample.first_row[s + 1]):
        room.row[sample.node[r]] = r - sample.first_row[s]
    for sweep in range(_SWEEPS):
        for o in range(sample.first_observation[s], sample.first_observation[s + 1]):
            kind, place = sample.kind[o], o - sample.first_observation[s]
            if likelihoods.shared_item[kind] < 0:
                continue
            span = span_of(network, likelihoods.shared_item[kind])
            for tag in range(span.tags if sweep == 0 else 0):
                for k in range(room.messages.shape[2]):
                    room.messages[place, tag, k] = 0.0
            low, high = likelihoods.given[kind, 0], likelihoods.given[kind, 1]
            refit(network, span, low, high, sample.weight[o], room, place)
