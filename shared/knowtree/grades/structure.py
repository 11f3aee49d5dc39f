"""Learns the two-class network with pgmpy, by the method of Liu and Li.

A graph of strong correlations puts the courses in order, K2 picks each one's parents from those
before it, and the tables are smoothed counts. Each test, score and table uses the students who have
the grades that it needs, whatever else they lack.
"""

from collections.abc import Callable, Sequence

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.ci_tests import GSq
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator
from pgmpy.structure_score import K2
from scipy.special import xlogy

from knowtree.grades.covariance import correlations
from knowtree.grades.network import LEAST, Family, TwoClass, cliques_of
from knowtree.numerics.arrays import Array

STRONG = 0.65
_MOST_PARENTS, _WIDEST = 4, 8
_MOST_TRIED, _CLOSE = 8, 0.5
_TESTED_STUDENTS, _SEARCHED_STUDENTS = 5000, 20_000
_PSEUDO_STUDENTS = 2


def fit_network(
    values: Array, reached: Array, curriculum: Sequence[int], progress: Callable[[str], None]
) -> TwoClass:
    progress("Ordering the courses")
    order = ordered(values, reached, curriculum)
    parents: list[tuple[int, ...]] = [() for _ in order]
    for place, course in enumerate(order):
        progress(f"K2 search: course {place + 1} of {len(order)}")
        sample = reached[np.flatnonzero(~np.isnan(reached[:, course]))[:_SEARCHED_STUDENTS]]
        while len(parents[course]) < _MOST_PARENTS:
            parent = _next_parent(sample, course, order[:place], parents)
            if parent is None:
                break
            parents[course] = tuple(sorted((*parents[course], parent)))
            sample = sample[~np.isnan(sample[:, parent])]
    return TwoClass(families=_families(reached, parents), order=tuple(order))


def ordered(values: Array, reached: Array, curriculum: Sequence[int]) -> list[int]:
    """Edges are added strongest first, so the one that would close a cycle is its weakest. Where
    the curriculum is silent, the course that correlates more with the rest comes first."""
    r = correlations(values)[0] * (1 - np.eye(values.shape[1]))
    places = {course: place for place, course in enumerate(curriculum)}
    central = (-r.sum(axis=0)).round(9).tolist()
    graph: nx.DiGraph[int] = nx.empty_graph(len(r), nx.DiGraph)
    nx.add_path(graph, curriculum)
    some = reached[:: len(reached) // _TESTED_STUDENTS + 1]
    for pair in sorted(np.argwhere(np.triu(r) > STRONG).tolist(), key=lambda p: -r[p[0], p[1]]):
        one, other = sorted(pair, key=central.__getitem__)
        if (one in places and other in places) or any(
            nx.has_path(graph, *ends) for ends in ((one, other), (other, one))
        ):
            continue
        between = int(np.minimum(r[one], r[other]).argmax())
        given = [between] if min(r[one, between], r[other, between]) > STRONG else []
        if not _is_independent(some, one, other, given):
            graph.add_edge(one, other)
    return list(nx.lexicographical_topological_sort(graph, lambda n: (central[n], n)))


def _is_independent(reached: Array, one: int, other: int, given: list[int]) -> bool:
    """The G test, whose statistic is 2 N times the conditional mutual information."""
    frame = _frame(reached, [one, other, *given])
    return not len(frame) or bool(GSq(frame)(str(one), str(other), list(map(str, given))))


def _next_parent(
    rows: Array, course: int, earlier: list[int], parents: list[tuple[int, ...]]
) -> int | None:
    """K2 scores the candidates that tell most, of those that keep a query quick.

    A K2 gain is the information, less log(N + 1) at most for each row of the wider table. So one
    that is far above that is taken without scoring.
    """
    its_parents = parents[course]
    candidates = [other for other in earlier if other not in its_parents]
    told = _information(rows[:, course], rows[:, list(its_parents)], rows[:, candidates])
    gains: dict[int, float] = {}
    least = 1e-9
    for place in np.argsort(-told, kind="stable")[:_MOST_TRIED]:
        if told[place] < least:
            break
        candidate = candidates[int(place)]
        wider = tuple(sorted((*its_parents, candidate)))
        shape = cliques_of([*parents[:course], wider, *parents[course + 1 :]])
        if max(len(clique) for clique, _ in shape) > _WIDEST:
            continue
        if not gains and told[place] > 2 ** len(wider) * np.log1p(len(rows)):
            return candidate
        frame = _frame(rows, [course, *wider])
        score = K2(frame, {name: [0, 1] for name in frame}).local_score
        after, before = (score(str(course), tuple(map(str, each))) for each in (wider, its_parents))
        gains[candidate], least = after - before, max(least, told[place] - _CLOSE)
    return max(gains, key=gains.__getitem__) if max(gains.values(), default=0) > 1e-9 else None


def _information(child: Array, parents: Array, candidates: Array) -> Array:
    """N times the mutual information of the child and each candidate, given the parents."""
    cell = (np.column_stack([child, parents]) @ 2 ** np.arange(parents.shape[1] + 1)).astype(int)
    member = np.eye(2 ** (parents.shape[1] + 1), dtype=np.float32)[cell].T
    counts = np.array([member @ (candidates == side).astype(np.float32) for side in (0, 1)], float)
    counts = counts.reshape(2, len(member) // 2, 2, candidates.shape[1])
    terms = (counts, counts.sum(axis=(0, 2), keepdims=True))
    margins = (counts.sum(axis=0, keepdims=True), counts.sum(axis=2, keepdims=True))
    more, less = (sum(xlogy(n, n).sum(axis=(0, 1, 2)) for n in each) for each in (terms, margins))
    return np.asarray(more - less)


def _families(reached: Array, parents: list[tuple[int, ...]]) -> tuple[Family, ...]:
    """A combination of parents that no student had gets the course's own rate."""
    names = list(map(str, range(len(parents))))
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(names)
    network.add_edges_from(
        [(names[p], names[c]) for c, its_parents in enumerate(parents) for p in its_parents]
    )
    rates = (np.nansum(reached, axis=0) + 0.5) / (np.isfinite(reached).sum(axis=0) + 1)
    priors = {
        name: _PSEUDO_STUDENTS * np.repeat([[1 - rate], [rate]], 2 ** len(its_parents), axis=1)
        for name, rate, its_parents in zip(names, rates, parents, strict=True)
    }
    estimator = DiscreteBayesianEstimator(
        {name: [0, 1] for name in names}, "dirichlet", pseudo_counts=priors
    )
    estimator.fit(network, pd.DataFrame(reached, columns=names, dtype=np.float32))
    return tuple(
        Family(
            parents=tuple(map(int, table.variables[1:])),
            reached=table.get_values()[1].clip(LEAST, 1 - LEAST).tolist(),
        )
        for table in sorted(estimator.parameters_, key=lambda table: int(table.variable))
    )


def _frame(reached: Array, courses: list[int]) -> pd.DataFrame:
    columns = reached[:, courses]
    whole = columns[~np.isnan(columns).any(axis=1)].astype(np.int8)
    return pd.DataFrame(whole, columns=list(map(str, courses)))
