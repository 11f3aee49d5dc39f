"""The tree as arrays, for questions about whole parts of it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knowtree.network.kernels.layout import Network
from knowtree.network.tagging import tags_of
from knowtree.numerics.arrays import Array


class Shape:
    def __init__(self, network: Network, depths: Sequence[int]) -> None:
        self.parent, self.branches = np.maximum(network.parent, 0).astype(np.intp), len(depths)
        self.first_competency = self.parent[self.branches :]
        """Of each item."""
        self.item, self.competency, tags = tags_of(network)
        self.importance = tags["importance"].copy()
        """With `item` and `competency`, a row for each competency of each item."""
        self._tiers = [np.flatnonzero(np.equal(depths, d)) for d in range(1, max(depths) + 1)]

    @cached_property
    def has_items(self) -> Array:
        """Whether any is beneath each branch."""
        found = np.bincount(self.competency, minlength=self.branches) > 0
        for tier in reversed(self._tiers):
            found[self.parent[tier[found[tier]]]] = True
        return found

    @cached_property
    def place(self) -> Array:
        """Each item's among those with the same first competency, from 0 up to 1."""
        first = self.first_competency
        order = np.argsort(first, kind="stable")
        ordered, rank = first[order], np.empty(len(order))
        rank[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
        place: Array = rank / np.bincount(first)[first]
        return place

    def testing(self, chosen: Array) -> Array:
        """For each item, whether it tests any of the competencies that are `chosen` [B]."""
        found: Array = chosen[self.first_competency]
        if len(self.item) > len(found):
            found[self.item[chosen[self.competency]]] = True
        return found

    def homes(self, tops: Sequence[int] | Array) -> Array:
        """For each branch, the nearest of these branches that it is or is beneath, or -1."""
        home = np.full(self.branches, -1)
        home[tops] = tops
        for tier in self._tiers:
            home[tier] = np.maximum(home[tier], home[self.parent[tier]])
        return home

    def beneath(self, top: int) -> Array:
        """Whether each node is this one, or is beneath it."""
        inside = self.homes([top] if top < self.branches else np.empty(0, int)) >= 0
        inside = np.concatenate([inside, self.testing(inside)])
        inside[top] = True
        return inside
