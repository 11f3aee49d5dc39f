"""Fits the rates at which answers fade, by how well each answer is predicted from earlier ones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from knowtree.calibration.measures import log_loss
from knowtree.compiled import Array
from knowtree.network.inference import predict, thinned
from knowtree.network.kernels.layout import Histories, Network

# Where students learn at all, six right answers at least halve a wrong one. A slower rate predicts
# barely better, and would leave twenty old wrong answers outweighing twenty new right ones.
LEAST_FORGIVING = 0.12

_WRONG = (LEAST_FORGIVING, 0.18, 0.27, 0.4, 0.6, 0.9, 1.35)
_RIGHT = (0.0, 0.03, 0.07, 0.12, 0.18, 0.27, 0.4, 0.6, 0.9)
_PROBES = ((0.04, 0.02), (0.2, 0.05))
_MOST_ANSWERS = 60_000
_CONVINCING = 4.0


def fit_fade(
    network: Network, histories: Histories, threads: ThreadPoolExecutor
) -> tuple[float, float]:
    """No fading, unless it helps clearly more in the real order than in a shuffled one."""
    real = thinned(histories, _MOST_ANSWERS)

    def loss(data: Histories, fade: tuple[float, float]) -> float:
        chance = predict(network._replace(fade=np.array(fade)), data, strictly=False)
        return log_loss(data.answers["score"], chance) * len(chance)

    def gains(data: Histories) -> Array:
        none, *probed = (loss(data, fade) for fade in ((0.0, 0.0), *_PROBES))
        return np.array([none - each for each in probed])

    gain, by_chance = threads.map(gains, (real, _shuffled(real)))
    if (gain - np.maximum(by_chance, -_CONVINCING / 2)).max() < _CONVINCING:
        return 0.0, 0.0

    losses: dict[tuple[int, int], float] = {}
    best = (0, 2)
    while True:
        near = [
            (best[0] + i, best[1] + j)
            for i, j in ((0, 0), (1, 0), (0, 1), (0, -1), (1, 1), (-1, 0))
        ]
        new = [
            (w, r)
            for w, r in near
            if 0 <= w < len(_WRONG) and 0 <= r < len(_RIGHT) and (w, r) not in losses
        ]
        found = threads.map(lambda at: loss(real, (_WRONG[at[0]], _RIGHT[at[1]])), new)
        losses.update(zip(new, found, strict=True))
        if (lowest := min(losses, key=losses.__getitem__)) == best:
            return _WRONG[best[0]], _RIGHT[best[1]]
        best = lowest


def _shuffled(histories: Histories) -> Histories:
    """Each student's items and scores in another order, on the same times and attempts."""
    sizes = np.diff(histories.first_answer)
    draws = np.random.default_rng(0).random(len(histories.answers))
    answers: Array = histories.answers[np.argsort(np.repeat(np.arange(len(sizes)), sizes) + draws)]
    for field in ("time", "attempt"):
        answers[field] = histories.answers[field]
    return histories._replace(answers=answers)
