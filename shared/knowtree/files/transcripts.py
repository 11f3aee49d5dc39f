"""A table of grades: wide, with a column for each course, or long, with a row for each grade."""

from typing import NamedTuple

import polars as pl

from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.files.answers import check_ids, note_twins
from knowtree.tables import cells
from knowtree.tables.grid import LINE
from knowtree.tables.header import plain
from knowtree.tables.reader import Table
from knowtree.tables.source import notes
from knowtree.tables.times import read_times

_OF_EVENTS = ("id", "revision", "voided")
_SUMS = "total sum average avg mean gpa rank 总分 平均分 排名"
"""As evidence, a total would tell the very grade that is asked about."""
_TRAITS = "year term semester age sex gender class section group no no. # 序号 班级 性别"
_NO_COURSE = frozenset(f"{_SUMS} {_TRAITS}".split())
FIELDS = ("student", "course", "grade", "graded_at", "attempt", *_OF_EVENTS)


class GradeRows(NamedTuple):
    students: pl.Series
    """In the table's order."""
    courses: list[str]
    rows: pl.DataFrame
    """`line`, and the columns of `transcripts.ROWS` that the table has."""


def read_grades(table: Table) -> GradeRows:
    """Bad rows go to `table.problems`."""
    table.require("student")
    check_ids(table, "student")
    if "graded_at" in table.rows.columns:
        read_times(table, "graded_at")
        table.rows = table.rows.rename({"graded_at": "time"})
    students = table.rows["student"].unique(maintain_order=True)
    note_twins(table, students)
    courses = _long(table) if "course" in table.rows.columns else _wide(table)
    return GradeRows(students, courses, table.rows)


def _long(table: Table) -> list[str]:
    table.require("grade")
    table.rows = table.rows.filter(pl.any_horizontal(pl.col("course", "grade").is_not_null()))
    check_ids(table, "course")
    columns = table.rows.columns
    if "time" not in columns and "attempt" in columns:
        table.convert("attempt", cells.number(pl.col("attempt")), "attempt {} is not a number")
        table.rows = table.rows.sort("attempt", maintain_order=True)
    table.rows = table.rows.drop(*table.others, "attempt", strict=False)
    if any(name in columns for name in _OF_EVENTS):
        _read_versions(table)
    courses = table.rows["course"].unique(maintain_order=True)
    spellings: dict[str, str] = {}
    for course in courses.sort():
        spellings.setdefault(plain(course), course)
    if len(spellings) < len(courses):
        one = {course: spellings[plain(course)] for course in courses}
        table.rows = table.rows.with_columns(pl.col("course").replace(one))
    return table.rows["course"].unique(maintain_order=True).to_list()


def _read_versions(table: Table) -> None:
    absent = [name for name in _OF_EVENTS if name not in table.rows.columns]
    table.rows = table.rows.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String)))
    revision = pl.col("revision").cast(pl.Int64, strict=False)
    table.convert("revision", pl.when(revision >= 0).then(revision), "revision {} is not a count")
    table.convert("voided", cells.truths(table.rows["voided"]), "voided {} is not yes or no")
    table.rows = table.rows.with_columns(
        pl.col("revision").fill_null(0), pl.col("voided").fill_null(False)
    )


def _wide(table: Table) -> list[str]:
    """Here a column named `grade` or `id` describes the student."""
    if not table.others or (
        "grade" in table.rows.columns and table.rows["student"].is_duplicated().any()
    ):
        table.require("course", "grade")
    if unused := {at: name for at, name in table.others.items() if plain(name) in _NO_COURSE}:
        notes.warning("%s: columns not used: %s", table.source, listed(unused.values()))
        table.others = {at: name for at, name in table.others.items() if at not in unused}
    if not table.others:
        raise KnowtreeError(f"{table.source} has no column for a course")
    columns: dict[str, str] = {}
    for at, name in table.others.items():
        if columns.setdefault(plain(name), at) != at:
            raise KnowtreeError(f"{table.source} has two columns named {quoted(name)}")
    kept = [name for name in (LINE, "student", "time") if name in table.rows.columns]
    table.rows = pl.concat(
        table.rows.select(*kept, course=pl.lit(name), grade=at).drop_nulls("grade")
        for at, name in table.others.items()
    )
    return list(table.others.values())


def respelled(read: GradeRows, known: list[str]) -> GradeRows:
    """A name that differs from a known course's only in case or spacing names that course."""
    loosely = {plain(course): course for course in known}
    names = {own: loosely.get(plain(own), own) for own in read.courses if own not in known}
    if not (names := {own: name for own, name in names.items() if own != name}):
        return read
    rows = read.rows.with_columns(pl.col("course").replace(names))
    return GradeRows(read.students, [names.get(own, own) for own in read.courses], rows)
