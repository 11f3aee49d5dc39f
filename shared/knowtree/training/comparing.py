"""Folds, and the measures by which models are compared on them."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knowtree.numerics.arrays import Array

FOLDS = 5


class Measures(NamedTuple):
    rmse: float
    r: float
    """NaN for a model that gives every item the same."""
    r2: float


def measured(labels: Array, predicted: Array, weights: Array, *, flat: bool = False) -> Measures:
    """A `flat` model's predictions differ only between folds, which would give it a negative r."""
    error = np.average((predicted - labels) ** 2, weights=weights)
    (variance, shared), (_, spread) = np.cov(labels, predicted, aweights=weights, ddof=0)
    r = (
        shared / np.sqrt(variance * spread)
        if min(variance, spread) > 1e-12 and not flat
        else np.nan
    )
    r2 = 1 - error / variance if variance > 1e-12 else np.nan
    return Measures(float(np.sqrt(error)), float(r), float(r2))


def lead(losses: Array, rival: Array, weights: Array) -> float:
    """By how many standard errors the first model's mean loss is below its rival's."""
    gains = weights * (rival - losses)
    return float(gains.mean() * np.sqrt(len(gains)) / max(gains.std(), 1e-12))


def ranks(names: Sequence[str], seed: int = 0) -> Array:
    """A place in a random order for each name. Equal names share one; their order is no matter."""
    digests = [hashlib.sha256(f"{seed} {name}".encode()).hexdigest() for name in names]
    return np.unique(digests, return_inverse=True)[1]
