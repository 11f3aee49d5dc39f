"""Fits both networks, and chooses between them by cross-validation."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from knowtree.contracts.grades import Choices
from knowtree.errors import KnowtreeError
from knowtree.grades.covariance import fit_gaussian
from knowtree.grades.measures import Scores, each_from_the_rest, scored
from knowtree.grades.model import GradeModel, Method, reaching
from knowtree.grades.preparing import Prepared
from knowtree.grades.scales import Scale
from knowtree.grades.structure import fit_network
from knowtree.numerics.arrays import Array

Progress = Callable[[str], None]
METHODS: tuple[Method, ...] = ("gaussian", "two-class")
_FEWEST_STUDENTS, _FOLDS = 5, 5
_COMPARED_STUDENTS, _ENOUGH_GRADES = 12_500, 20_000


class Fitted(NamedTuple):
    model: GradeModel
    students: int
    comparison: dict[str, Scores]
    """Each grade of held-out students, forecast from their others."""
    shares: list[tuple[int, float]]
    """For each course, how many students have a grade, and the share that reach the threshold."""


def fit_grades(prepared: Prepared, choices: Choices, progress: Progress) -> Fitted:
    scales, (students, values, _), skipped, _ = prepared
    digests = [hashlib.sha256(student.encode()).digest() for student in students]
    order = np.array(sorted(range(len(digests)), key=digests.__getitem__), int)
    values = values[order[np.isfinite(values).sum(axis=1)[order] > 0]]
    if len(scales) < 2 or len(values) < _FEWEST_STUDENTS:
        raise KnowtreeError(
            f"a forecast needs grades in 2 courses from {_FEWEST_STUDENTS} students, "
            f"not in {len(scales)} from {len(values)}"
        )
    courses = [scale.course for scale in scales]
    curriculum = [courses.index(name) for name in dict.fromkeys(choices.order) if name in courses]
    comparison = _compared(values[:_COMPARED_STUDENTS], scales, curriculum, progress)
    best = min(METHODS, key=lambda method: comparison[method].brier)
    settled = {"retakes": choices.retakes, "skipped": tuple(skipped)}
    model = _both(values, scales, curriculum, progress).model_copy(
        update=settled | {"method": best if choices.method == "auto" else choices.method}
    )
    reached = reaching(values, scales)
    counts = (~np.isnan(reached)).sum(axis=0)
    shares = zip(
        counts.tolist(), (np.nansum(reached, axis=0) / np.maximum(counts, 1)).tolist(), strict=True
    )
    return Fitted(model, len(values), comparison, list(shares))


def _both(
    values: Array, scales: Sequence[Scale], curriculum: list[int], progress: Progress
) -> GradeModel:
    return GradeModel(
        scales=tuple(scales),
        method="gaussian",
        two_class=fit_network(values, reaching(values, scales), curriculum, progress),
        gaussian=fit_gaussian(values, np.array([scale.threshold for scale in scales]), progress),
    )


def _compared(
    values: Array, scales: Sequence[Scale], curriculum: list[int], progress: Progress
) -> dict[str, Scores]:
    """With many grades, the first folds tell as much as all of them would."""
    reached, fold = reaching(values, scales), np.arange(len(values)) % _FOLDS
    names = ("base rate", "logistic regression", *METHODS)
    found = np.full((len(names), *values.shape), np.nan)
    for number in range(_FOLDS):
        progress(f"Cross-validating: fold {number + 1}")
        held = fold == number
        found[:2, held] = baselines(values[~held], reached[~held], values[held])
        model = _both(values[~held], scales, curriculum, lambda _: None)
        for place, method in enumerate(METHODS, 2):
            variant = model.model_copy(update={"method": method})
            found[place, held] = each_from_the_rest(variant, values[held])
        if np.count_nonzero(~np.isnan(values[done := fold <= number])) >= _ENOUGH_GRADES:
            break
    return {
        name: scored(reached[done], chances[done])
        for name, chances in zip(names, found, strict=True)
    }


def baselines(values: Array, reached: Array, held: Array) -> Array:
    """[2, held, courses]: the base rate, and logistic regression on the other courses' marks."""
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    mean = np.nansum(values, axis=0) / counts
    spread = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / counts)
    x, new = (
        np.nan_to_num((each - mean) / np.where(spread, spread, np.inf)) for each in (values, held)
    )
    found = np.empty((2, *held.shape))
    found[:] = (np.nansum(reached, axis=0) + 0.5) / (counts + 1)
    for course, rows in enumerate(~np.isnan(values.T)):
        labels = reached[rows, course]
        if len(np.unique(labels)) == 2:
            fitted = LogisticRegression(max_iter=1000).fit(np.delete(x[rows], course, 1), labels)
            found[1, :, course] = fitted.predict_proba(np.delete(new, course, 1))[:, 1]
    return found
