"""A table's rows as events, with the ids and times that it lacks.

A row with a time is known by its student, item and time, so it is the same event in any export.
A student's rows with no times are one sitting, which is known by what those rows say, and is
dated when it is first sent.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from knowtree.contracts.events import EPOCH, MICROSECOND, Answer, Enrolment, Event, Grade, Label
from knowtree.course.tree import Course
from knowtree.errors import listed
from knowtree.formats.files import matrix
from knowtree.formats.files.answer_rows import event_of
from knowtree.formats.files.answers import is_voided, read_answers
from knowtree.formats.files.exports import reports
from knowtree.formats.files.labels import read_labels
from knowtree.formats.files.rosters import read_roster
from knowtree.formats.files.transcripts import read_grades
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes
from knowtree.grades.scales import Scale

Fields = dict[str, Any]
_ROW_GAP = 10
"""Microseconds between a student's undated rows, so that a mended one fits between two others."""


@dataclass
class Outgoing:
    """`rows` has line, student, id, revision, time and undated, and the columns of its kind.

    It also has `is_named`, true of a row that came with its id, and `is_versioned`, true of one
    that says for itself which version of that id it is. A row that `is_renewed` has an effect even
    if the server holds it: a mark may have been set aside, and a roster says what holds now.
    """

    kind: type[Event]
    rows: pl.DataFrame
    fields_of: Callable[[Fields], Fields]
    """From a row to its event's fields."""

    def events(self) -> Iterator[tuple[int, Fields]]:
        """Each with its line."""
        for row in self.rows.iter_rows(named=True):
            yield row[LINE], self.fields_of(row)


def answers(table: Table, course: Course) -> Outgoing:
    """Bad rows go to `table.problems`."""
    is_report = reports.quiz_of(table) is not None
    table.rows = read_answers(table, course).rows
    is_void = is_voided(table.rows) & pl.col("id").is_not_null()
    table.skip(pl.col("marks").is_null() & ~is_void, "rows with no outcome, or that repeat another")
    rows, name = table.rows.drop("marks", "pattern"), table.reading.sitting
    if "answered_at" in rows.columns:
        # A name parts two sittings of one day. With times of their own, rows need none.
        salt = name if name and table.reading.date else ""
        if name and not salt:
            notes.warning(
                "%s has times of its own, so the sitting's name is not used", table.source
            )
        repeat = pl.int_range(pl.len()).over("student", "item", "answered_at")
        item = _digests(rows["item"], salt)
        derived = pl.format("{}-{}-{}", item, "answered_at", _padded(repeat))
        rows = rows.with_columns(derived=derived, sitting=pl.col("answered_at"), undated=False)
    else:
        rows = _as_sittings(rows, "item", name)
    attempt = pl.when(pl.col("attempt") == matrix.ATTEMPT).then(
        pl.format("{}-{}", "attempt", "sitting")
    )
    rows = _with_ids(rows.with_columns(attempt=attempt.otherwise("attempt")))
    is_marked = pl.col("response").is_null() if "response" in rows.columns else pl.lit(True)
    rows = rows.with_columns(is_renewed=is_marked & pl.col("item").is_in(list(course.keys)))
    if is_report:  # A later download has the regraded marks.
        rows = rows.with_columns(revision=pl.lit(saved_time(table), pl.Int64))
    return Outgoing(Answer, rows, partial(_answer_fields, course))


def labels(table: Table, course: Course) -> Outgoing:
    rows = read_labels(table, course)
    ids = pl.Series([node.id for node in course.nodes]).gather(rows["node"])
    rows = rows.with_columns(node=ids).with_row_index("time")
    rows = _with_ids(_as_sittings(rows, "node", table.reading.sitting))
    return Outgoing(Label, rows, partial(_fields, Label, course.id, ("node", "mastered")))


