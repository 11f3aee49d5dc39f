"""The score that a student at each level can expect on an item, and on a branch's items."""

import numpy as np

from knowtree.compiled import Array
from knowtree.network import curves
from knowtree.network.kernels.layout import Network


def expected_scores(network: Network, counted: Array | None = None) -> tuple[Array, Array, Array]:
    """Return each branch's mean score [B, K], its spread at one level [B], and its items [B].

    A topic's children vary around its level, and that is the spread. At the outer levels, which
    stand for everything beyond them, the children are taken to be there too. `counted`
    chooses among the items.
    """
    branches, levels = network.transition.shape[:2]
    chosen = slice(None) if counted is None else counted
    score, competency = _item_scores(network)[chosen], network.parent[branches:][chosen]
    total, variance = np.zeros((2, branches, levels))
    np.add.at(total, competency, score)
    items = np.bincount(competency, minlength=branches)
    outer = curves.outer(levels)
    for n in range(branches - 1, 0, -1):
        parent = network.parent[n]
        mean = network.transition[n] @ total[n]
        variance[parent] += network.transition[n] @ (variance[n] + total[n] ** 2) - mean**2
        total[parent] += np.where(outer, total[n], mean)
        items[parent] += items[n]
    share = 1 / np.maximum(items, 1)
    spread = np.sqrt(np.maximum(variance, 0) @ curves.usual_shares(levels)) * share
    return np.maximum.accumulate(total * share[:, None], axis=1), spread, items


def item_statistics(network: Network) -> tuple[Array, Array]:
    """Over the model's whole population: each item's mean score, and the correlation of a right
    answer with the level of its competency."""
    branches, levels = network.transition.shape[:2]
    shares = network.transition[:, 0].copy()
    for n in range(1, branches):
        shares[n] = shares[network.parent[n]] @ network.transition[n]
    shares, score = shares[network.parent[branches:]], _item_scores(network)
    away = curves.grid(levels) - (shares @ curves.grid(levels))[:, None]
    rate = (shares * score).sum(axis=1)
    spreads = np.sqrt(rate * (1 - rate) * (shares * away**2).sum(axis=1))
    return rate, (shares * score * away).sum(axis=1) / np.maximum(spreads, 1e-12)


def _item_scores(network: Network) -> Array:
    """[items, K]"""
    sizes = np.diff(network.first_element)[:, None]
    low, high = (np.add.reduceat(network.element, network.first_element[:-1]) / sizes).T
    score: Array = low[:, None] + network.mastery[len(network.transition) :] * (high - low)[:, None]
    return score
