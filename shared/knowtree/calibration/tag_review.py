"""Finds tags that the answers do not support, and competencies that a bank cannot tell apart."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from knowtree.course.tree import Course
from knowtree.network.model import Model

_LEAST_IMPORTANCE = 0.5
"""Of what equal tags would have. They start out equal, so only answers can bring one so low."""
_ALIKE = 0.9


class UnsupportedTag(NamedTuple):
    item: str
    competency: str
    importance: float


class TagReview(NamedTuple):
    unsupported: list[UnsupportedTag]
    """Tags whose competency hardly matters to who gets the item right."""
    alike: list[list[str]]
    """Groups of competencies, by id, that the bank cannot tell apart."""


def review_tags(model: Model) -> TagReview:
    """Both lists are in the order of the course, and are empty if no item is shared."""
    nodes, shape = model.course.nodes, model.shape
    tags = zip(
        shape.item.tolist(), shape.competency.tolist(), shape.importance.tolist(), strict=True
    )
    unsupported = []
    for index, competency, importance in tags if len(model.network.spans) else ():
        item = nodes[shape.branches + index]
        if importance * len(item.competencies) < _LEAST_IMPORTANCE:
            unsupported.append(UnsupportedTag(item.id, nodes[competency].id, importance))
    return TagReview(unsupported, _alike(model.course))


def _alike(course: Course) -> list[list[str]]:
    """Two are alike if nine in ten of the items that test either of them test both."""
    items = course.nodes[len(course.branches) :]
    together = Counter(
        pair for item in items if item.also for pair in combinations(sorted(item.competencies), 2)
    )
    groups: dict[int, frozenset[int]] = {}
    for (a, b), both in together.items():
        either = len(course.children[a]) + len(course.children[b]) - both
        if both >= _ALIKE * either:
            group = frozenset({a, b, *groups.get(a, ()), *groups.get(b, ())})
            groups |= dict.fromkeys(group, group)
    return [
        [course.nodes[n].id for n in group] for group in sorted(map(sorted, set(groups.values())))
    ]
