"""How good predictions are. A score between 0 and 1 is partly right and partly wrong."""

from typing import NamedTuple

import numpy as np

from knowtree.numerics.arrays import Array


class Measures(NamedTuple):
    auc: float
    """NaN if every answer is right, or every one wrong."""
    log_loss: float
    calibration_error: float
    """The mean gap between predicted and observed, over ten bins of equal width."""


def measure(score: Array, chance: Array) -> Measures:
    bins = np.minimum(chance * 10, 9).astype(int)
    gap = np.abs(np.bincount(bins, score - chance)).sum() / len(score)
    return Measures(_auc(score, chance), log_loss(score, chance), float(gap))


def log_loss(score: Array, chance: Array) -> float:
    return -float(np.mean(score * np.log(chance) + (1 - score) * np.log1p(-chance)))


def _auc(score: Array, chance: Array) -> float:
    rank = np.unique(chance, return_inverse=True)[1]
    right, wrong = np.bincount(rank, score), np.bincount(rank, 1 - score)
    pairs = right.sum() * wrong.sum()
    return float((right * (np.cumsum(wrong) - wrong / 2)).sum() / pairs) if pairs else float("nan")


def wholly_right(answers: Array) -> Array:
    """Each answer's outcome as a prediction takes it: all of an item's elements must be right."""
    return np.where(answers["pattern"] >= 0, answers["score"] == 1, answers["score"])
