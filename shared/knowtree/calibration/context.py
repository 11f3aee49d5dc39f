"""Fits the weights of a try's context: a ridge logistic regression on top of the network."""

import numpy as np

from knowtree.network.curves import sigmoid
from knowtree.network.inference import predict_with_context, thinned
from knowtree.network.kernels.layout import Histories, Network
from knowtree.numerics.arrays import Array

_MOST_ANSWERS = 200_000
_PRECISION = 10.0
_MOST_STEPS = 30
_SMALLEST_STEP = 1e-4
_CONVINCING = 20.4  # in log likelihood: chance gives as much about once in a thousand


def _shifted(chance: Array, terms: Array, weights: Array) -> Array:
    """Each chance with its context, from `terms` [answers, TERMS]."""
    return sigmoid(np.log(chance / (1 - chance)) + np.einsum("at,t->a", terms, weights))


def fit_context(network: Network, histories: Histories) -> tuple[float, ...]:
    """All zero, so that predictions are the network's own, unless the context clearly helps."""
    sample = thinned(histories, _MOST_ANSWERS)
    weights = _regressed(sample.answers["score"], *predict_with_context(network, sample))
    return tuple(weights.tolist())


def _regressed(score: Array, chance: Array, terms: Array) -> Array:
    """By Newton's method, with each step halved until it helps."""
    by_term = np.ascontiguousarray(terms.T)

    def cost(weights: Array) -> float:
        fitted = _shifted(chance, terms, weights)
        likelihood = score * np.log(fitted) + (1 - score) * np.log1p(-fitted)
        return float(_PRECISION * np.sum(weights**2) / 2 - likelihood.sum())

    none = weights = np.zeros(len(by_term))
    lowest = cost(none)
    for _ in range(_MOST_STEPS):
        fitted = _shifted(chance, terms, weights)
        gradient = np.einsum("ta,a->t", by_term, score - fitted) - _PRECISION * weights
        curvature = np.einsum("ta,ua->tu", by_term * (fitted * (1 - fitted)), by_term)
        step = np.linalg.solve(curvature + _PRECISION * np.eye(len(weights)), gradient)
        while np.abs(step).max() > _SMALLEST_STEP and cost(weights + step) >= lowest:
            step /= 2
        if np.abs(step).max() <= _SMALLEST_STEP:
            break
        weights = weights + step
        lowest = cost(weights)
    return weights if cost(none) - lowest > _CONVINCING else none
