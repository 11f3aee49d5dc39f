"""Builds the kernels' tables for one course under one set of parameters."""

from collections.abc import Iterator

import numpy as np

from knowtree.compiled import Array
from knowtree.course.tree import Course, Node
from knowtree.network import curves, text_priors
from knowtree.network.guessing import prior_elements
from knowtree.network.kernels.layout import APPLIED, INFORMS, TERMS, Network
from knowtree.network.parameters import BranchParameters, ItemParameters, Parameters


def assemble(course: Course, parameters: Parameters) -> Network:
    """A node with no parameters of its own, or an item with a corrected key, takes priors."""
    branches = [parameters.branches.get(id_, parameters.new_branch) for id_ in course.branches]
    items = list(_items(course, branches, parameters))
    correlation, shift = np.array([branch[:2] for branch in branches]).T
    correlation[0] = 0
    slope, intercept = np.array([item[1:3] for item in items]).T
    can = curves.can_do(slope, intercept, parameters.levels)
    element = np.array([(guess, 1 - slip) for item in items for guess, slip in item.elements])
    return tabulate(
        *structure(course),
        curves.transitions(correlation, shift, parameters.levels),
        np.vstack([_mastery(branches, parameters, course.thresholds.pass_mark), can]),
        element,
    )._replace(
        fade=np.array(parameters.fade),
        context=np.array(parameters.context),
        factors=_factors(course, parameters),
    )


def structure(course: Course) -> tuple[Array, Array]:
    """The network's `parent` and `first_element`. An item with no key has one element."""
    sizes = [len(node.elements) or 1 for node in course.nodes[len(course.branches) :]]
    return np.array([node.parent for node in course.nodes], np.int32), np.cumsum([0, *sizes])


def tabulate(
    parent: Array, first_element: Array, transition: Array, mastery: Array, element: Array
) -> Network:
    whole = np.multiply.reduceat(element, first_element[:-1])
    right = whole[:, :1] + mastery[len(transition) :] * (whole[:, 1:] - whole[:, :1])
    log_outcome = np.log(np.stack([1 - right, right], axis=1))
    return Network(
        parent,
        transition,
        mastery,
        first_element,
        element,
        whole,
        log_outcome,
        np.zeros(2),
        np.zeros(TERMS),
        np.zeros((0, 0)),
    )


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


def _items(
    course: Course, branches: list[BranchParameters], parameters: Parameters
) -> Iterator[ItemParameters]:
    seen = answered(course, parameters)
    shifts = text_priors.shifts(course, parameters.priors, seen).tolist()
    for node, shift in zip(course.nodes[len(branches) :], shifts, strict=True):
        if node.id in seen:
            yield parameters.items[node.id]
            continue
        competency, fitted = branches[node.parent], _fitted(course, node, parameters)
        elements = fitted.elements if fitted else prior_elements(node, parameters)
        yield ItemParameters("", competency.slope, competency.intercept + shift, elements)


def _factors(course: Course, parameters: Parameters) -> Array:
    size = max((len(own.loadings) for own in parameters.factors.values()), default=0)
    table = np.zeros((len(course.branches), 1 + size) if size else (0, 0))
    for id_, (applied, loadings) in parameters.factors.items():
        if (n := course.branches.get(id_)) and course.nodes[n].kind == "competency":
            table[n] = (APPLIED if applied else INFORMS, *loadings)
    return table


def _mastery(branches: list[BranchParameters], parameters: Parameters, pass_mark: float) -> Array:
    """A branch that was never fitted is judged on a typical item, so that its own do not matter."""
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
