"""A table's rows as events, with the ids and times that it lacks.

A row with a time is known by its student, item and time, so it is the same event in any export.
Without one, nothing tells a row from the same row in next week's file, so it is known by its place
in this file, and is dated when it is first sent.
"""

import hashlib
import time
from collections.abc import Iterator
from typing import Any

import polars as pl

from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.course.tree import Course
from knowtree.errors import listed
from knowtree.files import matrix, moodle_report
from knowtree.files.answer_rows import event_of
from knowtree.files.answers import is_voided, read_answers
from knowtree.files.labels import read_labels
from knowtree.files.rosters import read_roster
from knowtree.files.transcripts import read_grades
from knowtree.grades.scales import Scale
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table
from knowtree.tables.source import notes

Events = Iterator[tuple[int, dict[str, Any]]]


def answer_events(table: Table, course: Course) -> Events:
    """Yield (line, event). Bad rows go to `table.problems`."""
    is_report = moodle_report.is_report(table)
    rows = read_answers(table, course).rows
    if is_report:  # a later download has the regraded marks
        rows = rows.with_columns(revision=table.saved or time.time_ns() // 1000)
    voided = is_voided(rows)
    sendable = rows.filter(pl.col("marks").is_not_null() | (voided & pl.col("id").is_not_null()))
    if len(sendable) < len(rows):
        notes.warning(
            "%s: rows with no outcome, not sent: %s", table.source, f"{len(rows) - len(sendable):,}"
        )
    rows, dated = sendable, "answered_at" in rows.columns
    if dated:
        items = {
            item: hashlib.sha256(item.encode()).hexdigest()[:16] for item in rows["item"].unique()
        }
        repeat = pl.int_range(pl.len()).over("student", "item", "time")
        derived = pl.format("{}-{}-{}", pl.col("item").replace(items), "time", _padded(repeat, 6))
    else:
        file = _digest(rows.drop(LINE, "node", "marks", "pattern"))
        derived = pl.format("{}-{}", pl.lit(file), _padded(pl.int_range(pl.len()), 9))
        rows = rows.with_columns(
            pl.col("time") + time.time_ns() // 1000,
            pl.col("attempt").replace(matrix.ATTEMPT, f"matrix-{file}"),
        )
    rows = rows.with_columns(pl.col("id").fill_null(derived))
    for row in rows.iter_rows(named=True):
        event = event_of(row, course)
        yield row[LINE], event if dated else event | {"undated": True}


def label_events(table: Table, course: Course) -> Events:
    rows, now = read_labels(table, course), time.time_ns() // 1000
    rows = rows.with_columns(
        pl.Series([node.id for node in course.nodes]).gather(rows["node"]).alias("node")
    )
    file = _digest(rows.drop(LINE))
    for place, row in enumerate(rows.iter_rows(named=True)):
        judged_at = EPOCH + (now + place) * MICROSECOND
        known = {
            "id": f"{file}-{place}",
            "course": course.id,
            "judged_at": judged_at,
            "undated": True,
        }
        yield row.pop(LINE), row | known


def enrolment_events(table: Table, course: Course) -> Events:
    """Each sending is a higher revision, so that a mended or an earlier roster takes effect."""
    sent = time.time_ns() // 1000
    for row in read_roster(table, course).iter_rows(named=True):
        when = row.pop("time")
        known = {
            "id": f"roster-{when}",
            "revision": sent,
            "course": course.id,
            "enrolled_at": EPOCH + when * MICROSECOND,
        }
        yield row.pop(LINE), row | known


def grade_events(table: Table) -> Events:
    """A column in which no cell is a grade on a usual scale, such as one of names, is not sent."""
    is_wide, rows = "course" not in table.rows.columns, read_grades(table).rows
    rows = rows.filter(pl.col("grade").is_not_null() | is_voided(rows))
    if is_wide:
        parts = rows.partition_by("course")
        if unsent := [p["course"][0] for p in parts if not Scale.guessed("", p["grade"])]:
            notes.warning("%s: columns with no grades, not sent: %s", table.source, listed(unsent))
            rows = rows.filter(~pl.col("course").is_in(unsent))
    absent = {"id": pl.lit(None, pl.String), "time": pl.lit(None, pl.Int64)}
    rows = rows.with_columns(**{k: v for k, v in absent.items() if k not in rows.columns})
    file = _digest(rows.drop(LINE).sort("student", "course", maintain_order=True))
    repeat, when = pl.int_range(pl.len()).over("student", "course", "time"), pl.col("time")
    derived = pl.format("{}-{}", when.cast(pl.String).fill_null(file), _padded(repeat, 6))
    dated = pl.from_epoch(when.fill_null(repeat + time.time_ns() // 1000), "us")
    rows = rows.with_columns(
        pl.col("id").fill_null(derived),
        undated=when.is_null(),
        graded_at=dated.dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
    )
    for row in rows.drop("time").iter_rows(named=True):
        yield row.pop(LINE), row


def _digest(rows: pl.DataFrame) -> str:
    """Of what the rows say, not of how the file spells it."""
    digest = hashlib.sha256()
    for part in rows.select(sorted(rows.columns)).iter_slices(100_000):
        digest.update(part.write_csv(include_header=False).encode())
    return digest.hexdigest()[:16]


def _padded(number: pl.Expr, width: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(width)
