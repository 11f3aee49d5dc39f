"""Fits the linear-Gaussian network by EM, which uses every grade of a transcript with blanks.

The covariance is drawn toward that of one general ability, with the weight of as many students as
the correlations' scatter around it bears out. So a small class gives a sound model, and so do two
courses that nobody took together.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.special import ndtri

from knowtree.grades.gaussian import Gaussian, Margin, scores_of, scratch
from knowtree.grades.kernels.conditioning import add_slopes
from knowtree.numerics.arrays import Array

_MOST_POINTS, _MOST_STEPS = 200, 40
_SHARDS = 2
_LEAST_WEIGHT, _LEAST_VARIANCE = 5.0, 0.05


def fit_gaussian(values: Array, thresholds: Array, progress: Callable[[str], None]) -> Gaussian:
    margins = tuple(map(_margin, values.T, thresholds, strict=True))
    scores = scores_of(margins, values)
    varies = np.array([len(margin.values) > 1 for margin in margins])
    scores[:, ~varies] = np.nan
    scores = scores[~np.isnan(scores).all(axis=1)]
    spread = np.sqrt([1 + margin.noise for margin in margins])
    start, centre, weight = _prior(*correlations(scores), varies / spread)
    scale = np.outer(spread * varies, spread * varies) + np.diag(~varies)
    mean, covariance = _climb(scores, start * scale, centre * scale, weight, progress)
    seen = ~np.isnan(scores)
    students, others = seen.sum(axis=0) + 1, seen.sum(axis=1) @ seen
    doubts = 1 + 2 * varies * (1 + others / (students + weight)) / (students + 4)
    return Gaussian(
        margins=tuple(
            margin.model_copy(update={"doubt": doubt})
            for margin, doubt in zip(margins, doubts.tolist(), strict=True)
        ),
        mean=mean.tolist(),
        covariance=covariance.tolist(),
    )


def correlations(values: Array) -> tuple[Array, Array]:
    """Pearson's r of each pair over the students who have both (or 0), and how many they are."""
    seen = (~np.isnan(values)).astype(float)
    given = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1))
    counts = seen.T @ seen
    both = np.maximum(counts, 1)
    means = given.T @ seen / both
    variances = np.maximum((given**2).T @ seen / both - means**2, 0)
    spreads = np.sqrt(variances * variances.T)
    is_known = (counts > 2) & (spreads > 1e-12)
    r = (given.T @ given / both - means * means.T) / np.where(is_known, spreads, np.inf)
    return r.clip(-1, 1), counts * is_known


def _margin(values: Array, threshold: float) -> Margin:
    values = values[~np.isnan(values)]
    points, counts = np.unique(values if len(values) else [threshold], return_counts=True)
    edges = ndtri(np.r_[0, np.cumsum(counts)] / counts.sum())
    shares = counts / counts.sum()
    means = -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) / shares
    variance = max(float(shares @ means**2), _LEAST_VARIANCE)
    below = int((values < threshold).sum())
    cut = float(ndtri((below + 0.5) / (len(values) + 1)))
    if below in (0, len(values)) and len(points) > 1:
        beyond = float((threshold - values.mean()) / values.std())
        cut = max(cut, beyond) if below else min(cut, beyond)
    kept = np.arange(len(points))
    if len(points) > _MOST_POINTS:
        kept = np.unique(np.searchsorted(means, np.linspace(means[0], means[-1], _MOST_POINTS)))
    return Margin(
        values=points[kept].tolist(),
        scores=(means[kept] / variance).tolist(),
        cut=cut,
        noise=max(1 / variance - 1, 0) if len(points) > 1 else 0,
    )


def _prior(r: Array, counts: Array, clarity: Array) -> tuple[Array, Array, float]:
    """A first guess at the correlations, the prior's centre, and its weight in students.

    `clarity` is the correlation of each course's scores with its hidden value.
    """
    size = len(r)
    takers, counts = np.diag(counts), counts * (1 - np.eye(size))
    shared = (r * counts).sum() / (clarity @ counts @ clarity + _LEAST_WEIGHT)
    loadings = usual = np.sqrt(np.clip(shared, 0.01, 0.9)) * clarity
    # A course's loading on the general ability is drawn around the usual one, with sd 0.15.
    pull = 1 / 0.15**2 / (1 - usual**2)
    for _ in range(30):
        unique = 1 - loadings**2
        sure = counts / np.outer(unique, unique)
        # The pairs share their students, so many courses do not add up to more of those.
        sure /= (1 + (counts > 0) @ (loadings**2 / unique))[:, None]
        fitted = ((sure * r) @ loadings + pull * usual) / (sure @ loadings**2 + pull)
        loadings = ((loadings + fitted) / 2).clip(-0.97, 0.97)
    centre = np.outer(loadings, loadings)
    unique, pairs = 1 - loadings**2, np.count_nonzero(counts) / 2
    # The loadings take up part of a pair's sampling error, as far as it has the others' students.
    overlap = counts / np.sqrt(np.outer(takers, takers) + 1)
    error = overlap * np.outer(unique, unique) + (1 - overlap) * (1 - centre**2) ** 2
    scatter = (counts * (r - centre) ** 2 / error).sum() / 2
    students = counts.sum() / max(2 * pairs, 1)
    excess = scatter / max(pairs - size / 2, 1) - 1
    weight = max(students / max(excess, 0.35), _LEAST_WEIGHT)
    start = centre + (r - centre) * counts / (counts + weight)
    for matrix in (start, centre):
        np.fill_diagonal(matrix, 1)
    roots, vectors = np.linalg.eigh(start)
    return (vectors * np.maximum(roots, 0.02)) @ vectors.T, centre, weight


def _climb(
    scores: Array, covariance: Array, centre: Array, weight: float, progress: Callable[[str], None]
) -> tuple[Array, Array]:
    students, size = max(len(scores), 1), len(centre)
    mean = np.zeros(size)

    def slopes(shard: Array) -> tuple[Array, Array]:
        sums = np.zeros(size), np.zeros((size, size))
        add_slopes(shard, mean, covariance, *scratch(size), *sums)
        return sums

    with ThreadPoolExecutor(_SHARDS) as threads:
        for step in range(_MOST_STEPS):
            progress(f"Fitting the Gaussian network: step {step + 1}")
            parts = list(threads.map(slopes, np.array_split(scores, _SHARDS)))
            by_mean, lower = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
            move = covariance @ by_mean / students
            change = covariance @ (lower + np.tril(lower, -1).T) @ covariance
            change += weight * (centre - covariance) - students * np.outer(move, move)
            change /= students + weight
            mean, covariance = mean + move, covariance + change
            covariance = (covariance + covariance.T) / 2
            if max(np.abs(change).max(), np.abs(move).max()) < 0.2 / np.sqrt(students + 400):
                break
    return mean, covariance
