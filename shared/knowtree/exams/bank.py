"""What a blueprint needs to know of each of a course's items."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from knowtree.contracts.items import ItemEstimate
from knowtree.course.details import number_of
from knowtree.course.tree import Course
from knowtree.items import standing
from knowtree.network.model import Model, kept_with_model
from knowtree.numerics.arrays import Array

if TYPE_CHECKING:
    from knowtree.items.points import PointsModel


class Bank(NamedTuple):
    """Over the course's items, in its order."""

    estimates: list[ItemEstimate]
    p_correct: Array
    points: Array
    """The course's, or else the suggested ones, or else 1."""
    seconds: Array
    """As measured, or else the course's, or else the median of those. NaN if no item has any."""
    types: list[str]


@kept_with_model
def bank_of(model: Model, suggester: PointsModel | None) -> Bank:
    course, estimates = model.course, standing.estimates(model, suggester)
    points, seconds = [], []
    for estimate in estimates:
        given = number_of(course, estimate["item"], "points")
        points.append((estimate["points"] or 1) if given is None or given < 0 else given)
        seconds.append(estimate["seconds"] or number_of(course, estimate["item"], "seconds"))
    times = np.array(seconds, float)
    is_known = times >= 0
    times[~is_known] = np.median(times[is_known]) if is_known.any() else np.nan
    p_correct = np.array([estimate["p_correct"] for estimate in estimates])
    types = [type_of(course, item) for item in course.items]
    return Bank(estimates, p_correct, np.array(points, float), times, types)


def folded_type(name: str) -> str:
    """A type without the differences of case and spacing that people do not mean."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def type_of(course: Course, item: str) -> str:
    """Its `question_type`, or else the type of its key."""
    elements = course.nodes[course.items[item]].elements
    of_key = elements[0].type if len(elements) == 1 else ""
    return course.details.get(item, {}).get("question_type", of_key)
