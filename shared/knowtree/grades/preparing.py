"""The scales and thresholds that follow from the grades, and from what the user says of them."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtree import limits
from knowtree.contracts.grades import EVERY, Choices
from knowtree.errors import KnowtreeError, LimitError, NotFoundError, listed, quoted
from knowtree.grades.scales import Scale, values_of
from knowtree.grades.transcripts import Transcripts, tabulate


class Prepared(NamedTuple):
    scales: list[Scale]
    transcripts: Transcripts
    skipped: list[str]
    notes: list[str]


def prepare(
    students: pl.Series,
    rows: pl.DataFrame,
    choices: Choices,
    columns: list[str],
    kept: Mapping[str, Scale],
) -> Prepared:
    """From `standing` rows. `columns` may name courses with none, and `kept` scales are settled."""
    parts = {
        of_course["course"][0]: of_course["grade"]
        for of_course in rows.select("course", "grade").partition_by("course")
    }
    unknown = [name for name in choices.named() if name not in parts and name not in columns]
    if unknown:
        raise NotFoundError(
            f"unknown course {listed(unknown)}; the grades have {listed(sorted(parts))}"
        )
    names = sorted(parts.keys() - set(choices.skip))
    if len(names) > limits.GRADE_COURSES:
        raise LimitError(f"there are {len(names):,} courses; the limit is {limits.GRADE_COURSES:,}")
    scales = [s for name in names if (s := kept.get(name) or _scale(name, parts[name], choices))]
    transcripts = tabulate(students.sort(), rows, scales, choices.retakes)
    graded = np.isfinite(transcripts.values).sum(axis=0) > 0
    if not graded.all():
        scales = [scale for scale, kept in zip(scales, graded, strict=True) if kept]
        transcripts = transcripts._replace(values=transcripts.values[:, graded])
    skipped = sorted({*parts, *columns} - {scale.course for scale in scales})
    notes = []
    unread = [name for name in skipped if name not in choices.skip]
    if unread:
        notes.append(f"left out, since they hold no grade on a known scale: {listed(unread)}")
    scales = _with_thresholds(scales, transcripts, choices.thresholds, kept, notes)
    return Prepared(scales, transcripts, skipped, notes)


def _scale(course: str, grades: pl.Series, choices: Choices) -> Scale | None:
    if course in choices.scales:
        return Scale.stated(course, choices.scales[course])
    if EVERY in choices.scales:
        stated = Scale.stated(course, choices.scales[EVERY])
        values = values_of([stated], np.zeros(len(grades), int), grades)
        if np.isfinite(values).sum() > np.isinf(values).sum():
            return stated
    return Scale.guessed(course, grades)


def _with_thresholds(
    scales: list[Scale],
    transcripts: Transcripts,
    given: Mapping[str, str],
    kept: Container[str],
    notes: list[str],
) -> list[Scale]:
    every, found = given.get(EVERY), []
    if every is not None and scales and not any(scale.takes(every) for scale in scales):
        raise KnowtreeError(f"the threshold {quoted(every)} is not a grade of any course")
    remarks: dict[str, list[str]] = {}
    for scale, column in zip(scales, transcripts.values.T, strict=True):
        values = column[~np.isnan(column)]
        threshold = given.get(
            scale.course, every if every is not None and scale.takes(every) else None
        )
        is_settled = scale.course in kept
        scale = scale if is_settled else scale.with_threshold(threshold, values)
        found.append(scale)
        said = []
        if threshold is None and not (is_settled or scale.is_percent(values)):
            said.append("the threshold is the median, since the scale is not of 100 points, in")
        reached = np.unique(values >= scale.threshold)
        if len(reached) == 1:
            who = "everybody" if reached[0] else "nobody"
            said.append(f"{who} reaches the threshold, so its forecasts say little, in")
        for remark in said:
            remarks.setdefault(remark, []).append(scale.course)
    notes += [f"{remark} {listed(courses)}" for remark, courses in remarks.items()]
    return found
