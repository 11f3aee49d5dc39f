"""What a student should work on, and with which items."""

from collections.abc import Sequence

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.items import Difficulty, Question, Refusal
from knowtree.contracts.tutoring import Advice, Gap, Practice
from knowtree.course.details import question_of
from knowtree.course.tree import Course
from knowtree.model import MASTERED, UNTESTED, VERDICTS, Model
from knowtree.network import inference
from knowtree.network.kernels import queries
from knowtree.network.kernels.layout import ENTRIES, State

_ITEMS = 3
_TO_PRACTISE, _TO_TEST = 0.7, 0.5
"""The chance of a right answer that suits each."""
_REPEAT = 0.25
"""A missed item comes before a new one only if its chance is so much nearer to that."""


def recommend(model: Model, state: State, node: int, limit: int) -> Advice:
    """Competencies, lowest probability first, so those not mastered precede the uncertain."""
    course, shape = model.course, model.shape
    beliefs, levels = inference.read(model.network, state)
    verdicts = model.verdicts(beliefs)
    inside = shape.beneath(node if node < shape.branches else shape.parent[node])
    competencies = np.flatnonzero(np.bincount(shape.competency, inside[shape.competency]))
    ranked = competencies[np.argsort(beliefs.mastery[competencies], kind="stable")]
    untested = ranked[verdicts[ranked] == UNTESTED]
    gaps = ranked[(verdicts[ranked] != UNTESTED) & (verdicts[ranked] != MASTERED)]
    entries = state.entries[: state.used[ENTRIES]]
    scores = np.full(len(course.nodes), -1.0)
    scores[entries["item"][entries["answered"]]] = entries["score"][entries["answered"]]

    def gap(n: int, suitable: float) -> Gap:
        practice = _practice(model, state, n, levels[n], scores, suitable)
        chapters = (course.details.get(own["item"], {}).get("chapter") for own in practice)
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
    )


def _practice(
    model: Model, state: State, competency: int, level: Array, scores: Array, suitable: float
) -> list[Practice]:
    """An item that the student got right is left out."""
    network, nodes = model.network, model.course.nodes
    items = np.array(model.course.children[competency])
    items = items[scores[items] < 1]
    chances = np.exp(network.log_outcome[items - len(network.transition), 1]) @ level
    unfit = np.abs(chances - suitable) + _REPEAT * (scores[items] >= 0)
    return [
        Practice(
            item=nodes[n].id,
            name=nodes[n].name,
            probability=queries.chance(network, state, n),
            answered=bool(scores[n] >= 0),
        )
        for n in items[np.argsort(unfit, kind="stable")][:_ITEMS].tolist()
    ]


def lookups(course: Course, advice: Advice) -> list[tuple[Gap, Question]]:
    """For each gap with an item that has text, the question to look up in the textbook."""
    found = []
    for gap in advice["gaps"]:
        children = course.children[course.branches[gap["node"]]]
        items = [*(own["item"] for own in gap["practice"]), *(course.nodes[n].id for n in children)]
        if item := next(filter(course.details.__contains__, items), None):
            found.append((gap, question_of(course, item)))
    return found


def add_passages(
    asked: Sequence[tuple[Gap, Question]], results: Sequence[Difficulty | Refusal]
) -> None:
    for (gap, _), result in zip(asked, results, strict=True):
        if "error" not in result and result["sentences"]:
            gap["chapter"], gap["passage"] = result["chapter"], result["sentences"]
