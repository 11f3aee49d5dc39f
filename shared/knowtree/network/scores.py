"""The score that a student at each level can expect on an item, and on a branch's items."""

from collections import defaultdict

import numpy as np

from knowtree.network import curves, tagging
from knowtree.network.kernels.layout import Network
from knowtree.network.totals import Totals, level_shares
from knowtree.numerics.arrays import Array


def expected_scores(network: Network, counted: Array | None = None) -> tuple[Array, Array, Array]:
    """Return each branch's mean score [B, K], its spread at one level [B], and its items [B].

    A topic's children vary around its level, and that is the spread. At the outer levels, which
    stand for everything beyond them, the children are taken to be there too. `counted`
    chooses among the items. A shared item counts in each competency by that one's share, with
    the others at the same level.
    """
    branches, levels = network.transition.shape[:2]
    item, competency, tags = tagging.tags_of(network)
    weight = tags["share"] if counted is None else tags["share"] * counted[item]
    total, variance = np.zeros((2, branches, levels))
    np.add.at(total, competency, weight[:, None] * item_scores(network)[item])
    items = np.bincount(competency, weight, branches)
    outer = curves.outer(levels)
    for n in range(branches - 1, 0, -1):
        parent = network.parent[n]
        mean = network.transition[n] @ total[n]
        variance[parent] += network.transition[n] @ (variance[n] + total[n] ** 2) - mean**2
        total[parent] += np.where(outer, total[n], mean)
        items[parent] += items[n]
    share = 1 / np.where(items > 0, items, 1)
    spread = np.sqrt(np.maximum(variance, 0) @ curves.usual_shares(levels)) * share
    return np.maximum.accumulate(total * share[:, None], axis=1), spread, items


def score_totals(network: Network, counted: Array) -> Totals:
    """The expected scores of each branch's items, counted as in `expected_scores`."""
    item, competency, tags = tagging.tags_of(network)
    weighted = np.zeros(network.transition.shape[:2])
    weight = tags["share"] * counted[item]
    np.add.at(weighted, competency, weight[:, None] * item_scores(network)[item])
    return Totals(network, weighted, np.bincount(competency, weight, len(weighted)))


def item_statistics(network: Network) -> tuple[Array, Array]:
    """Over the model's whole population: each item's mean score, and the correlation of a right
    answer with the level of its competency."""
    levels, shares = network.mastery.shape[1], level_shares(network)
    item, competency, tags = tagging.tags_of(network)
    by_tag, score = tags["importance"][:, None] * shares[competency], item_scores(network)
    shares = np.add.reduceat(by_tag, np.searchsorted(item, np.arange(len(score))))
    away = curves.grid(levels) - (shares @ curves.grid(levels))[:, None]
    rate = (shares * score).sum(axis=1)
    spreads = np.sqrt(rate * (1 - rate) * (shares * away**2).sum(axis=1))
    discrimination = (shares * score * away).sum(axis=1) / np.maximum(spreads, 1e-12)
    # Students are not at one level in all competencies, which makes a shared item harder.
    shared = np.flatnonzero(network.spans["tags"])
    rate[shared] = scores_by_course_level(network)[shared] @ network.transition[0, 0]
    return rate, discrimination


def scores_by_course_level(network: Network) -> Array:
    """[items, K]: each item's expected score at each level of the whole course."""
    from_course = np.empty_like(network.transition)
    from_course[0] = np.eye(from_course.shape[1])
    for n in range(1, len(from_course)):
        from_course[n] = from_course[network.parent[n]] @ network.transition[n]
    items = slice(len(from_course), None)
    can = np.einsum("ikj,ij->ik", from_course[network.parent[items]], network.mastery[items])
    _set_shared_chances(network, can)
    return _scores(network, can)


def _set_shared_chances(network: Network, can: Array) -> None:
    """In `can` [items, K], write P(can) of each shared item at each level of the whole course.

    It calls no kernel, since the services that need it compile none.
    """
    same_tags = defaultdict(list)
    for index, (first_step, steps, _, tags, _) in enumerate(network.spans.tolist()):
        if tags:
            same_tags[first_step, steps, tags].append(index)
    for (first_step, steps, tags), items in same_tags.items():
        below = np.ones((steps, len(items), network.mastery.shape[1]))
        first_tags = network.spans["first_tag"][items]
        below[-tags:] = network.tag_can[np.arange(tags)[:, None] + first_tags]
        for step in range(steps - 1, 0, -1):
            node, above, _ = network.steps[first_step + step]
            below[above] *= below[step] @ network.transition[node].T
        can[items] = below[0]


def item_scores(network: Network) -> Array:
    """[items, K]"""
    can = network.mastery[len(network.transition) :]
    return _scores(network, tagging.at_one_level(network.spans, can, network.tag_can))


def _scores(network: Network, can: Array) -> Array:
    """The expected score at each chance [items, any] of being able to do an item."""
    sizes = np.diff(network.first_element)[:, None]
    low, high = (np.add.reduceat(network.element, network.first_element[:-1]) / sizes).T
    score: Array = low[:, None] + can * (high - low)[:, None]
    return score
