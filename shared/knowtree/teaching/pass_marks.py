"""Notices a pass mark that puts nearly all of a group on one side, and tries others."""

import numpy as np

from knowtree.contracts.classes import Lopsided, PassMark
from knowtree.course.tree import Course
from knowtree.network import inference
from knowtree.network.assembly import mastery_curves
from knowtree.network.kernels.layout import POSTERIOR, Histories
from knowtree.network.model import MASTERED, NOT_MASTERED, UNCERTAIN, Model
from knowtree.numerics.arrays import Array

_FEWEST_STUDENTS = 10
_NEARLY_ALL = 0.9
_OTHER_MARKS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def of_course(model: Model, histories: Histories) -> Lopsided | None:
    """As `lopsided`, on the whole course."""
    found = inference.view(model.network, histories, [0], model.scores.table, vector=POSTERIOR)
    return lopsided(model, 0, found.mastery[:, 0], found.support[:, 0], found.vectors[:, 0])


def lopsided(
    model: Model, node: int, mastery: Array, support: Array, levels: Array
) -> Lopsided | None:
    """From each student's mastery of a node, its support, and the posterior of its level.

    None for an item, or where the students are few or are spread over both sides. None too where
    the curve was learned from labels, since the pass mark then has no part in it.
    """
    parameters, course = model.parameters, model.course
    if node >= len(course.branches):
        return None
    while parameters.joins_only_child and _has_one_child(course, node):
        [node] = course.children[node]
    branch = parameters.branches.get(course.nodes[node].id, parameters.new_branch)
    if branch.judged:
        return None
    is_tested = support > 0
    mastery, support, levels = mastery[is_tested], support[is_tested], levels[is_tested]
    present = _outcome(model, course.thresholds.pass_mark, mastery, support)
    students = len(support)
    larger_side = max(present["above"], students - present["above"])
    if students < _FEWEST_STUDENTS or larger_side < _NEARLY_ALL * students:
        return None
    outcomes = {present["pass_mark"]: present}
    for mark in _OTHER_MARKS:
        curve = mastery_curves([branch], parameters, mark)[0]
        outcomes.setdefault(mark, _outcome(model, mark, levels @ curve, support))
    return Lopsided(
        pass_mark=present["pass_mark"],
        students=students,
        above=present["above"],
        pass_marks=[outcomes[mark] for mark in sorted(outcomes)],
    )


def _has_one_child(course: Course, node: int) -> bool:
    return course.nodes[node].kind == "topic" and len(course.children[node]) == 1


def _outcome(model: Model, pass_mark: float, mastery: Array, support: Array) -> PassMark:
    verdicts = np.bincount(model.verdicts(mastery, support), minlength=4).tolist()
    return PassMark(
        pass_mark=pass_mark,
        above=int(np.sum(mastery > 0.5)),
        mastered=verdicts[MASTERED],
        uncertain=verdicts[UNCERTAIN],
        not_mastered=verdicts[NOT_MASTERED],
    )
