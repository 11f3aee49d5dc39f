"""The E-step: expected counts under each student's exact posterior."""

import math
from typing import NamedTuple

from knowtree.compiled import Array, inner, kernel
from knowtree.network.kernels.fading import admit
from knowtree.network.kernels.layout import (
    BELOW,
    ENTRIES,
    LIKELIHOOD,
    MESSAGE,
    OUTSIDE,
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

# An observation's outcome is one of these, or else the pattern of an answer's elements.
UNANSWERED, WRONG, RIGHT = -3, -2, -1


class Sample(NamedTuple):
    """Every student's rows and observations. A row number counts from the student's first."""

    first_row: Array  # [S + 1]
    node: Array  # [rows]
    parent: Array  # [rows]
    first_observation: Array  # [S + 1]
    row: Array  # [observations]
    kind: Array  # [observations], a number for (node, outcome, label)
    weight: Array  # [observations]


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
            if entry.last < 0:
                label = entry.log_ratio
                seen = _put(sample, found, seen, entry.row, entry.item, UNANSWERED, label, 1.0)
        for t in range(state.used[TRIES]):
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
    transition: Array,
    log_likelihood: Array,
    sample: Sample,
    first: int,
    end: int,
    vectors: Array,
    counts: Array,
    pairs: Array,
) -> float:
    """Return the log likelihood of students first..end, and add their expected counts.

    log_likelihood [kinds, K] is of an observation given its branch's level. counts [kinds, K]
    sums the posteriors of that level. pairs [B, K, K] times `transition` sums the joint posteriors
    of a parent's level and its child's.
    """
    total, levels = 0.0, vectors.shape[2]
    for s in range(first, end):
        base, rows = sample.first_row[s], sample.first_row[s + 1] - sample.first_row[s]
        for r in range(rows):
            for k in range(levels):
                vectors[r, BELOW, k] = 0.0
                vectors[r, PRODUCT, k] = vectors[r, MESSAGE, k] = 1.0
        for o in range(sample.first_observation[s], sample.first_observation[s + 1]):
            r, kind, weight = sample.row[o], sample.kind[o], sample.weight[o]
            for k in range(levels):
                vectors[r, BELOW, k] += weight * log_likelihood[kind, k]
        for r in range(rows - 1, -1, -1):
            for k in range(levels):
                vectors[r, LIKELIHOOD, k] = vectors[r, BELOW, k]
            top, most = exponentiate(vectors, r)
            total += top + math.log(most)
            send_up(transition, sample.node[base + r], vectors, r, sample.parent[base + r])
        if rows:
            total += math.log(vectors[0, MESSAGE, 0])
        for r in range(rows):
            node, parent = sample.node[base + r], sample.parent[base + r]
            send_down(transition, node, vectors, r, parent)
            for i in range(levels):
                weight = vectors[r, OUTSIDE, i]
                for j in range(levels):
                    pairs[node, i, j] += weight * vectors[r, LIKELIHOOD, j]
        for o in range(sample.first_observation[s], sample.first_observation[s + 1]):
            r, kind, weight = sample.row[o], sample.kind[o], sample.weight[o]
            for k in range(levels):
                counts[kind, k] += weight * vectors[r, POSTERIOR, k]
    return total
