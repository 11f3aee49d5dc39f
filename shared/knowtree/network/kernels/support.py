"""Which verdicts a node's own evidence can bear, whatever its probability.

A node's support is a set of three bits. With no answer or label at or beneath it, it has none.
A label supports its own side. Answers support `mastered` unless all are wrong, and `not_mastered`
unless all are right, once

- the student has given two in the course,
- the node has `least_answers`, and time has left them half of one answer's weight, and
- if there are several, they are to `least_questions` distinct questions. One question, repeated,
  raises the probability without showing anything of the others.

An item's verdict is about that one question, so its own recent answer is enough. An answer to a
shared item counts in each of its competencies, and once in any topic above them.
"""

import math
from typing import Any

from knowtree.network.kernels.items import is_template
from knowtree.network.kernels.layout import (
    ENTRIES,
    MAY_FAIL,
    MAY_PASS,
    ROWS,
    TALLIES,
    TESTED,
    TRIES,
    Network,
    State,
)
from knowtree.network.kernels.places import lookup
from knowtree.network.kernels.tags import span_of, steps_in
from knowtree.numerics.compiled import inner, routine

# The columns of `state.tallies`, each a sum over what is at or beneath a row.
ANSWERS, SCORE, _QUESTIONS, _WEIGHT, _LABELS_FOR, _LABELS_AGAINST = range(TALLIES)

_LEAST_WEIGHT = 0.5
_ROUNDING = 1e-9  # of a sum of scores from which replaced ones were taken


@routine
def tally(network: Network, state: State) -> None:
    """Fill `state.tallies`. Rows that are made later have none."""
    tallies = state.tallies
    for r in range(state.used[ROWS]):
        for column in range(TALLIES):
            tallies[r, column] = 0.0
        tallies[r, ANSWERS], tallies[r, SCORE] = state.rows[r].tries, state.rows[r].score
        _add_label(state, r, state.rows[r])
    for e in range(state.used[ENTRIES]):
        entry = state.entries[e]
        tallies[entry.row, _QUESTIONS] += _questions(network, entry)
        _add_label(state, entry.row, entry)
        if entry.part == 1:
            _count_once(network, state, e)
    for t in range(state.used[TRIES]):
        tallies[state.entries[state.tries[t].entry].row, _WEIGHT] += _weight(network, state, t)
    for r in range(state.used[ROWS] - 1, 0, -1):
        for column in range(TALLIES):
            tallies[state.rows[r].parent, column] += tallies[r, column]


@inner
def _questions(network: Network, entry: Any) -> int:
    """How many distinct ones the entry's tries were at."""
    return 1 if entry.tries > 0 and not is_template(network, entry.item) else int(entry.tries)


@routine
def _count_once(network: Network, state: State, e: int) -> None:
    """Take a shared item from each topic as often as its children will add it too many times."""
    entry, weight = state.entries[e], 0.0
    t = entry.last
    while t >= 0:
        weight += _weight(network, state, t)
        t = state.tries[t].earlier
    steps = network.steps[steps_in(span_of(network, entry.item))]
    for s in range(len(steps)):
        if steps[s].overlap:
            tallies, overlap = state.tallies[lookup(state, steps[s].node)], steps[s].overlap
            tallies[ANSWERS] -= overlap * entry.tries
            tallies[SCORE] -= overlap * entry.score
            tallies[_QUESTIONS] -= overlap * _questions(network, entry)
            tallies[_WEIGHT] -= overlap * weight


@inner
def _add_label(state: State, r: int, hinted: Any) -> None:
    if hinted.labelled:
        state.tallies[r, _LABELS_FOR if hinted.log_ratio > 0 else _LABELS_AGAINST] += 1


@inner
def _weight(network: Network, state: State, t: int) -> float:
    """What time and later attempts at its item have left of a try."""
    lost = state.student[0].decayed_now - state.tries[t].decayed
    return float(network.repeats[state.tries[t].rank] * (math.exp(-lost) if lost else 1.0))


@inner
def support_of_row(network: Network, state: State, r: int) -> int:
    """After `tally`."""
    tallies, answers = state.tallies, state.tallies[r, ANSWERS]
    is_varied = tallies[r, _QUESTIONS] >= network.least_questions[state.rows[r].node]
    is_recent = tallies[r, _WEIGHT] >= _LEAST_WEIGHT
    are_several = answers >= network.least_answers and state.student[0].tries > 1
    is_enough = are_several and is_recent and (is_varied or answers == 1)
    by_answers = _of_answers(network, answers, tallies[r, SCORE], is_enough)
    return by_answers | _of_labels(network, tallies[r, _LABELS_FOR], tallies[r, _LABELS_AGAINST])


@inner
def support_of_entry(network: Network, state: State, e: int) -> int:
    entry = state.entries[e]
    is_enough = entry.last >= 0 and _weight(network, state, entry.last) >= _LEAST_WEIGHT
    answers = _of_answers(network, entry.tries, entry.score, is_enough)
    is_for = entry.labelled and entry.log_ratio > 0
    return answers | _of_labels(network, is_for, entry.labelled and not is_for)


@inner
def _of_answers(network: Network, answers: float, score: float, is_enough: bool) -> int:
    if not answers:
        return 0
    if not network.least_answers:
        return TESTED | MAY_PASS | MAY_FAIL
    if not is_enough:
        return TESTED
    return TESTED | MAY_PASS * (score > _ROUNDING) | MAY_FAIL * (answers - score > _ROUNDING)


@inner
def _of_labels(network: Network, in_favour: float, against: float) -> int:
    if not (in_favour or against):
        return 0
    if not network.least_answers:
        return TESTED | MAY_PASS | MAY_FAIL
    return TESTED | MAY_PASS * (in_favour > 0) | MAY_FAIL * (against > 0)
