"""The odds that a response which is marked wrong is the right one.

Students are put in bands by how they did on the other items. Whichever response is right is
given with probability sigmoid(slope * band + intercept), and the rest of the students split
between the other response and all others in an unknown ratio. Slope, intercept and ratio are
integrated out, so a small class gives odds near the prior's, and raises no alarm by chance.
"""

import numpy as np

from knowtree.network.curves import sigmoid
from knowtree.numerics.arrays import Array

EDGES = np.array([-0.84, -0.25, 0.25, 0.84])
"""Between five equal bands of a standard normal score."""
_BANDS = np.array([-1.4, -0.53, 0.0, 0.53, 1.4])
_PRIOR_ODDS = 0.02
_SLOPES, _SLOPE_SHARES = np.array([0, 0.25, 0.5, 0.8, 1.2, 1.7, 2.4]), [1, 2, 4, 6, 6, 4, 2]
_INTERCEPTS, _USUAL, _SPREAD = np.linspace(-5, 5, 81), 0.4, 1.3
_ROWS_A_CHUNK = 10_000


def chance_of_wrong_key(key: Array, other: Array, everyone: Array) -> Array:
    """Each is [cases, 5]: how many in each band gave the key, the other response, or any."""
    keyed, others, total = (counts.sum(axis=1) for counts in (key, other, everyone))
    # Under a uniform ratio, a given split of m students has probability 1 / ((m + 1) C(m, k)).
    log_factorial = np.r_[0, np.cumsum(np.log(np.arange(1, total.max(initial=0) + 2)))]
    split = (log_factorial[keyed] - log_factorial[total - others + 1]) - (
        log_factorial[others] - log_factorial[total - keyed + 1]
    )
    evidence = _log_evidence(other, everyone) - _log_evidence(key, everyone)
    return sigmoid(np.log(_PRIOR_ODDS) + evidence + split * (keyed + others < total))


def _log_evidence(right: Array, everyone: Array) -> Array:
    chance = sigmoid(_SLOPES[:, None] * _BANDS[:, None, None] + _INTERCEPTS).reshape(5, -1)
    prior = np.log(_SLOPE_SHARES)[:, None] - ((_INTERCEPTS - _USUAL) / _SPREAD) ** 2 / 2
    found = np.empty(len(right))
    for at in range(0, len(right), _ROWS_A_CHUNK):
        chunk = slice(at, at + _ROWS_A_CHUNK)
        logs = right[chunk] @ np.log(chance) + (everyone - right)[chunk] @ np.log1p(-chance)
        logs += prior.ravel()
        top = logs.max(axis=1)
        found[chunk] = top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
    return found
