"""The library's calls for scores and progress, as tables."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from knowtree.api import network as api
from knowtree.api.network import ModelLike
from knowtree.contracts.events import When
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.evidence.cohort import gather
from knowtree.formats.tables.reader import TableLike
from knowtree.formats.tables.source import Reading
from knowtree.network.model import VERDICTS
from knowtree.network.scale import cohort_named
from knowtree.reporting import moments, readings
from knowtree.reporting.readings import Readings


def results(
    model: ModelLike,
    answers: TableLike,
    *,
    attempt: str | None = None,
    cohort: str | None = None,
    labels: TableLike | None = None,
    student: str | None = None,
    at: When = None,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """The columns of `diagnose`, and marks, scaled, standard_error and percentile, for every
    student and every topic and competency. With an `attempt`, from its answers alone."""
    chosen = {"attempt": attempt, "cohort": cohort, "student": student}
    parts = results_in_parts(model, answers, labels=labels, at=at, reading=reading, **chosen)
    return pl.concat(parts)


def results_in_parts(
    model: ModelLike,
    answers: TableLike,
    *,
    attempt: str | None = None,
    cohort: str | None = None,
    labels: TableLike | None = None,
    student: str | None = None,
    at: When = None,
    reading: Reading | None = None,
) -> Iterator[pl.DataFrame]:
    """As `results`, a few whole students at a time, for results too large to hold."""
    loaded = api.load(model, reading=reading)
    course, cohort = loaded.course, cohort_named(loaded, cohort)
    ids, histories = api.read_cohort(course, answers, labels, reading, at, attempt).only(student)
    nodes = [n for n, _ in course.contents(items=False)]

    def parts() -> Iterator[pl.DataFrame]:
        for first, part in readings.in_parts(histories, len(nodes)):
            found = readings.read(loaded, part, nodes, None, cohort)
            who = ids.slice(first, len(found.answers)).to_frame("student")
            yield _table(course, who, nodes, found)

    return parts()


def progress(
    model: ModelLike,
    answers: TableLike,
    *,
    node: str | None = None,
    cohort: str | None = None,
    student: str | None = None,
    at: When = None,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """The columns of `results` after each sitting, with its number and when it finished.

    It has a row for the node, by default the course, and for each one directly beneath it.
    """
    loaded = api.load(model, reading=reading)
    course, cohort = loaded.course, cohort_named(loaded, cohort)
    nodes = readings.with_children(course, node)
    students, rows, _ = api.read_evidence(course, answers, None, reading)
    check_dated(rows)
    ids, histories = gather(students, rows, questions=False, at=at).only(student)
    histories, tables = moments.as_it_went(histories), []
    sittings_each = np.bincount(moments.sittings(histories).student, minlength=len(ids))
    for first, part in readings.in_parts(histories, sittings_each * len(nodes)):
        stops = moments.sittings(part)
        finished = pl.Series(part.answers["time"][stops.end - 1]).cast(pl.Datetime("us", "UTC"))
        number = np.arange(len(finished)) - np.searchsorted(stops.student, stops.student) + 1
        who = {
            "student": ids.gather(first + stops.student),
            "sitting": number,
            "finished": finished,
        }
        found = readings.read(loaded, part, nodes, stops, cohort)
        tables.append(_table(course, pl.DataFrame(who), nodes, found))
    return pl.concat(tables)


def check_dated(rows: pl.DataFrame) -> None:
    if "answered_at" not in rows.columns:
        raise KnowtreeError(
            "the answers have no answered_at, so they show no progress; "
            "for one attempt's result, name that attempt"
        )


def _table(
    course: Course, who: pl.DataFrame, nodes: Sequence[int], found: Readings
) -> pl.DataFrame:
    """`who` has a row for each stop of the readings."""
    names = pl.DataFrame(
        {"node": [course.nodes[n].id for n in nodes], "kind": [course.nodes[n].kind for n in nodes]}
    )
    values = {name: column.ravel() for name, column in found._asdict().items()}
    table = pl.DataFrame(values, nan_to_null=True).with_columns(
        pl.Series("verdict", VERDICTS).gather(values["verdict"]),
        pl.col("percentile").cast(pl.Int32),
    )
    stop, column = np.divmod(np.arange(len(table)), len(nodes))
    return who[stop].hstack(names[column]).hstack(table)
