"""What a student should work on, and with which items."""

import math
from collections.abc import Sequence

import numpy as np

from knowtree.contracts.items import Difficulty, Question, Refusal
from knowtree.contracts.tutoring import Advice, Gap, Practice
from knowtree.course.details import question_of
from knowtree.course.tree import Course
from knowtree.network import inference
from knowtree.network.inference import Beliefs
from knowtree.network.kernels import queries
from knowtree.network.kernels.layout import ENTRIES, ROWS, State
from knowtree.network.model import MASTERED, UNTESTED, VERDICTS, Model
from knowtree.numerics.arrays import Array

_ITEMS = 3
_UNANSWERED = -1.0
_TO_PRACTISE, _TO_TEST = 0.7, 0.5
"""The chance of a right answer that suits each."""
_REPEAT = 0.25
"""A missed item comes before a new one only if its chance is so much nearer to that."""


def recommend(model: Model, state: State, node: int, limit: int) -> Advice:
    """Competencies, lowest probability first, so those not mastered precede the uncertain."""
    course, shape = model.course, model.shape
    beliefs, levels = inference.read(model.network, state)
    verdicts = model.verdicts(beliefs.mastery, beliefs.support)
    tops = [node] if node < shape.branches else course.nodes[node].competencies
    inside = shape.homes(list(tops)) >= 0
    competencies = np.flatnonzero(np.bincount(shape.competency, inside[shape.competency]))
    ranked = competencies[np.argsort(beliefs.mastery[competencies], kind="stable")]
    untested = ranked[verdicts[ranked] == UNTESTED]
    is_due = _is_due_for_review(model, state)[ranked]
    review = ranked[is_due]
    gaps = ranked[(verdicts[ranked] != UNTESTED) & (verdicts[ranked] != MASTERED) & ~is_due]
    entries = state.entries[: state.used[ENTRIES]]
    tried = entries[entries["last"] >= 0]
    scores = np.full(len(course.nodes), _UNANSWERED)
    scores[tried["item"]] = state.tries["score"][tried["last"]]

    def gap(n: int, suitable: float, *, again: bool = False) -> Gap:
        practice = _practice(
            model, state, n, _chances(model, n, levels, beliefs), scores, suitable, again=again
        )
        chapters = (
            course.details.get(suggested["item"], {}).get("chapter") for suggested in practice
        )
        return Gap(
            node=course.nodes[n].id,
            name=course.nodes[n].name,
            path=course.paths[n],
            verdict=VERDICTS[verdicts[n]],
            probability=float(beliefs.mastery[n]),
            answers=int(beliefs.answers[n]),
            practice=practice,
            chapter=next(filter(None, chapters), ""),
            passage=[],
        )

    return Advice(
        gaps=[gap(n, _TO_PRACTISE) for n in gaps[:limit]],
        untested=[gap(n, _TO_TEST) for n in untested[:limit]],
        total_gaps=len(gaps),
        total_untested=len(untested),
        review=[gap(n, _TO_PRACTISE, again=True) for n in review[:limit]],
        total_review=len(review),
    )


def _is_due_for_review(model: Model, state: State) -> Array:
    """For each branch: whether it was mastered at its latest answer, a half-life ago or more."""
    rows = state.rows[: state.used[ROWS]]
    lost = state.student["decayed_now"][0] - rows["decayed"]
    is_due = np.zeros(model.shape.branches, bool)
    is_due[rows["node"]] = (rows["last"] >= 0) & (lost >= math.log(2))
    if is_due.any():
        then, _ = inference.read(model.network, inference.as_last_worked(model.network, state))
        is_due &= model.verdicts(then.mastery, then.support)[: len(is_due)] == MASTERED
    return is_due


def _chances(model: Model, competency: int, levels: Array, beliefs: Beliefs) -> Array:
    """Roughly the chance of a right answer to each of the competency's items."""
    network, items = model.network, np.array(model.course.children[competency])
    indices = items - len(network.transition)
    chances: Array = np.exp(network.log_outcome[indices, 1]) @ levels[competency]
    if len(network.spans):
        guess, able = network.whole[indices].T
        of_shared = guess + beliefs.mastery[items] * (able - guess)
        chances = np.where(network.spans["tags"][indices] > 0, of_shared, chances)
    return chances


def _practice(
    model: Model,
    state: State,
    competency: int,
    chances: Array,
    scores: Array,
    suitable: float,
    *,
    again: bool,
) -> list[Practice]:
    """A fixed item whose latest answer was right is left out, unless it is to be done `again`."""
    network, nodes = model.network, model.course.nodes
    items = np.array(model.course.children[competency])
    is_new = (scores[items] == _UNANSWERED) | network.template[items - len(network.transition)]
    is_offered = is_new | (scores[items] < 1) | again
    is_offered &= model.is_live[items - len(network.transition)]
    items, is_new, chances = items[is_offered], is_new[is_offered], chances[is_offered]
    unfit = np.abs(chances - suitable) + _REPEAT * ~is_new
    return [
        Practice(
            item=nodes[n].id,
            name=nodes[n].name,
            probability=queries.chance(network, state, n),
            answered=bool(scores[n] != _UNANSWERED),
        )
        for n in items[np.argsort(unfit, kind="stable")][:_ITEMS].tolist()
    ]


def lookups(course: Course, advice: Advice) -> list[tuple[Gap, Question]]:
    """For each gap with an item that has text, the question to look up in the textbook."""
    found = []
    for gap in advice["gaps"]:
        children = course.children[course.branches[gap["node"]]]
        items = [
            *(practice["item"] for practice in gap["practice"]),
            *(course.nodes[n].id for n in children),
        ]
        item = next(filter(course.stems.__contains__, items), None)
        if item:
            found.append((gap, question_of(course, item)))
    return found


def add_passages(
    asked: Sequence[tuple[Gap, Question]], results: Sequence[Difficulty | Refusal]
) -> None:
    for (gap, _), result in zip(asked, results, strict=True):
        if "error" not in result and result["sentences"]:
            gap["chapter"], gap["passage"] = result["chapter"], result["sentences"]
