"""What each item tells of a student who is at the course's pass mark."""

from typing import NamedTuple

import numpy as np

from knowtree.network import curves
from knowtree.network.model import Model
from knowtree.network.scores import scores_by_course_level
from knowtree.numerics.arrays import Array

_FURTHEST_LEVEL = 2.0


class AtPassMark(NamedTuple):
    """Arrays over the items."""

    score: Array
    information: Array
    """Fisher's, on the level of the whole course."""


def at_pass_mark(model: Model) -> AtPassMark:
    """At the level where mastery of the course is a half."""
    scores, levels = scores_by_course_level(model.network), curves.grid(model.parameters.levels)
    mastery = model.network.mastery[0]
    level = np.interp(0, np.log(mastery / (1 - mastery)), levels)
    level = np.clip(level, -_FURTHEST_LEVEL, _FURTHEST_LEVEL)
    weights = [np.interp(level, levels, unit) for unit in np.eye(len(levels))]
    score = scores @ weights
    slope = np.gradient(scores, levels, axis=1) @ weights
    return AtPassMark(score, slope**2 / (score * (1 - score)))


def after_better_items(model: Model, information: Array, papers: int, length: int) -> Array:
    """What each item adds to a paper that has its share of the better ones in its competency.

    Items with information I in all tell I / (1 + v I) about the topic, where v is the variance of
    the competency's level around it. So a paper gains by spreading over the competencies.
    """
    home, levels = model.shape.first_competency, curves.grid(model.parameters.levels)
    from_middle = model.network.transition[:, len(levels) // 2]
    variance = (from_middle @ levels**2 - (from_middle @ levels) ** 2)[home]
    order = np.lexsort([-information, home])
    before = np.cumsum(information[order]) - information[order]
    better = np.empty(len(order))
    better[order] = before - before[np.searchsorted(home[order], home[order])]
    had = np.minimum(better / papers, length * information)
    added: Array = information / (1 + variance * had) ** 2
    return added
