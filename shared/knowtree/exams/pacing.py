"""Keeps an adaptive test to its blueprint.

An item is offered only if the test can still be finished after it. Among such items, those come
first that keep the shares nearest to what they would be if the test stopped there.
"""

from collections.abc import Callable

import numpy as np

from knowtree.contracts.papers import Blueprint
from knowtree.exams.bank import bank_of
from knowtree.exams.requirements import Requirements
from knowtree.exams.solving import Problem, Solver, conflict
from knowtree.network.kernels.completing import SLACK, Columns, complete
from knowtree.network.model import Model, kept_with_model
from knowtree.numerics.arrays import Array

_SOLVER_SECONDS = 2
_GAP = 0.5


class Pacer:
    """For one blueprint under one model. Items are given by their place among the course's."""

    def __init__(self, requirements: Requirements) -> None:
        self._requirements = requirements
        self._kind, first = requirements.kinds(np.arange(len(requirements.names)))
        self._matrix = matrix = requirements.matrix[:, first]
        weight = np.maximum(abs(matrix).max(axis=1).toarray(), 1e-9) ** -2
        self._columns = Columns(
            matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data, weight
        )
        self._owner = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
        """The kind of each of the columns' amounts."""
        self._is_share = ~np.isnan(requirements.shares)
        self._in_shares = matrix[self._is_share].toarray()
        self._is_included = np.isin(first, requirements.included)

    def is_met(self, asked: Array) -> bool:
        """Whether a test could end with these items."""
        low, high = self._left(asked, len(asked))
        return bool((low <= SLACK).all() and (high >= -SLACK).all())

    def next_item(
        self, asked: Array, length: int, pool: Array, gains: Array, pick: Callable[[Array], int]
    ) -> int | None:
        """The place in the pool of the item to ask. None if the pool cannot finish the test.

        `pick` takes the gains of the items that would do, and returns the place of one.
        """
        low, high = self._left(asked, length)
        kinds, columns = self._kind[pool], self._columns
        stock = np.bincount(kinds, minlength=self._matrix.shape[1])
        stock[self._owner[columns.amount > high[columns.row] + SLACK]] = 0
        lag = self._lag(asked)

        def best_of(is_allowed: Array) -> int:
            places = np.flatnonzero((is_allowed & (lag == lag[is_allowed].min()))[kinds])
            return int(places[pick(gains[places])])

        if not stock.any():
            return None
        best = best_of(stock > 0)
        rest = stock.copy()
        rest[kinds[best]] -= 1
        after = self._left(np.append(asked, pool[best]), length)
        if complete(columns, rest, *after, np.empty(length - len(asked) - 1, np.intp)):
            return best
        # Otherwise the item is taken from a whole test that the solver makes: a "shadow test".
        best_gains = np.zeros(len(stock))
        np.maximum.at(best_gains, kinds, gains / max(gains.max(), 1e-300))
        shadow = Solver(_SOLVER_SECONDS).best(
            Problem(self._matrix, low, high, stock), best_gains, _GAP
        )
        return None if shadow is None else best_of(shadow > 0)

    def why_not(self, asked: Array, length: int, pool: Array) -> str:
        """In words, why the pool cannot finish the test."""
        stock = np.bincount(self._kind[pool], minlength=self._matrix.shape[1])
        problem = Problem(self._matrix, *self._left(asked, length), stock)
        solver = Solver(_SOLVER_SECONDS)
        in_fractions = not solver.allows(problem, in_fractions=True)

        def allows(rows: Array) -> bool:
            return solver.allows(problem.with_rows(rows), in_fractions=in_fractions)

        names = conflict(self._requirements, allows)
        wanted = f"a test of {length} items from the {len(pool) + len(asked):,} that it may have"
        return f"there is no way to finish {wanted}{names}"

    def _left(self, asked: Array, length: int) -> tuple[Array, Array]:
        """The bounds on what the rest of a test of this length adds."""
        had = self._matrix @ np.bincount(self._kind[asked], minlength=self._matrix.shape[1])
        low, high = self._requirements.bounds(length)
        return low - had, high - had

    def _lag(self, asked: Array) -> Array:
        """[kinds]: by how many items the shares would be off, if the test stopped after one more.

        Included items are put before all others, since no test can stop without them.
        """
        low, high = (bound[self._is_share, None] for bound in self._left(asked, len(asked) + 1))
        off = np.maximum(low - self._in_shares, self._in_shares - high).clip(0).sum(axis=0)
        lag: Array = np.where(self._is_included, off - off.max() - 1, off)
        return lag


def pacer_of(model: Model, blueprint: Blueprint) -> Pacer:
    return _pacer_of(model, blueprint.model_dump_json())


@kept_with_model
def _pacer_of(model: Model, blueprint: str) -> Pacer:
    return Pacer(
        Requirements(model, bank_of(model, None), Blueprint.model_validate_json(blueprint))
    )
