"""The marks that a paper can give, as evenly spaced steps, and each item's part in them.

A number of steps m is written x^m, with x at each of the roots of unity. Marks that are independent
then multiply, and an inverse Fourier transform gives the chance of each total.
"""

import math
from fractions import Fraction

import numpy as np

from knowtree.exams.scheme import Scheme
from knowtree.network.kernels.layout import Network
from knowtree.numerics.arrays import Array

_MOST_STEPS = 2048
_LARGEST_DENOMINATOR = 1000


class Lattice:
    """Each element of an item earns an equal part of its marks."""

    def __init__(self, network: Network, scheme: Scheme, skipping: float) -> None:
        """`skipping` is the chance that a student leaves blank an item that they cannot do."""
        indices = scheme.nodes - len(network.transition)
        sizes = np.diff(network.first_element)[indices]
        right, wrong = scheme.points / sizes, scheme.wrong / sizes
        blank = scheme.omitted if skipping else scheme.wrong
        span = float((scheme.points - np.minimum(scheme.wrong, blank)).sum())
        self._step = _step_for(np.concatenate([right, wrong, blank * (skipping > 0)]), span)
        right, wrong, blank = (np.round(each / self._step, 6) for each in (right, wrong, blank))
        self._lowest = int(np.minimum(sizes * np.floor(wrong), np.floor(blank)).sum())
        highest = int(np.maximum(sizes * np.ceil(right), np.ceil(blank)).sum())
        self.marks = (np.arange(self._lowest, highest + 1) * self._step).round(9)
        """Each total that the paper may give, lowest first."""
        self._turns = -2j * np.pi * np.fft.rfftfreq(len(self.marks))
        cannot, self.can = self._attempted(network, indices, right, wrong)
        self.cannot = cannot + skipping * (self._powers(blank) - cannot)
        """With `can`, [items, roots]: an item's marks, by whether the student can do it."""

    def chances(self, total: Array) -> Array:
        """[students, marks], from each student's total [students, roots]."""
        chances = np.fft.irfft(total * np.exp(-self._turns * self._lowest), len(self.marks))
        return np.maximum(chances, 0)

    def _attempted(self, network: Network, indices: Array, right: Array, wrong: Array) -> Array:
        """[2, items, roots]: the marks of a student who cannot do each item, and of one who can.

        `right` and `wrong` are the steps that one element earns.
        """
        marks = np.ones((2, len(indices), len(self._turns)), complex)
        first, sizes = network.first_element[indices], np.diff(network.first_element)[indices]
        rights, wrongs = self._powers(right), self._powers(wrong)
        for element in range(sizes.max()):
            has = sizes > element
            chance = network.element[first[has] + element].T[..., None]
            marks[:, has] *= chance * rights[has] + (1 - chance) * wrongs[has]
        return marks

    def _powers(self, steps: Array) -> Array:
        """A mark between two steps is shared between them, so that its mean stays as it is."""
        below = np.floor(steps)[:, None]
        over = steps[:, None] - below
        powers: Array = np.exp(self._turns * below) * (1 - over + over * np.exp(self._turns))
        return powers


def _step_for(marks: Array, span: float) -> float:
    """The largest step that all the marks are multiples of, unless that makes too many."""
    fractions = [
        Fraction(mark).limit_denominator(_LARGEST_DENOMINATOR) for mark in set(marks.tolist())
    ]
    denominator = math.lcm(*(fraction.denominator for fraction in fractions))
    numerator = math.gcd(*(int(fraction * denominator) for fraction in fractions))
    return max(numerator / denominator, span / _MOST_STEPS) or 1.0
