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
from knowtree.files import matrix
from knowtree.files.answer_rows import event_of
from knowtree.files.answers import is_voided, read_answers
from knowtree.files.labels import read_labels
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table
from knowtree.tables.source import notes

Events = Iterator[tuple[int, dict[str, Any]]]


def answer_events(table: Table, course: Course) -> Events:
    """Yield (line, event). Bad rows go to `table.problems`."""
    rows = read_answers(table, course).rows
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


def _digest(rows: pl.DataFrame) -> str:
    """Of what the rows say, not of how the file spells it."""
    digest = hashlib.sha256()
    for part in rows.select(sorted(rows.columns)).iter_slices(100_000):
        digest.update(part.write_csv(include_header=False).encode())
    return digest.hexdigest()[:16]


def _padded(number: pl.Expr, width: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(width)
