"""A table of grades: wide, with a column for each course, or long, with a row for each grade."""

from typing import NamedTuple

import polars as pl

from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.formats.files import terms
from knowtree.formats.files.id_columns import check_ids, read_students
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes
from knowtree.formats.tables.times import read_times

_OF_EVENTS = ("id", "revision", "voided")
_SUMS = "total sum average avg mean gpa rank 总分 平均分 排名"
"""As evidence, a total would tell the very grade that is asked about."""
_TRAITS = "year term semester age sex gender class section group no no. # 序号 班级 性别"
_NO_COURSE = frozenset(f"{_SUMS} {_TRAITS}".split())
_SUBJECTS = "subject subject_code dept department"
_NUMBERS = "number course_number course_no course_no. catalog_number catalog_nbr catalog no no."
FIELDS = ("student", "course", "grade", "graded_at", "attempt", *_OF_EVENTS)


class GradeRows(NamedTuple):
    students: pl.Series
    """In the table's order."""
    courses: list[str]
    rows: pl.DataFrame
    """`line`, and the columns of `transcripts.ROWS` that the table has."""
    is_wide: bool = False


def read_grades(table: Table) -> GradeRows:
    """Bad rows go to `table.problems`."""
    students = read_students(table)
    _take_course(table)
    is_wide = "course" not in table.rows.columns
    table.layout = "a column for each course" if is_wide else "a row for each grade"
    _read_dates(table, is_wide)
    courses = _wide(table) if is_wide else _long(table)
    codes = [code.lower() for code in table.reading.missing]
    if codes:
        table.skip(pl.col("grade").str.to_lowercase().is_in(codes), "codes for no grade")
    return GradeRows(students, courses, table.rows, is_wide)


def _take_course(table: Table) -> None:
    """A course may be named by its subject and its number, as in MATH and 101."""
    if "course" in table.reading.columns or "grade" not in table.rows.columns:
        return
    subject, number = table.find(*_SUBJECTS.split()), table.find(*_NUMBERS.split())
    if "course" not in table.rows.columns:
        table.take("course", subject, number if subject else None)
    elif subject and table.rows["course"].str.contains(r"^\d").all():
        table.take("course", subject, "course")
    elif number and not table.rows["course"].str.contains(r"\d").any():
        table.take("course", "course", number)


def _read_dates(table: Table, is_wide: bool) -> None:
    """Give the table `time`, if it has dates or terms. Terms that cannot be put in order are not
    used, unless the user has named their column."""
    if table.lacks("graded_at") and not is_wide:
        _take_terms(table)
    if "graded_at" not in table.rows.columns:
        return
    texts = table.rows["graded_at"]
    undated = texts.filter(~texts.str.contains(r":|^\d{5}")).unique()
    starts = {text: start for text in undated if (start := terms.start_of(text))}
    table.rows = table.rows.with_columns(texts.replace(starts))
    read_times(table, "graded_at")
    table.rows = table.rows.rename({"graded_at": "time"})


def _take_terms(table: Table) -> None:
    term, year = table.find("term", "semester"), table.find("year", "academic_year", "school_year")
    for columns in ([term], [year, term], [year]):
        if None not in columns:
            texts = table.rows.select(graded_at=pl.concat_str(filter(None, columns), separator=" "))
            given = texts["graded_at"].unique().drop_nulls()
            if len(given) and all(map(terms.start_of, given)):
                table.columns["graded_at"] = [table.others.pop(str(at)) for at in columns]
                table.rows = table.rows.drop(filter(None, columns)).hstack(texts)
                return
    if term is not None and table.rows[term].count():
        notes.warning("%s: some terms cannot be dated, so row order is used", table.source)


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
    unused = {at: name for at, name in table.others.items() if plain(name) in _NO_COURSE}
    if unused:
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
    names = {
        course: loosely.get(plain(course), course) for course in read.courses if course not in known
    }
    names = {course: name for course, name in names.items() if course != name}
    if not names:
        return read
    rows = read.rows.with_columns(pl.col("course").replace(names))
    return read._replace(courses=[names.get(course, course) for course in read.courses], rows=rows)
