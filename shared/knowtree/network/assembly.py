"""Builds the kernels' tables for one course under one set of parameters."""

import math
from collections.abc import Iterator
from itertools import compress
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from knowtree.course.tree import Course, Node
from knowtree.network import curves, tagging, text_priors
from knowtree.network.guessing import prior_elements
from knowtree.network.kernels.layout import APPLIED, INFORMS, Network
from knowtree.network.parameters import BranchParameters, ItemParameters, Parameters
from knowtree.numerics.arrays import Array

_DAY = 86_400 * 1_000_000
_LEAST_QUESTIONS = 2


class Structure(NamedTuple):
    """The parts of a network that only the course decides."""

    parent: Array
    first_element: Array
    template: Array
    joined: Array
    """[B]: whether the branch is an only child that shares its parent's level."""
    lowest: Array
    """[B]: the last of the chain of joined branches that begins here."""
    least_questions: Array
    tags: tagging.Tagging


def structure(course: Course, parameters: Parameters) -> Structure:
    """An item with no key has one element."""
    branches = len(course.branches)
    parent = np.array([node.parent for node in course.nodes], np.int32)
    sizes = [len(node.elements) or 1 for node in course.nodes[branches:]]
    children = np.bincount(parent[1:], minlength=branches)
    joined = (children[parent[:branches]] == 1) & parameters.joins_only_child
    joined[0] = False
    tags = tagging.tagging(course)
    lowest, items = np.arange(branches), _items_at(course, tags)
    for n in range(branches - 1, 0, -1):
        items[parent[n]] += items[n]
        if joined[n]:
            lowest[parent[n]] = lowest[n]
    return Structure(
        parent,
        np.cumsum([0, *sizes]),
        np.array([item in course.templates for item in course.items], np.bool_),
        joined,
        lowest,
        np.minimum(items, _LEAST_QUESTIONS),
        tags,
    )


def counted_items(course: Course) -> Array:
    """For each item, whether its answers count in verdicts."""
    return np.array([item not in course.uncounted for item in course.items], np.bool_)


def _items_at(course: Course, tags: tagging.Tagging) -> Array:
    """[B]: counts whose sum over a branch and all beneath it is its number of counted items."""
    branches = len(course.branches)
    is_counted = counted_items(course)
    tested = [
        n for node in compress(course.nodes[branches:], is_counted) for n in node.competencies
    ]
    counts = np.bincount(np.array(tested, int), minlength=branches)
    shared = tags.spans[is_counted] if len(tags.spans) else tags.spans
    for first, size in shared[["first_step", "steps"]][shared["tags"] > 0].tolist():
        steps = tags.steps[first : first + size]
        counts[steps["node"]] -= steps["overlap"]
    return counts


def assemble(course: Course, parameters: Parameters) -> Network:
    """A node with no parameters of its own, or an item with a corrected key, takes priors."""
    tree = structure(course, parameters)
    branches = [parameters.branches.get(id_, parameters.new_branch) for id_ in course.branches]
    items = list(item_parameters(course, parameters))
    correlation, shift = np.array([branch[:2] for branch in branches]).T
    correlation[0] = 0
    transition = curves.transitions(
        correlation, shift, tree.joined, parameters.levels, parameters.tail
    )
    slope, intercept = np.array([item[1:3] for item in items]).T
    can = curves.can_do(slope, intercept, parameters.levels)
    mastery = mastery_curves(branches, parameters, course.thresholds.pass_mark)[tree.lowest]
    element = np.array([(guess, 1 - slip) for item in items for guess, slip in item.elements])
    shares = tagging.shares_from(course, tree.tags, parameters.shares)
    network = tabulate(tree, parameters, transition, np.vstack([mastery, can]), element, shares)
    return network._replace(factors=_factors(course, parameters))


