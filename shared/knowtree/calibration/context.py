"""Fits the weights of a try's context: a ridge logistic regression on top of the network."""

import numpy as np

from knowtree.calibration.measures import log_loss
from knowtree.network.curves import sigmoid
from knowtree.network.inference import predict_with_context, thinned
from knowtree.network.kernels.layout import Histories, Network

_MOST_ANSWERS = 200_000
_PRECISION = 4.0
_NEWTON_STEPS = 5
_CONVINCING = 12.0  # in log likelihood: chance gives as much about once in a thousand


def fit_context(network: Network, histories: Histories) -> tuple[float, ...]:
    """All zero, so that predictions are the network's own, unless the context clearly helps."""
    histories = thinned(histories, _MOST_ANSWERS)
    chance, terms = predict_with_context(network, histories)
    score, logit = histories.answers["score"], np.log(chance / (1 - chance))
    terms = np.ascontiguousarray(terms.T)
    weights, fitted = np.zeros(len(terms)), chance
    for _ in range(_NEWTON_STEPS):
        gradient = np.einsum("ta,a->t", terms, score - fitted) - _PRECISION * weights
        curvature = np.einsum("ta,ua->tu", terms * (fitted * (1 - fitted)), terms)
        step = np.linalg.solve(curvature + _PRECISION * np.eye(len(terms)), gradient)
        weights += step / max(1, np.abs(step).max())
        fitted = sigmoid(logit + np.einsum("t,ta->a", weights, terms))
    gain = len(score) * (log_loss(score, chance) - log_loss(score, fitted))
    return tuple(weights.tolist()) if gain > _CONVINCING else (0.0,) * len(weights)
