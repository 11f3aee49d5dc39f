"""Conditions a Gaussian on the courses that each student has a grade in.

With o those courses, r = scores[o] - mean[o], and covariance[o, o] = L L':

    course t's mean     = mean[t] + (L^-1 covariance[o, t]) . (L^-1 r)
    course t's variance = covariance[t, t] - |L^-1 covariance[o, t]|^2

`scores` is [S, C] with NaN for a blank. `known` [2 C] and `work` [C, 3 C + 1] are scratch. A
student costs the cube of their own grades, however many courses there are.
"""

import math

from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel, routine


@inner
def _subtract(target: Array, source: Array, times: float) -> None:
    for j in range(len(target)):
        target[j] -= times * source[j]


@routine
def _gather(own: Array, mean: Array, covariance: Array, known: Array, work: Array) -> int:
    """Write covariance[o, o] to `work` and r beside it, and return the size of o."""
    size = 0
    for course in range(len(own)):
        known[size] = course
        size += not math.isnan(own[course])
    for i in range(size):
        for j in range(i, size):
            work[i, j] = covariance[known[i], known[j]]
        work[i, size] = own[known[i]] - mean[known[i]]
    return size


@routine
def _whiten(work: Array, size: int, width: int) -> None:
    """Multiply the columns from `size` to `width` by L^-1, by Cholesky's elimination."""
    for p in range(size):
        pivot, scale = work[p, p:width], 1 / math.sqrt(work[p, p])
        for j in range(len(pivot)):
            pivot[j] *= scale
        for i in range(p + 1, size):
            _subtract(work[i, i:width], work[p, i:width], work[p, i])


@kernel
def forecast_each(
    scores: Array,
    mean: Array,
    covariance: Array,
    asked: Array,
    cut: Array,
    noise: Array,
    doubt: Array,
    known: Array,
    work: Array,
    out: Array,
) -> None:
    """Write P(score >= cut) to `out` [S, asked], for the asked courses that are blank."""
    blanks = known[scores.shape[1] :]
    for s in range(len(scores)):
        count = 0
        for a in range(len(asked)):
            blanks[count] = a
            count += math.isnan(scores[s, asked[a]])
        if not count:
            continue
        size = _gather(scores[s], mean, covariance, known, work)
        for i in range(size):
            for b in range(count):
                work[i, size + 1 + b] = covariance[known[i], asked[blanks[b]]]
        _whiten(work, size, size + 1 + count)
        for b in range(count):
            t = asked[blanks[b]]
            centre, variance = mean[t], covariance[t, t]
            for i in range(size):
                centre += work[i, size + 1 + b] * work[i, size]
                variance -= work[i, size + 1 + b] ** 2
            variance = max(variance * doubt[t] - noise[t], 0.1 * variance)
            out[s, blanks[b]] = math.erfc((cut[t] - centre) / math.sqrt(2 * variance)) / 2


@kernel
def add_slopes(
    scores: Array,
    mean: Array,
    covariance: Array,
    known: Array,
    work: Array,
    by_mean: Array,
    by_covariance: Array,
) -> None:
    """With P = covariance[o, o]^-1, add P r to `by_mean`, and P r r' P - P to the lower half of
    `by_covariance`. They are the log likelihood's gradient, from which EM's step follows."""
    for s in range(len(scores)):
        size = _gather(scores[s], mean, covariance, known, work)
        first = size + 1
        for i in range(size):
            for j in range(size):
                work[i, first + j] = i == j
        _whiten(work, size, first + size)
        # L has served, so P r goes where its diagonal was, and a row of -P after the inverse.
        row = work[0, first + size :]
        for i in range(size):
            pull = 0.0
            for j in range(i + 1):
                row[j] = 0.0
            for p in range(i, size):
                pull += work[p, first + i] * work[p, size]
                _subtract(row[: i + 1], work[p, first : first + i + 1], work[p, first + i])
            work[i, i] = pull
            by_mean[known[i]] += pull
            for j in range(i + 1):
                by_covariance[known[i], known[j]] += pull * work[j, j] + row[j]