def tabulate(
    tree: Structure,
    parameters: Parameters,
    transition: Array,
    mastery: Array,
    element: Array,
    shares: Array,
) -> Network:
    """A network of these tables, with no factors. `parameters` gives only the rules."""
    whole = np.multiply.reduceat(element, tree.first_element[:-1])
    spans, can = tree.tags.spans, mastery[len(transition) :]
    parts = tagging.part_curves(tree.tags, can, shares)
    right = whole[:, :1] + tagging.at_one_level(spans, can, parts) * (whole[:, 1:] - whole[:, :1])
    # Until a fit has shown how well competencies go together, one answer is not enough.
    least_answers = 1 if parameters.items else 2
    return Network(
        parent=tree.parent,
        transition=transition,
        upward=transition.transpose(0, 2, 1).copy(),
        mastery=mastery,
        first_element=tree.first_element,
        element=element,
        whole=whole,
        log_outcome=np.log(np.stack([1 - right, right], axis=1)),
        typical=np.einsum("ik,k->i", right, curves.usual_shares(parameters.levels)),
        template=tree.template,
        **_rates(parameters),
        factors=np.zeros((0, 0)),
        least_questions=tree.least_questions,
        least_answers=least_answers if parameters.needs_support else 0,
        spans=spans,
        steps=tree.tags.steps,
        tags=tagging.weighed(tree.tags, shares, parts),
        tag_can=parts,
        most_tags=int(spans["tags"].max(initial=1)),
        most_steps=int(spans["steps"].max(initial=0)),
    )


def with_rates(network: Network, parameters: Parameters) -> Network:
    """The same tables, with these parameters' weights for answers and for their context."""
    return network._replace(**_rates(parameters))


def _rates(parameters: Parameters) -> dict[str, Any]:
    half_life = parameters.half_life
    return {
        "repeats": np.array([1.0, *parameters.repeats, 0.0]),
        "ageing": parameters.ageing,
        "fade": np.array(parameters.fade),
        "decay": 0.0 if half_life is None else math.log(2) / (half_life * _DAY),
        "attempts_resume": parameters.attempts_resume,
        "context": np.array(parameters.context),
    }


def answered(course: Course, parameters: Parameters) -> set[str]:
    """The items whose parameters rest on answers that were given under their present key."""
    return {
        item
        for item, n in course.items.items()
        if _fitted(course, course.nodes[n], parameters)
        and (item not in parameters.measured or parameters.measured[item].answers)
    }


def _fitted(course: Course, node: Node, parameters: Parameters) -> ItemParameters | None:
    key = course.keys.get(node.id, "")
    fitted = parameters.items.get(node.id)
    if fitted and len(fitted.elements) == (len(node.elements) or 1):
        fitted_key = fitted.key or course.late_keys.get(node.id, key)
        if not key or fitted_key == key:
            return fitted
    return None


def item_parameters(course: Course, parameters: Parameters) -> Iterator[ItemParameters]:
    """Each item's fitted ones, or else its priors."""
    branches = [parameters.branches.get(id_, parameters.new_branch) for id_ in course.branches]
    seen = answered(course, parameters)
    shifts = text_priors.shifts(course, parameters.priors, seen).tolist()
    for node, shift in zip(course.nodes[len(branches) :], shifts, strict=True):
        if node.id in seen:
            yield parameters.items[node.id]
            continue
        fitted = _fitted(course, node, parameters)
        elements = fitted.elements if fitted else prior_elements(node, parameters)
        slope = fmean([branches[n].slope for n in node.competencies])
        intercept = fmean([branches[n].intercept for n in node.competencies])
        yield ItemParameters("", slope, intercept + shift, elements)


def _factors(course: Course, parameters: Parameters) -> Array:
    size = max((len(factors.loadings) for factors in parameters.factors.values()), default=0)
    table = np.zeros((len(course.branches), 1 + size) if size else (0, 0))
    for id_, (applied, loadings) in parameters.factors.items():
        n = course.branches.get(id_)
        if n and course.nodes[n].kind == "competency":
            table[n] = (APPLIED if applied else INFORMS, *loadings)
    return table


def mastery_curves(
    branches: list[BranchParameters], parameters: Parameters, pass_mark: float
) -> Array:
    """[branches, K]. One that was never fitted is judged on a typical item, not on its own."""
    new = parameters.new_branch
    can = curves.can_do(np.array([new.slope]), np.array([new.intercept]), parameters.levels)[0]
    typical = parameters.guess + can * (1 - parameters.slip - parameters.guess)
    expected = np.array([branch.expected or typical for branch in branches])
    softness = curves.softness(np.array([branch.spread for branch in branches]))
    mastery = curves.mastery((expected - pass_mark) / softness)
    for n, branch in enumerate(branches):
        if branch.judged:
            mastery[n] = branch.judged
    return mastery