def enrolments(table: Table, course: Course) -> Outgoing:
    """Each sending is a higher revision, so that a mended or an earlier roster takes effect."""
    rows = read_roster(table, course).with_columns(
        id=pl.format("roster-{}", "time"),
        revision=pl.lit(time.time_ns() // 1000, pl.Int64),
        undated=False,
        is_renewed=True,
    )
    return Outgoing(Enrolment, rows, partial(_fields, Enrolment, course.id, ("groups", "name")))


def grades(table: Table) -> Outgoing:
    """A column in which no cell is a grade on a usual scale, such as one of names, is not sent."""
    read = read_grades(table)
    rows = read.rows.filter(pl.col("grade").is_not_null() | is_voided(read.rows))
    if read.is_wide:
        parts = rows.partition_by("course")
        unsent = [p["course"][0] for p in parts if not Scale.guessed("", p["grade"])]
        if unsent:
            notes.warning("%s: columns with no grades, not sent: %s", table.source, listed(unsent))
            rows = rows.filter(~pl.col("course").is_in(unsent))
    if "time" not in rows.columns:
        rows = rows.with_columns(time=pl.lit(None, pl.Int64))
    repeat = pl.int_range(pl.len()).over("student", "course", "time")
    dated = rows.drop_nulls("time").with_columns(
        derived=pl.format("{}-{}", "time", _padded(repeat)), undated=False
    )
    undated = rows.filter(pl.col("time").is_null()).sort("course", maintain_order=True)
    undated = _as_sittings(
        undated.drop("time").with_row_index("time"), "course", table.reading.sitting
    )
    rows = _with_ids(pl.concat([dated, undated], how="diagonal").sort(LINE, maintain_order=True))
    return Outgoing(Grade, rows, partial(_fields, Grade, "", ("course", "grade", "voided")))


def saved_time(table: Table) -> int:
    """When the file was written, or else now, in microseconds."""
    return table.saved or time.time_ns() // 1000


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def undated_id(sitting: str, subject: str, repeat: int) -> str:
    """The `subject` is the row's item, node or course."""
    return f"{sitting}-{digest(subject)}-{repeat:06}"


def _as_sittings(rows: pl.DataFrame, subject: str, name: str | None) -> pl.DataFrame:
    """Add `sitting`, and the `derived` id of `undated_id`. Turn `time` from a place into a time.

    Every sitting of one file starts in the same millisecond.
    """
    place = pl.col("time").rank("dense").over("student").cast(pl.Int64) - 1
    rows = rows.with_columns(time=place)
    sitting = pl.lit(digest(name)) if name else _digests_of_students(rows)
    repeat = pl.col("time").rank("ordinal").over("student", subject) - 1
    start = (time.time_ns() // 1_000_000 + 1) * 1000 + _ROW_GAP
    return rows.with_columns(sitting=sitting).with_columns(
        derived=pl.format("{}-{}-{}", "sitting", _digests(rows[subject]), _padded(repeat)),
        time=start + _ROW_GAP * pl.col("time"),
        undated=True,
    )


def _digests_of_students(rows: pl.DataFrame) -> pl.Expr:
    """Of what each student's rows say, and not of how the file spells it."""
    given = [name for name in sorted(rows.columns) if rows[name].count() or name == "student"]
    # An answer's `node` is its item's number, which an edit of the course changes.
    said = pl.struct(
        name for name in given if name != LINE and (name, "item" in given) != ("node", True)
    )
    texts = rows.group_by("student").agg(text=said.struct.json_encode().sort_by("time").str.join())
    digests = pl.Series(list(map(digest, texts["text"])), dtype=pl.String)
    return pl.col("student").replace_strict(texts["student"], digests, return_dtype=pl.String)


def _digests(texts: pl.Series, salt: str = "") -> pl.Series:
    return texts.replace({text: digest(text + salt) for text in texts.unique()})


def _with_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """A row with no id takes the `derived` one."""
    absent = {"id": pl.lit(None, pl.String), "revision": pl.lit(None, pl.Int64)}
    rows = rows.with_columns(**{k: v for k, v in absent.items() if k not in rows.columns})
    is_named = pl.col("id").is_not_null()
    is_repeated = pl.struct("student", "id").is_duplicated() if rows["id"].count() else False
    is_versioned = (pl.col("revision").fill_null(0) > 0) | is_voided(rows) | is_repeated
    return rows.with_columns(
        pl.col("id").fill_null(pl.col("derived")),
        pl.col("revision").fill_null(0),
        is_named=is_named,
        is_renewed=False,
        is_versioned=is_named & is_versioned,
    ).drop("derived")


def _answer_fields(course: Course, row: Fields) -> Fields:
    fields = event_of(row, course)
    return fields | {"undated": True} if row["undated"] else fields


def _fields(kind: type[Event], course: str, names: tuple[str, ...], row: Fields) -> Fields:
    given = (*names, "id", "student", "revision", "undated")
    fields = {name: row[name] for name in given if row.get(name) is not None}
    return {"course": course, kind.time_field: EPOCH + row["time"] * MICROSECOND, **fields}


def _padded(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.zfill(6)
