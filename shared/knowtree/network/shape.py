"""The tree as arrays, for questions about whole parts of it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knowtree.compiled import Array


class Shape:
    def __init__(self, parent: Array, depths: Sequence[int]) -> None:
        self.parent, self.branches = np.maximum(parent, 0).astype(np.intp), len(depths)
        self.competency = self.parent[self.branches :]
        """Of each item."""
        self._tiers = [np.flatnonzero(np.equal(depths, d)) for d in range(1, max(depths) + 1)]

    @cached_property
    def items(self) -> Array:
        """How many are beneath each branch."""
        items = np.bincount(self.competency, minlength=self.branches)
        for tier in reversed(self._tiers):
            np.add.at(items, self.parent[tier], items[tier])
        return items

    @cached_property
    def place(self) -> Array:
        """Each item's among its competency's, from 0 up to 1."""
        order = np.argsort(self.competency, kind="stable")
        ordered, rank = self.competency[order], np.empty(len(order))
        rank[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
        place: Array = rank / self.items[self.competency]
        return place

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
        inside = np.concatenate([inside, inside[self.competency]])
        inside[top] = True
        return inside
