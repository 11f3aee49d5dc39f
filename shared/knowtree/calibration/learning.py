"""Fits how fast answers lose weight, by how well each answer is predicted from earlier ones.

Answers never age more slowly than under priors, so later ones outweigh earlier ones whatever the
pilot showed. The candidates are those that a teacher would accept; slower ones can predict a little
better.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from knowtree.calibration.measures import log_loss
from knowtree.network.assembly import with_rates
from knowtree.network.inference import predict, thinned
from knowtree.network.kernels.layout import Histories, Network
from knowtree.network.parameters import Parameters, repeat_weights
from knowtree.numerics.arrays import Array

# Where students are seen to change, eight right in a row should lift them out of `not_mastered`.
_CHANGING_AGEING = (0.1, 0.15, 0.23)
_HALF_LIVES = (30.0, 50.0, 180.0)
_REPEAT_SHARES = (0.7, 0.85)

_STRETCH = 150  # answers
_MOST_ANSWERS = 60_000
_CONVINCING = 4.0  # in log likelihood


def fit_rates(
    network: Network, start: Parameters, histories: Histories, threads: ThreadPoolExecutor
) -> Parameters:
    """Return `start` with `repeats`, `half_life` and `ageing` chosen, in that order.

    Each stays as it is unless another value predicts clearly better.
    """
    sample = thinned(histories, _MOST_ANSWERS)

    def best(rates: Parameters, name: str, values: Sequence[object], lead: float) -> Parameters:
        """The first of the values has a `lead` in log likelihood."""
        candidates = [rates.model_copy(update={name: value}) for value in values]
        losses = list(threads.map(partial(_loss, network, sample), candidates))
        losses[0] -= lead
        return candidates[int(np.argmin(losses))]

    def gain_from_ageing(data: Histories) -> float:
        ageless = rates.model_copy(update={"ageing": 0.0, "fade": (0.0, 0.0)})
        return _loss(network, data, ageless) - _loss(network, data, rates)

    repeats = [start.repeats, *map(repeat_weights, _REPEAT_SHARES)]
    rates = best(start, "repeats", repeats, _CONVINCING)
    rates = best(rates, "half_life", [start.half_life, *_HALF_LIVES], _CONVINCING)
    # A model that is too sure gains from any ageing, so the gain must depend on the real order.
    gain, by_chance = threads.map(gain_from_ageing, (sample, _shuffled(sample)))
    if gain - max(by_chance, -_CONVINCING / 2) < _CONVINCING:
        return rates
    return best(rates, "ageing", _CHANGING_AGEING, 0.0)


def _loss(network: Network, histories: Histories, rates: Parameters) -> float:
    chance = predict(with_rates(network, rates), histories, strictly=False)
    return log_loss(histories.answers["score"], chance) * len(chance)


def _shuffled(histories: Histories) -> Histories:
    """Each student's items and scores in another order, on the same times and attempts."""
    sizes = np.diff(histories.first_answer)
    draws = np.random.default_rng(0).random(len(histories.answers))
    answers: Array = histories.answers[np.argsort(np.repeat(np.arange(len(sizes)), sizes) + draws)]
    for field in ("time", "attempt"):
        answers[field] = histories.answers[field]
    return histories._replace(answers=answers)


def in_stretches(histories: Histories) -> Histories:
    """Cut each long history into equal stretches, to be fitted as if they were different students.

    EM takes a level to be fixed, so it would explain a student's learning as items that tell
    little. A student with labels stays whole, since those judge all of their answers.
    """
    sizes, is_labelled = np.diff(histories.first_answer), np.diff(histories.first_hint) > 0
    stretches = np.where(is_labelled, 1, np.maximum(np.ceil(sizes / _STRETCH), 1)).astype(int)
    student = np.repeat(np.arange(len(sizes)), stretches)
    place = np.arange(len(student)) - np.searchsorted(student, student)
    starts = histories.first_answer[student] + place * sizes[student] // stretches[student]
    return histories._replace(
        first_answer=np.append(starts, len(histories.answers)),
        first_hint=np.append(histories.first_hint[student], len(histories.hints)),
    )
