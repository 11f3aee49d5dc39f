"""Where a try stands in a student's work, which moves its chance without being knowledge.

    logit P(right) = logit P(right | posterior) + weights . terms

Mastery never depends on the terms, and no term depends on the order of answers within an instant.
"""

import math
from typing import Any

from knowtree.network.kernels.layout import POSTERIOR, Network, State
from knowtree.network.kernels.tags import span_of
from knowtree.numerics.compiled import inner

_CONSTANT = 0
_FIRST = 1  # whether this is the first answer in the competency
_RECENT = 2  # three: by how much each of the last three tries there beat its present chance
_LAST_SCORE = 5  # two: the item's latest score, and 1 minus that
_FORM = 7  # two: how far the student's answers to any item beat a typical one's, lately and long
_ITEM_COUNTS = 9  # two: log(1 + right tries) and log(1 + wrong tries) at the item
_COMPETENCY_COUNTS = 11  # the same in the competency
_COURSE_COUNTS = 13  # the same in the course
_SINCE_ITEM = 15  # 1 / sqrt(1 + instants since the item was tried), or 0
_SINCE_COMPETENCY = 16  # the same for the competency

_FURTHEST_ALIKE = 100  # tries back
_FORM_KEPT = (0.75, 0.96)
"""The share of each moving average that an answer leaves in place."""


@inner
def note_form(network: Network, state: State, answer: Any) -> None:
    """Add a counted answer to the student's form, before the clock moves to it."""
    student = state.student[0]
    if answer.time > student.last_time:
        for speed in range(2):
            student.form[speed] = _form(state, speed)
        student.surplus, student.at_once = 0.0, 0
    student.surplus += answer.score - network.typical[answer.item - len(network.transition)]
    student.at_once += 1


@inner
def _form(state: State, speed: int) -> float:
    student = state.student[0]
    if not student.at_once:
        return 0.0
    kept = _FORM_KEPT[speed] ** student.at_once
    return float(kept * student.form[speed] + (1 - kept) * student.surplus / student.at_once)


@inner
def set_terms(state: State, e: int) -> None:
    """Fill `state.terms` for the item with entry e, which is -1 if the student has not met it.

    Those of its competencies are left at zero, for `add_competency_terms`.
    """
    terms = state.terms
    for term in range(len(terms)):
        terms[term] = 0.0
    terms[_CONSTANT] = 1.0
    terms[_FORM], terms[_FORM + 1] = _form(state, 0), _form(state, 1)
    _add_counts(state, _COURSE_COUNTS, state.student[0], 1.0)
    if e >= 0 and state.entries[e].last >= 0:
        entry = state.entries[e]
        score = state.tries[entry.last].score
        terms[_LAST_SCORE], terms[_LAST_SCORE + 1] = score, 1 - score
        _add_counts(state, _ITEM_COUNTS, entry, 1.0)
        terms[_SINCE_ITEM] = _nearness(state, entry.last)


@inner
def add_competency_terms(network: Network, state: State, item: int, r: int, share: float) -> None:
    """Add this share of the terms of row r, whose posterior is set. It is -1 if there is none."""
    t = _latest_alike(network, state, item, state.rows[r].last) if r >= 0 else -1
    if r >= 0 and state.rows[r].last >= 0:
        _add_counts(state, _COMPETENCY_COUNTS, state.rows[r], share)
    if t < 0:
        state.terms[_FIRST] += share
        return
    _add_recent(network, state, item, t, share)
    state.terms[_SINCE_COMPETENCY] += share * _nearness(state, t)


@inner
def _latest_alike(network: Network, state: State, item: int, t: int) -> int:
    """The try t, or the nearest before it, at an item with just this one's competencies; or -1.

    Items that test the same mix of competencies are more alike than their levels account for.
    """
    if len(network.spans) == 0:
        return t
    span = span_of(network, item)
    for _ in range(_FURTHEST_ALIKE):
        if t < 0:
            break
        other = span_of(network, state.entries[state.tries[t].entry].item)
        if other.tags == span.tags and other.first_step == span.first_step:
            return t
        t = state.tries[t].previous
    return -1


@inner
def _add_recent(network: Network, state: State, item: int, t: int, share: float) -> None:
    tries, r = state.tries, state.entries[state.tries[t].entry].row
    for term in range(_RECENT, _LAST_SCORE):
        # Of answers given at one instant, none is the last.
        if t < 0 or (tries[t].previous >= 0 and tries[tries[t].previous].time == tries[t].time):
            break
        tried_item, can = state.entries[tries[t].entry].item, 0.0
        for k in range(state.vectors.shape[2]):
            can += state.vectors[r, POSTERIOR, k] * network.mastery[tried_item, k]
        state.terms[term] += share * (tries[t].score - wholly_right(network, tried_item, can))
        t = _latest_alike(network, state, item, tries[t].previous)


@inner
def _add_counts(state: State, term: int, counts: Any, share: float) -> None:
    state.terms[term] += share * math.log1p(counts.score)
    state.terms[term + 1] += share * math.log1p(counts.tries - counts.score)


@inner
def _nearness(state: State, t: int) -> float:
    return 1 / math.sqrt(1 + state.student[0].instant - state.tries[t].instant)


@inner
def wholly_right(network: Network, item: int, can: float) -> float:
    index = item - len(network.transition)
    right: float = (1 - can) * network.whole[index, 0] + can * network.whole[index, 1]
    return right
