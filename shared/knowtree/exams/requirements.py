"""A blueprint as linear bounds on the items of one paper."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from knowtree.contracts.papers import Blueprint
from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.exams.bank import Bank, folded_type
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array


class _Row(NamedTuple):
    """The sum of `amounts` over a paper's items must be from `low` to `high`."""

    name: str
    """In a user's words."""
    items: Array
    amounts: Array | float = 1.0
    low: float = -np.inf
    high: float = np.inf
    share: float = np.nan
    """In place of the bounds: the sum is this share of the paper's length, to the nearest item."""


class Kinds(NamedTuple):
    """Items that are alike in some requirements are of one kind."""

    of_item: Array
    first: Array
    """An item of each kind."""


class Requirements:
    """The first row is the paper's length, and the second its included items."""

    def __init__(self, model: Model, bank: Bank, blueprint: Blueprint) -> None:
        """Raises if the blueprint names what the course does not have."""
        self._model, self._bank, self.blueprint = model, bank, blueprint
        self.included = self._places(blueprint.include)
        rows = [*self._lists(), *self._shares(), *self._totals()]
        self.names = [row.name for row in rows]
        self._low, self._high, self.shares = np.array([row[3:] for row in rows]).T
        amounts = np.concatenate([np.broadcast_to(row.amounts, len(row.items)) for row in rows])
        first = np.cumsum([0, *(len(row.items) for row in rows)])
        parts = (amounts, np.concatenate([row.items for row in rows]), first)
        self.matrix = sparse.csr_array(parts, shape=(len(rows), len(bank.points))).tocsc()
        """[rows, items]"""

    def bounds(self, length: int) -> tuple[Array, Array]:
        """Each row's, in a paper of this length."""
        wanted, is_share = (self.shares * length).round(9), ~np.isnan(self.shares)
        low = np.where(is_share, np.floor(wanted), self._low)
        return low, np.where(is_share, np.ceil(wanted), self._high)

    def kinds(self, rows: Array) -> Kinds:
        """By these rows, and by whether an item is included."""
        weights = np.zeros(len(self.names))
        weights[rows] = weights[1] = 1
        # Equal columns, and all but surely no others, have one product with a random vector.
        signature = (weights * np.random.default_rng(0).random(len(weights))) @ self.matrix
        _, first, of_item = np.unique(signature, return_index=True, return_inverse=True)
        return Kinds(of_item, first)

    def _places(self, items: Sequence[str]) -> Array:
        course = self._model.course
        places = [course.find_item(item) - len(course.branches) for item in items]
        return np.unique(np.array(places, int))

    def _lists(self) -> Iterator[_Row]:
        blueprint, everything = self.blueprint, np.arange(len(self._bank.points))
        yield _Row("", everything, share=1)
        count = len(self.included)
        yield _Row(f"including {listed(blueprint.include)}", self.included, low=count, high=count)
        if blueprint.exclude:
            yield _Row(
                f"excluding {listed(blueprint.exclude)}", self._places(blueprint.exclude), high=0
            )
        for group in blueprint.apart:
            yield _Row(f"keeping {listed(group)} apart", self._places(group), high=1)

    def _shares(self) -> Iterator[_Row]:
        course, shape = self._model.course, self._model.shape
        for name, share in self.blueprint.topics.items():
            top = _branch_named(self._model, name)
            items = np.flatnonzero(shape.beneath(top)[len(course.branches) :])
            yield _Row(
                f"{100 * share:g}% from {quoted(name)}, which has {len(items):,} items",
                items,
                share=share,
            )
        types = np.array(
            [folded_type(name) for name in self._bank.types] if self.blueprint.types else []
        )
        for name, share in self.blueprint.types.items():
            items = np.flatnonzero(types == folded_type(name))
            if not len(items) and share:
                known = listed(sorted(filter(None, set(self._bank.types)))) or "none"
                raise KnowtreeError(
                    f"no item has the question_type {quoted(name)}; the course has {known}"
                )
            yield _Row(
                f"{100 * share:g}% of type {quoted(name)}, which has {len(items):,} items",
                items,
                share=share,
            )

    def _totals(self) -> Iterator[_Row]:
        blueprint, bank, everything = self.blueprint, self._bank, np.arange(len(self._bank.points))
        if blueprint.points is not None:
            name = f"{blueprint.points:g} points, where an item has {_range(bank.points)}"
            yield _Row(name, everything, bank.points, blueprint.points, blueprint.points)
        if blueprint.minutes is not None:
            if np.isnan(bank.seconds).any():
                raise KnowtreeError(
                    "the blueprint has minutes, but no item has seconds or a measured time"
                )
            takes = _range(bank.seconds / 60)
            name = f"at most {blueprint.minutes:g} minutes, where an item takes {takes}"
            yield _Row(name, everything, bank.seconds / 60, high=blueprint.minutes)
        if blueprint.p_correct is not None:
            for side, word in ((1, "least"), (-1, "most")):
                edge = blueprint.p_correct - side * blueprint.tolerance
                name = (
                    f"p_correct of at {word} {edge:.3g}, where an item has {_range(bank.p_correct)}"
                )
                yield _Row(name, everything, side * bank.points * (bank.p_correct - edge), low=0)


def _branch_named(model: Model, name: str) -> int:
    """By its id or path, or else by a name that no other has, in any case."""
    course = model.course
    if course.names.get(name, len(course.branches)) < len(course.branches):
        return course.names[name]

    def folded(text: str) -> str:
        return "".join(text.casefold().split())

    found = [n for n, path in enumerate(course.paths) if folded(path) == folded(name)]
    found = found or [
        n for n in course.branches.values() if folded(course.nodes[n].name) == folded(name)
    ]
    if len(found) > 1:
        raise KnowtreeError(f"{quoted(name)} could be {listed(course.paths[n] for n in found)}")
    if not found:
        paths = listed(sorted(course.paths[1:], key=lambda path: path.count(">")))
        raise KnowtreeError(f"the course has no topic or competency {quoted(name)}; it has {paths}")
    return found[0]


def _range(values: Array) -> str:
    low, high = f"{values.min():.3g}", f"{values.max():.3g}"
    return low if low == high else f"{low} to {high}"
