"""Turns difficulties predicted from text into shifts of the items' intercepts.

An item's intercept is its competency's plus its shift. Before any answer, the shift gives the item
exactly the predicted share of right answers. Answers then show how hard the competency is for
these students, and the shift says only how the item differs from those that were answered:

    shift = intercept_for(predicted) - the mean of that over the competency's answered items

An answered item with no prediction counts as an average one.
"""

from collections.abc import Container, Mapping

import numpy as np

from knowtree.course.details import is_current
from knowtree.course.tree import Course
from knowtree.network import curves
from knowtree.network.guessing import prior_elements
from knowtree.network.parameters import Parameters, TextPrior
from knowtree.numerics.arrays import Array

_WIDEST = 4.0
_COURSE_WEIGHT = 2
"""In a competency's mean, the course's counts as so many items, as it does in calibration."""


def current(course: Course, priors: Mapping[str, TextPrior]) -> dict[str, TextPrior]:
    """Those that were predicted from the text and key that their items have now."""
    return {
        item: prior
        for item, prior in priors.items()
        if item in course.stems and is_current(prior.text, course, item)
    }


def shifts(course: Course, priors: Mapping[str, TextPrior], answered: Container[str]) -> Array:
    """One for each item of the course; 0 where there is no prediction."""
    found = np.zeros(len(course.items))
    priors = current(course, priors)
    if not priors:
        return found
    nodes, blank = [course.items[item] for item in priors], Parameters()
    guess, slip = np.array(
        [np.mean(prior_elements(course.nodes[n], blank), axis=0) for n in nodes]
    ).T
    predicted, usual = np.array([(prior.p_correct, prior.usual) for prior in priors.values()]).T
    intercepts, places = _intercepts(predicted, guess, slip), np.array(nodes) - len(course.branches)
    seen = np.array([item in answered for item in course.items])
    if seen.any():
        every = np.full(len(seen), _intercepts(usual, guess, slip).mean())
        every[places] = intercepts
        parent = np.array([node.parent for node in course.nodes[len(course.branches) :]])
        total = np.bincount(parent, every * seen) + _COURSE_WEIGHT * every[seen].mean()
        intercepts -= (total / (np.bincount(parent, seen) + _COURSE_WEIGHT))[parent[places]]
    else:
        intercepts -= blank.new_branch.intercept
    found[places] = intercepts
    return found


def _intercepts(p_correct: Array, guess: Array, slip: Array) -> Array:
    """For an item of the usual slope, among students whose level is standard normal."""
    blank, tried = Parameters(), np.linspace(-_WIDEST, _WIDEST, 161)
    shares = curves.usual_shares(blank.levels)
    can = curves.can_do(np.full_like(tried, blank.new_branch.slope), tried, blank.levels)
    result: Array = np.interp((p_correct - guess) / (1 - slip - guess), can @ shares, tried)
    return result
