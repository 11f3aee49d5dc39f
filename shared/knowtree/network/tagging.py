"""The tables of a course's shared items: those that test several competencies.

Each such competency is a *tag* of the item, with a share; an item's shares add up to 1. A student
can do the item if they can do every tag's part. At a level where the item's own curve gives odds
of failing, a part has its share of those odds:

    g_j[k] = 1 / (1 + share_j (1 - can[k]) / can[k])        P(can | levels) = prod_j g_j[k_j]

So a student who is at one level in them all finds the item much as hard as if it had one tag.

A tag's *importance* is the chance that a student of the usual population fails its part, over the
sum of those chances for the item. On a steep item, a tag with a tiny share can still be important.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from knowtree.course.tree import Course
from knowtree.network.curves import usual_shares
from knowtree.network.kernels.layout import LEAST, SPAN, STEP, TAG, Network
from knowtree.numerics.arrays import Array


class Tagging(NamedTuple):
    """An item's T tags are together, in the order of their competencies' ids.

    So no result depends on the order in which a file lists them.
    """

    spans: Array
    steps: Array
    item: Array
    """[T]: the place of each tag's item among the items."""
    competency: Array
    """[T]"""

    def equal_shares(self) -> Array:
        shares: Array = 1 / self.spans["tags"][self.item]
        return shares

    def normalised(self, weights: Array) -> Array:
        """Shares in proportion to these weights [T]."""
        shares: Array = weights / np.bincount(self.item, weights)[self.item]
        return shares


def tagging(course: Course) -> Tagging:
    """All four arrays are empty if no item is shared."""
    items = course.nodes[len(course.branches) :]
    shared = [index for index, item in enumerate(items) if item.also]
    spans = np.zeros(len(items) if shared else 0, SPAN)
    steps: list[tuple[int, int, int]] = []
    places: dict[tuple[int, ...], tuple[int, int]] = {}
    competencies: list[int] = []
    for index in shared:
        tested = tuple(sorted(items[index].competencies, key=lambda n: course.nodes[n].id))
        if tested not in places:
            new_steps = _steps(course, tested)
            places[tested] = (len(steps), len(new_steps))
            steps += new_steps
        spans[index] = (*places[tested], len(competencies), len(tested), 0)
        competencies += tested
    # The others go first, since they say which of a shared item's competencies is to blame.
    ranked = sorted(range(len(spans)), key=lambda index: (bool(items[index].also), items[index].id))
    spans["rank"][ranked] = np.arange(len(spans))
    owners = np.repeat(np.arange(len(spans)), spans["tags"])
    return Tagging(spans, np.array(steps, STEP), owners, np.array(competencies, np.intp))


def _steps(course: Course, competencies: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """The fields of STEP, for an item that tests these."""
    topics = set()
    for n in competencies:
        while n:
            n = course.nodes[n].parent
            topics.add(n)
    nodes = [*sorted(topics), *competencies]
    parents = [course.nodes[n].parent for n in nodes]
    children = Counter(parents)
    return [
        (n, nodes.index(parent) if n else -1, max(children[n] - 1, 0))
        for n, parent in zip(nodes, parents, strict=True)
    ]


def shares_from(course: Course, tags: Tagging, fitted: Mapping[str, Mapping[str, float]]) -> Array:
    """[T], from those that were fitted by item and competency. A new tag gets an equal share."""
    weights, items = tags.equal_shares(), course.nodes[len(course.branches) :]
    for tag, (index, n) in enumerate(
        zip(tags.item.tolist(), tags.competency.tolist(), strict=True)
    ):
        known = fitted.get(items[index].id, {})
        if known:
            weights[tag] = known.get(course.nodes[n].id, 1 / len(known))
    return tags.normalised(weights)


def part_curves(tags: Tagging, can: Array, shares: Array) -> Array:
    """g [T, K], from each item's own curve [items, K]."""
    item_can = can[tags.item]
    curves: Array = np.maximum(item_can / (item_can + shares[:, None] * (1 - item_can)), LEAST)
    return curves


def weighed(tags: Tagging, shares: Array, parts: Array) -> Array:
    """[T] of TAG, from the shares and the curves of the parts."""
    table = np.empty(len(shares), TAG)
    risk = np.einsum("tk,k->t", 1 - parts, usual_shares(parts.shape[1]))
    table["share"], table["importance"] = shares, tags.normalised(risk + LEAST)
    return table


def at_one_level(spans: Array, can: Array, parts: Array) -> Array:
    """[items, K]: P(can) for a student who is at one level in all of an item's competencies."""
    if not len(spans):
        return can
    is_shared, together = spans["tags"] > 0, can.copy()
    together[is_shared] = np.multiply.reduceat(parts, spans["first_tag"][is_shared])
    return together


def are_shared(network: Network, nodes: Array) -> Array:
    """Whether each of these nodes is a shared item."""
    return np.isin(nodes, len(network.transition) + np.flatnonzero(network.spans["tags"]))


def tags_of(network: Network) -> tuple[Array, Array, Array]:
    """A row for each competency of each item, shared or not, in the order of the items.

    The columns are the item's place among the items, the competency, and its TAG.
    """
    spans, first = network.spans, network.parent[len(network.transition) :].astype(np.intp)
    if not len(spans):
        return np.arange(len(first)), first, np.ones(len(first), TAG)
    item = np.repeat(np.arange(len(first)), np.maximum(spans["tags"], 1))
    competency, weights = first[item], np.ones(len(item), TAG)
    is_tag = spans["tags"][item] > 0
    span = spans[item[is_tag]]
    tag = np.arange(len(span)) - span["first_tag"]
    steps = span["first_step"] + span["steps"] - span["tags"] + tag
    competency[is_tag], weights[is_tag] = network.steps["node"][steps], network.tags
    return item, competency, weights
