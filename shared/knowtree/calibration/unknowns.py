"""A course's parameters as one unbounded vector x, and their prior.

    correlation = MOST_CORRELATION sigmoid(x)      slope = log(1 + exp(x))
    guess = MOST_GUESS sigmoid(x)                  slip = MOST_SLIP sigmoid(x)
    a shared item's shares = softmax(x)

Items are drawn around their competency, competencies around the course. Shared items with the same
competencies are drawn around a centre of their own.
"""

import math
from typing import Any

import numpy as np

from knowtree.calibration.judgement import Judgement
from knowtree.calibration.prior import Prior
from knowtree.course.tree import Course
from knowtree.network import curves
from knowtree.network.assembly import Structure, counted_items, structure, tabulate
from knowtree.network.guessing import chances_of
from knowtree.network.kernels.layout import Network
from knowtree.network.parameters import (
    MOST_CORRELATION,
    MOST_GUESS,
    MOST_SLIP,
    BranchParameters,
    ItemParameters,
    Parameters,
)
from knowtree.network.scores import expected_scores
from knowtree.numerics.arrays import Array

_FIXED = 1e-6
_LEAST = 1e-4
_USUAL_SD, _SHARE_SD = 0.7, 1.0


class Unknowns:
    def __init__(self, course: Course, start: Parameters, shifts: Array | float = 0.0) -> None:
        """`start` gives the rules, and the centres of the priors. `shifts` is how far each item's
        intercept is expected to be from its competency's."""
        self.course, self.start, self.levels = course, start, start.levels
        self.tree = tree = structure(course, start)
        self.prior = prior = Prior()
        branches = len(course.branches)
        each, group = np.zeros(branches, int), _groups(tree, branches)
        each_group = np.zeros(max(branches, group.max(initial=0) + 1), int)
        is_competency = np.array(
            [node.kind == "competency" for node in course.nodes[:branches]], int
        )
        usual, zero = start.new_branch, prior.free(0, _FIXED)

        self.all_correlation = prior.free(_unbounded(usual.correlation, MOST_CORRELATION), 1.0)
        by_kind = prior.around(self.all_correlation, np.zeros(2, int), 0.5)
        self.correlation = prior.around(by_kind, is_competency, 0.7)
        # Graded levels leave a cohort's strength to the items. Two levels cannot.
        self.shift = prior.around(zero, each, 0.5 if start.levels == 2 else _FIXED)

        self.all_slope = prior.free(np.log(np.expm1(usual.slope)), 0.7)
        self.branch_slope = prior.around(self.all_slope, each_group, 0.3, adapts=True)
        self.slope = prior.around(self.branch_slope, group, 0.55)
        self.all_intercept = prior.free(usual.intercept, 1.5)
        self.branch_intercept = prior.around(self.all_intercept, each_group, 0.7, adapts=True)
        self.intercept = prior.around(self.branch_intercept, group, 1.0, shifts, adapts=True)

        items = course.nodes[branches:]
        chances = [chance for item in items for chance in chances_of(item)]
        known = np.array([chance is not None for chance in chances], int)
        usual_guess = np.array(
            [_unbounded(chance or start.guess, MOST_GUESS) for chance in chances]
        )
        self.usual_guess = _unbounded(start.guess, MOST_GUESS)
        self.all_guess = prior.around(zero, np.zeros(2, int), 0.5)
        self.guess = prior.around(self.all_guess, known, 0.5, usual_guess)
        self.all_slip = prior.free(_unbounded(start.slip, MOST_SLIP), 0.5)
        self.slip = prior.around(self.all_slip, np.zeros_like(known), 0.5)
        pass_mark = course.thresholds.pass_mark
        self.judgement = Judgement(prior, is_competency, tree.lowest, pass_mark, start.levels)
        usual_share = prior.around(zero, each[: branches if len(tree.tags.item) else 0], _USUAL_SD)
        self.share = prior.around(usual_share, tree.tags.competency, _SHARE_SD)

    def network(self, x: Array) -> Network:
        transition = curves.transitions(
            self.correlations(x), x[self.shift.at], self.tree.joined, self.levels, self.start.tail
        )
        can = curves.can_do(positive(x[self.slope.at]), x[self.intercept.at], self.levels)
        guess, slip = bounded(x[self.guess.at], MOST_GUESS), bounded(x[self.slip.at], MOST_SLIP)
        mastery = np.vstack([self.judgement.curves(x), can])
        element = np.column_stack([guess, 1 - slip])
        return tabulate(self.tree, self.start, transition, mastery, element, self.shares(x))

    def shares(self, x: Array) -> Array:
        return self.tree.tags.normalised(np.exp(x[self.share.at].clip(-8, 8)))

    def correlations(self, x: Array) -> Array:
        correlation = bounded(x[self.correlation.at], MOST_CORRELATION)
        correlation[0] = 0
        return correlation

    def tables(self, x: Array) -> dict[str, Any]:
        """The fields of `Parameters` that x decides."""
        network = self.network(x)
        expected, spread, sizes = expected_scores(network, counted_items(self.course))
        correlation, shift = self.correlations(x), x[self.shift.at]
        mean_slope, mean_intercept = positive(x[self.branch_slope.at]), x[self.branch_intercept.at]
        branches = {
            id_: BranchParameters(
                correlation[n],
                shift[n],
                mean_slope[n],
                mean_intercept[n],
                tuple(expected[n]) if sizes[n] else (),
                spread[n],
                tuple(network.mastery[n]) if sizes[n] and self.judgement.active else (),
            )
            for id_, n in self.course.branches.items()
        }
        guess, slip = bounded(x[self.guess.at], MOST_GUESS), bounded(x[self.slip.at], MOST_SLIP)
        elements, first = (
            list(zip(guess.tolist(), slip.tolist(), strict=True)),
            self.tree.first_element.tolist(),
        )
        slope, intercept = positive(x[self.slope.at]).tolist(), x[self.intercept.at].tolist()
        items = {
            id_: ItemParameters(
                self.course.keys.get(id_, ""),
                slope[i],
                intercept[i],
                tuple(elements[first[i] : first[i + 1]]),
            )
            for i, id_ in enumerate(self.course.items)
        }
        new_branch = BranchParameters(
            bounded(x[self.all_correlation.at], MOST_CORRELATION)[0],
            0.0,
            positive(x[self.all_slope.at])[0],
            x[self.all_intercept.at][0],
        )
        return {
            "new_branch": new_branch,
            "guess": bounded(x[self.all_guess.at] + self.usual_guess, MOST_GUESS)[0],
            "slip": bounded(x[self.all_slip.at], MOST_SLIP)[0],
            "branches": branches,
            "items": items,
            "shares": self._named(network.tags["share"]),
        }

    def _named(self, shares: Array) -> dict[str, dict[str, float]]:
        """By the ids of the item and the competency."""
        tags, nodes, items = self.tree.tags, self.course.nodes, list(self.course.items)
        named: dict[str, dict[str, float]] = {}
        for index, competency, share in zip(
            tags.item, tags.competency, shares.tolist(), strict=True
        ):
            named.setdefault(items[index], {})[nodes[competency].id] = share
        return named


def _groups(tree: Structure, branches: int) -> Array:
    """Each item's competency, or for a shared item a number from `branches` up for its set."""
    group, spans = tree.parent[branches:].astype(int), tree.tags.spans
    shared = np.flatnonzero(spans["tags"])
    group[shared] = branches + np.unique(spans["first_step"][shared], return_inverse=True)[1]
    return group


def bounded(x: Array, most: float) -> Array:
    return _LEAST + (most - 2 * _LEAST) * curves.sigmoid(x)


def bounded_slope(x: Array, most: float) -> Array:
    share = curves.sigmoid(x)
    result: Array = (most - 2 * _LEAST) * share * (1 - share)
    return result


def positive(x: Array) -> Array:
    """Not exp, under which a larger mean slope would buy the items more freedom at no cost."""
    result: Array = np.logaddexp(0, x) + _LEAST
    return result


def _unbounded(value: float, most: float) -> float:
    return math.log(value / (most - value))
