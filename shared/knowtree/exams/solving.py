"""Chooses whole numbers of items with scipy's `milp`, and says why none will do."""

from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from knowtree.errors import LimitError
from knowtree.exams.requirements import Requirements
from knowtree.numerics.arrays import Array

_INFEASIBLE = 2
_MOST_TO_PRESOLVE = 3000
"""With more columns, on so few rows, presolving takes longer than solving."""


class Problem(NamedTuple):
    """low <= matrix x <= high, where each x is from 0 to its `stock`."""

    matrix: sparse.csc_array
    low: Array
    high: Array
    stock: Array

    def with_rows(self, rows: Array) -> Problem:
        return Problem(self.matrix[rows], self.low[rows], self.high[rows], self.stock)


class Solver:
    """All of its work together has one time limit."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, monotonic() + seconds

    def best(
        self,
        problem: Problem,
        gains: Array,
        gap: float,
        is_whole: Array | int = 1,
        nodes: int | None = None,
    ) -> Array | None:
        """An x whose gain is within a share, the `gap`, of the most. None if there is no x.

        It settles for the best so far after searching so many `nodes`, if it has found any x.
        When time runs out it gives the best so far, and raises LimitError if there is none.
        """
        found = optimize.milp(
            -gains,
            integrality=is_whole,
            bounds=optimize.Bounds(0, problem.stock),
            constraints=optimize.LinearConstraint(problem.matrix, problem.low, problem.high),
            options={
                "mip_rel_gap": gap,
                "time_limit": max(self._deadline - monotonic(), 0.001),
                "node_limit": nodes,
                "presolve": len(gains) <= _MOST_TO_PRESOLVE,
            },
        )
        if found.x is None and found.status != _INFEASIBLE:
            if nodes is not None and monotonic() < self._deadline:
                return self.best(problem, gains, gap, is_whole, 10 * nodes)
            raise LimitError(
                f"no way to meet the blueprint was found in {self._seconds:g} seconds; loosen it"
            )
        return None if found.x is None else np.where(is_whole, found.x.round(), found.x)

    def allows(self, problem: Problem, *, in_fractions: bool = False) -> bool:
        """Fractions of items are tried first, since they show most conflicts far sooner."""
        no_gains = np.zeros(len(problem.stock))
        if self.best(problem, no_gains, 1, is_whole=0) is None:
            return False
        return in_fractions or self.best(problem, no_gains, 1) is not None


def conflict(requirements: Requirements, allows: Callable[[Array], bool]) -> str:
    """A clause that names requirements which cannot all hold, and none that need not be there.

    `allows` says whether some rows can hold. It must be false of them all. The length always stays.
    """
    rows = np.arange(1, len(requirements.names))
    size = len(rows)
    while size:
        at = 0
        while at < len(rows):
            rest = np.delete(rows, slice(at, at + size))
            if allows(np.append(0, rest)):
                at += size
            else:
                rows = rest
        size //= 2
    names = "; and ".join(requirements.names[row] for row in rows)
    return f", with {names}" if names else ""
