"""The marks that students can expect on a paper.

Given a branch's level, the marks beneath each of its children are independent. So the distribution
of the total passes up the tree as a message does, and is exact. An item that tests several
competencies closes a loop, and a paper with one averages over draws of the levels instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knowtree.contracts.papers import MarksForecast, PaperTerms
from knowtree.exams.lattice import Lattice
from knowtree.exams.scheme import Scheme
from knowtree.network import inference
from knowtree.network.kernels.layout import LIKELIHOOD, Histories
from knowtree.network.model import Model
from knowtree.network.totals import COVERAGE
from knowtree.numerics.arrays import Array, with_nones

_DRAWS = 256
_CELLS_A_PART = 50_000
_STUDENTS_A_READ = 1000
_ROUNDING = 1e-9


class Forecasts(NamedTuple):
    """Arrays over students, named as in `MarksForecast`. `p_pass` is NaN with no cut."""

    marks: Array
    low: Array
    high: Array
    p_pass: Array

    def rows(self) -> list[MarksForecast]:
        return [
            MarksForecast(marks=marks, low=low, high=high, p_pass=p_pass)
            for marks, low, high, p_pass in zip(*map(with_nones, self), strict=True)
        ]


class PaperModel:
    """One paper under one model. Every item is taken as a new try."""

    def __init__(self, model: Model, terms: PaperTerms) -> None:
        course, network = model.course, model.network
        self._model, self._cut = model, terms.cut
        self.scheme = Scheme.of(course, terms.paper)
        self.lattice = lattice = Lattice(network, self.scheme, terms.skipping)
        self._plain: dict[int, Array] = {}
        """By competency, [K, roots]: the marks of the items that test it alone."""
        self._shared: list[int] = []
        """The places in the paper of the other items."""
        reached = {0}
        for place, item in enumerate(self.scheme.nodes.tolist()):
            node = course.nodes[item]
            for n in node.competencies:
                while n not in reached:
                    reached.add(n)
                    n = course.nodes[n].parent
            if node.also:
                self._shared.append(place)
            else:
                rise = np.outer(network.mastery[item], lattice.can[place] - lattice.cannot[place])
                self._plain[node.parent] = self._plain.get(node.parent, 1) * (
                    lattice.cannot[place] + rise
                )
        self._branches = sorted(reached)

    def forecasts(self, histories: Histories) -> Forecasts:
        parts = [self._summed_up(chances) for chances in self.distributions(histories)]
        return Forecasts(*np.concatenate([np.empty((4, 0)), *parts], axis=1))

    def distributions(self, histories: Histories) -> Iterator[Array]:
        """Yield [students, marks] for a few students at a time: the chance of each total."""
        network, students = self._model.network, len(histories.first_answer) - 1
        rows = _DRAWS if self._shared else network.mastery.shape[1]
        step = max(1, _CELLS_A_PART // (rows * self.lattice.can.shape[1]))
        for first in range(0, students, _STUDENTS_A_READ):
            some = inference.between(histories, first, first + _STUDENTS_A_READ)
            table = self._model.scores.table
            found = inference.view(network, some, self._branches, table, vector=LIKELIHOOD).vectors
            for at in range(0, len(found), step):
                likelihoods = dict(
                    zip(self._branches, found[at : at + step].swapaxes(0, 1), strict=True)
                )
                total = self._drawn(likelihoods) if self._shared else self._passed_up(likelihoods)
                yield self.lattice.chances(total)

    def _given_parent(self, n: int, likelihood: Array) -> Array:
        """[students, K, K]: P(the branch's level | its parent's, the evidence)."""
        joint = self._model.network.transition[n] * likelihood[:, None, :]
        given: Array = joint / joint.sum(axis=2, keepdims=True)
        return given

    def _passed_up(self, likelihoods: dict[int, Array]) -> Array:
        beneath = dict(self._plain)
        for n in reversed(self._branches):
            sent = _times(self._given_parent(n, likelihoods[n]), beneath.pop(n))
            parent = int(self._model.network.parent[n])
            beneath[parent] = sent * beneath[parent] if parent in beneath else sent
        total: Array = beneath[-1][:, 0]
        return total

    def _drawn(self, likelihoods: dict[int, Array]) -> Array:
        """Every student has the same Latin hypercube of draws, so a result never varies."""
        network, lattice, rng = self._model.network, self.lattice, np.random.default_rng(0)
        students = np.arange(len(likelihoods[0]))[:, None]
        levels = {-1: np.zeros((len(students), _DRAWS), int)}
        for n in self._branches:
            below = self._given_parent(n, likelihoods[n]).cumsum(axis=2)[..., :-1]
            draws = (rng.permutation(_DRAWS)[:, None] + 0.5) / _DRAWS
            levels[n] = (draws > below[students, levels[network.parent[n]]]).sum(axis=2)
        total = np.ones((len(students), _DRAWS, lattice.can.shape[1]), complex)
        for n, marks in self._plain.items():
            total *= marks[levels[n]]
        for place in self._shared:
            first_step, steps, first_tag, tags, _ = network.spans[
                self.scheme.nodes[place] - len(network.transition)
            ]
            tested = network.steps["node"][first_step + steps - tags : first_step + steps]
            parts = [network.tag_can[first_tag + tag][levels[n]] for tag, n in enumerate(tested)]
            can = np.prod(parts, axis=0)[..., None]
            total *= lattice.cannot[place] + can * (lattice.can[place] - lattice.cannot[place])
        mean: Array = total.mean(axis=1)
        return mean

    def _summed_up(self, chances: Array) -> Array:
        """[4, students], as in `Forecasts`."""
        marks = self.lattice.marks
        mean = (chances @ marks).round(9)
        first, last = _shortest_runs(chances)
        p_pass = np.full(len(chances), np.nan)
        if self._cut is not None:
            p_pass = chances[:, marks >= self._cut - _ROUNDING].sum(axis=1).round(12).clip(0, 1)
        low, high = np.minimum(marks[first], mean), np.maximum(marks[last], mean)
        return np.stack([mean, low, high, p_pass])


def _times(given: Array, marks: Array) -> Array:
    """[students, K, roots]: each student's matrix times the marks, which all may have in common."""
    pairs = marks.view(float)  # or numpy would make the real matrix complex
    if marks.ndim == 2:  # one large product is far quicker than many small ones
        product = (given.reshape(-1, len(marks)) @ pairs).reshape(len(given), *pairs.shape)
    else:
        product = given @ pairs
    sent: Array = product.view(complex)
    return sent


def _shortest_runs(chances: Array) -> tuple[Array, Array]:
    """The ends of each row's shortest run that holds the coverage; of several, the likeliest."""
    students, size = chances.shape
    rows = np.arange(students)
    # Each row starts well above the one before, so that one search serves them all.
    through = chances.cumsum(axis=1) + 2 * rows[:, None]
    before = through - chances
    last = np.searchsorted(through.ravel(), before + COVERAGE - _ROUNDING) - size * rows[:, None]
    held = np.take_along_axis(through, np.minimum(last, size - 1), axis=1) - before
    first = np.where(last < size, last - np.arange(size) - held / 2, np.inf).argmin(axis=1)
    return first, last[rows, first]
