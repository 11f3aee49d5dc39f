"""Builds the kernels' tables for one course under one set of parameters."""

import numpy as np

from knowtree.compiled import Array
from knowtree.course.tree import Course, Node
from knowtree.network import curves
from knowtree.network.kernels.layout import TERMS, Network
from knowtree.network.parameters import BranchParameters, ItemParameters, Parameters

_LEAST_CHANCE = 0.01


def assemble(course: Course, parameters: Parameters) -> Network:
    """A node with no parameters of its own, or an item with a corrected key, takes priors."""
    branches = [parameters.branches.get(id_, parameters.new_branch) for id_ in course.branches]
    nodes = course.nodes[len(branches) :]
    items = [_item(course, node, branches[node.parent], parameters) for node in nodes]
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
    )._replace(fade=np.array(parameters.fade), context=np.array(parameters.context))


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
    )


def chances_of(item: Node) -> list[float | None]:
    """The chance of guessing each element, or None where it is not known."""
    chances = [element.chance for element in item.elements] or [None]
    return [None if chance is None else min(max(chance, _LEAST_CHANCE), 0.5) for chance in chances]


def prior_elements(item: Node, parameters: Parameters) -> tuple[tuple[float, float], ...]:
    """Each element's guess and slip, before the item has been answered."""
    return tuple((chance or parameters.guess, parameters.slip) for chance in chances_of(item))


def _item(
    course: Course, node: Node, competency: BranchParameters, parameters: Parameters
) -> ItemParameters:
    key = course.keys.get(node.id, "")
    fitted = parameters.items.get(node.id)
    if fitted and len(fitted.elements) == (len(node.elements) or 1):
        fitted_key = fitted.key or course.late_keys.get(node.id, key)
        if not key or fitted_key == key:
            return fitted
    elements = prior_elements(node, parameters)
    return ItemParameters(key, competency.slope, competency.intercept, elements)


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
