"""Half points: the rounding of one item's value, and the sharing out of a paper's total."""

import math

import numpy as np

from knowtree.errors import KnowtreeError
from knowtree.numerics.arrays import Array

_MOST_TOTAL = 10**9


def to_half(points: Array) -> Array:
    """The nearest half point, and upward from x.25 and x.75, even where floats fall just short."""
    result: Array = np.floor(2 * np.round(points, 6) + 0.5) / 2
    return result


def share_out(worths: Array, total: float) -> Array:
    """Half points that sum to `total`, at least one each, as near to proportion as can be.

    What is left after rounding down goes to the largest remainders, and on a tie to the earlier.
    """
    if not (math.isfinite(total) and 0 < total <= _MOST_TOTAL):
        raise KnowtreeError(f"a total must be above 0 and at most {_MOST_TOTAL:,}, not {total:g}")
    if total % 0.5:
        raise KnowtreeError(f"a total of {total} cannot be made of half points")
    if not 0 < len(worths) <= 2 * total:
        raise KnowtreeError(
            f"a total of {total:g} cannot be shared among {len(worths):,} items, "
            "since each needs at least half a point"
        )
    quota, free = np.ones(len(worths)), np.ones(len(worths), bool)
    while free.any():
        weights = np.maximum(worths[free], 1e-6)
        quota[free] = weights * (2 * total - (~free).sum()) / weights.sum()
        small = quota < 1
        if not small.any():
            break
        quota[small], free = 1, free & ~small
    halves = np.floor(quota)
    order = np.argsort((halves - quota).round(9), kind="stable")
    halves[order[: round(2 * total - halves.sum())]] += 1
    result: Array = halves / 2
    return result
