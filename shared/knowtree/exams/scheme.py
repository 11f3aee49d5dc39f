"""A paper's items in a course, and the marks that answers to them earn."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from knowtree.contracts.papers import PaperItem
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, listed
from knowtree.numerics.arrays import Array


class Scheme(NamedTuple):
    """Arrays over a paper's items."""

    nodes: Array
    points: Array
    wrong: Array
    omitted: Array

    @classmethod
    def of(cls, course: Course, paper: Sequence[PaperItem]) -> Self:
        """Raises for an item that the course lacks, or that is listed twice."""
        repeated = [item for item, count in Counter(row.item for row in paper).items() if count > 1]
        if repeated:
            raise KnowtreeError(f"the paper lists {listed(repeated)} more than once")
        nodes = np.array([course.find_item(row.item) for row in paper])
        return cls(
            nodes, *np.array([(row.points, row.wrong, row.omitted) for row in paper], float).T
        )

    @property
    def out_of(self) -> float:
        return round(float(self.points.sum()), 9)

    def earned(self, places: Array, scores: Array) -> Array:
        """The marks for answers with these scores, from 0 to 1, to the items at these places."""
        marks: Array = self.wrong[places] + scores * (self.points - self.wrong)[places]
        return marks

    def total(self, scores: Array) -> float:
        """One student's marks, from their score on each item, with NaN for a blank."""
        earned = self.earned(np.arange(len(scores)), scores)
        return round(float(np.where(np.isnan(scores), self.omitted, earned).sum()), 9)
