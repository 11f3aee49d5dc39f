"""The two-class network: each course is reached or not, given its parents. Queries go through a
junction tree, for many students at once."""

from functools import cached_property
from itertools import combinations
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree.numerics.arrays import Array

LEAST = 1e-6
"""No table is surer than this, so no combination of grades is impossible."""
WIDEST = 16
_CELLS_A_CHUNK = 1_000_000


class Family(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    parents: tuple[int, ...]
    reached: tuple[Annotated[float, Field(ge=LEAST, le=1 - LEAST)], ...]
    """For each combination of the parents, the first of which changes slowest."""


class _Clique(NamedTuple):
    courses: tuple[int, ...]
    parent: int
    table: Array
    """An axis for each course, and one of length 1 for the students."""


def cliques_of(parents: list[tuple[int, ...]]) -> list[tuple[tuple[int, ...], int]]:
    """A junction tree of the moral graph: each clique's courses, and the earlier one it joins."""
    import networkx as nx

    moral: nx.Graph[int] = nx.empty_graph(len(parents))
    for course, its_parents in enumerate(parents):
        moral.add_edges_from(combinations(sorted((course, *its_parents)), 2))
    tree = nx.approximation.treewidth_min_degree(moral)[1]
    root = next(iter(tree))
    found, places = [(tuple(sorted(root)), -1)], {root: 0}
    for above, clique in nx.bfs_edges(tree, root):
        places[clique] = len(found)
        found.append((tuple(sorted(clique)), places[above]))
    return found


class TwoClass(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    families: tuple[Family, ...]
    order: tuple[int, ...]
    """Every course, parents first."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sorted(self.order) != list(range(len(self.families))):
            raise ValueError("the order does not match the courses")
        earlier: set[int] = set()
        for course in self.order:
            parents, reached = self.families[course].parents, self.families[course].reached
            if len(earlier.intersection(parents)) < len(parents):
                raise ValueError("a course's parents must come before it")
            if len(reached) != 2 ** len(parents):
                raise ValueError("a table does not match its parents")
            earlier.add(course)
        return self

    @cached_property
    def cliques(self) -> list[_Clique]:
        """Raises ValueError for a network that is too tangled to query."""
        shape = cliques_of([family.parents for family in self.families])
        widest = max(len(courses) for courses, _ in shape)
        if widest > WIDEST:
            raise ValueError(f"a query would join {widest} courses at once; the limit is {WIDEST}")
        cliques = [
            _Clique(members, above, np.ones((2,) * len(members) + (1,))) for members, above in shape
        ]
        for course, family in enumerate(self.families):
            members, reached = (course, *family.parents), np.array(family.reached)
            table = np.reshape([1 - reached, reached], (2,) * len(members))
            home = next(clique for clique in cliques if set(members) <= set(clique.courses))
            home.table[:] *= _spread(table.transpose(np.argsort(members))[..., None], members, home)
        return cliques

    def forecast(self, reached: Array, asked: Array) -> Array:
        """`reached` [S, C] is 1, 0 or NaN. The result is [S, asked], NaN where that is known."""
        codes = np.where(np.isnan(reached), 2, reached).astype(np.uint8, order="C")
        size = len(self.families)
        keys = codes @ 3 ** np.arange(size) if size < 40 else codes.view(f"V{size}").ravel()
        _, first, back = np.unique(keys, return_index=True, return_inverse=True)
        step = max(1, _CELLS_A_CHUNK // sum(clique.table.size for clique in self.cliques))
        parts = [
            self._marginals(codes[first[at : at + step]].T, asked)
            for at in range(0, len(first) or 1, step)
        ]
        return np.where(codes[:, asked] == 2, np.concatenate(parts)[back], np.nan)

    def _marginals(self, codes: Array, asked: Array) -> Array:
        """Hugin's two passes. Each message is scaled to sum to 1, so none underflows."""
        cliques, students = self.cliques, codes.shape[1]
        homes = {course: n for n, clique in enumerate(cliques) for course in clique.courses}
        beliefs = [np.repeat(clique.table, students, axis=-1) for clique in cliques]
        for course, n in homes.items():
            possible = np.array([codes[course] != 1, codes[course] != 0])
            beliefs[n] *= _spread(possible, (course,), cliques[n])
        sent = {}
        for n in range(len(cliques) - 1, 0, -1):
            above = cliques[n].parent
            shared = tuple(set(cliques[n].courses) & set(cliques[above].courses))
            sent[n] = shared, _summed(beliefs[n], shared, cliques[n])
            beliefs[above] *= _spread(sent[n][1], shared, cliques[above])
        needed = {homes[course] for course in asked.tolist()}
        for n in range(len(cliques) - 1, 0, -1):
            needed |= {cliques[n].parent} if n in needed else set()
        for n in sorted(needed - {0}):
            (shared, up), above = sent[n], cliques[n].parent
            down = _summed(beliefs[above], shared, cliques[above])
            beliefs[n] *= _spread(down / np.where(up > 0, up, 1), shared, cliques[n])
        out = np.empty((students, len(asked)))
        for place, course in enumerate(asked.tolist()):
            out[:, place] = _summed(beliefs[homes[course]], (course,), cliques[homes[course]])[1]
        return out


def _spread(table: Array, courses: tuple[int, ...], clique: _Clique) -> Array:
    """A table over some courses, in rising order, with the clique's axes."""
    return table.reshape(*(1 + (course in courses) for course in clique.courses), table.shape[-1])


def _summed(belief: Array, courses: tuple[int, ...], clique: _Clique) -> Array:
    others = tuple(axis for axis, course in enumerate(clique.courses) if course not in courses)
    table: Array = belief.sum(axis=others)
    table /= table.sum(axis=tuple(range(len(courses))))
    return table
