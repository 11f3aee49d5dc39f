"""A table of answers, checked against a course and marked."""

from typing import Any, NamedTuple

import polars as pl
from pydantic import ValidationError

from knowtree.contracts.events import Outcome
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, explained, listed, quoted
from knowtree.evidence.rules import marked
from knowtree.formats.files import copies, matrix
from knowtree.formats.files.answer_rows import OUTCOME, outcome_of
from knowtree.formats.files.exports import datashop, reports
from knowtree.formats.files.id_columns import check_ids, keep_course, read_students
from knowtree.formats.files.marks import read_marks
from knowtree.formats.files.ordering import read_order
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes
from knowtree.network.kernels.layout import WHOLE

OTHER_HEADERS = {
    "correct": "outcome is_correct",
    "score": "points marks mark percent percentage % score_% score_(%)",
    "max_score": "max_points max_marks max_mark maximum_score points_possible out_of max",
    "sequence": "sequence_number seq order order_id",
}
"""Plain headers that also mean a field, in a table with a row for each answer."""
_FLAGS = ("manual", "omitted", "voided")


class Answers(NamedTuple):
    """`rows` has the table's fields, typed, and node, time, marks, pattern and practice."""

    students: pl.Series
    rows: pl.DataFrame


def read_answers(table: Table, course: Course) -> Answers:
    """Bad rows go to `table.problems`. A row with no outcome stays, with null marks."""
    students = _as_rows_of_answers(table, course)
    copies.read_skills(table)
    if table.others:
        notes.warning("%s: columns not used: %s", table.source, listed(table.others.values()))
    table.rows = table.rows.drop(table.others, strict=False)
    if not set(OUTCOME) & set(table.rows.columns):
        table.require("correct")
    table.reject(pl.col("item").is_null(), "the item is blank")
    nodes = pl.col("item").replace_strict(course.items, default=None, return_dtype=pl.Int32)
    table.convert("item", nodes, f"unknown item {{}} in course {quoted(course.id)}", "node")
    _read_outcomes(table)
    _read_details(table)
    if len(students) > 1 and table.rows["id"].count():
        _check_that_ids_name_answers(table)
    read_order(table)
    _mark(table, course)
    copies.drop_copies(table, course)
    return Answers(students, table.rows)


def _as_rows_of_answers(table: Table, course: Course) -> pl.Series:
    """Give the table a row for each answer, whatever its layout. Return its students."""
    quiz = reports.quiz_of(table)
    if quiz:
        reports.as_answers(table, quiz, course)
    elif datashop.is_export(table):
        datashop.as_answers(table)
    elif "item" in table.rows.columns:
        table.layout = "a row for each answer"
        _take_other_headers(table)
    table.require("student")
    is_matrix = "item" not in table.rows.columns
    maxima = matrix.maxima_of(table) if is_matrix else {}
    students = read_students(table)
    if "course" in table.rows.columns:
        keep_course(table, course)
        students = table.rows["student"].unique()
    if is_matrix:
        matrix.unpivot(table, course, maxima)
    return students


def _take_other_headers(table: Table) -> None:
    """Beside an outcome, `points` is what the item is worth. An `order` in words is not one."""
    for name, headers in OTHER_HEADERS.items():
        column = table.find(*headers.split())
        if column is None or column not in table.others or not table.lacks(name):
            continue
        if name in OUTCOME:
            fits = not {"correct", "score", "response"} & set(table.rows.columns)
        else:
            fits = name == "max_score" or _holds_numbers(table.rows[column])
        if fits:
            table.take(name, column)


def _holds_numbers(column: pl.Series) -> bool:
    return not column.cast(pl.Float64, strict=False).has_nulls()


def is_voided(rows: pl.DataFrame) -> pl.Expr:
    return _flag(rows, "voided")


def is_blank(rows: pl.DataFrame) -> pl.Expr:
    """Whether an answer was omitted, and has had no mark by hand."""
    return _flag(rows, "omitted") & ~_flag(rows, "manual")


def _flag(rows: pl.DataFrame, name: str) -> pl.Expr:
    return pl.col(name).fill_null(False) if name in rows.columns else pl.lit(False)


def _given(table: Table, name: str) -> bool:
    """Whether an optional column is there. If it is, marks such as NA in it are blanked."""
    if name in table.rows.columns:
        table.rows = table.rows.with_columns(cells.present(table.rows[name]))
    return name in table.rows.columns


def _read_outcomes(table: Table) -> None:
    read_marks(table)
    if "response" in table.rows.columns:
        response = pl.col("response")
        is_blank = response.is_in(list(table.reading.missing))
        table.rows = table.rows.with_columns(pl.when(~is_blank).then(response))
        said = "responses, marked by the course's keys"
        table.outcomes = f"{said}, and {table.outcomes}" if table.outcomes else said
    for name in _FLAGS:
        if _given(table, name):
            table.convert(name, cells.truths(table.rows[name]), f"{name} {{}} is not true or false")


def _read_details(table: Table) -> None:
    for name in ("id", "attempt"):
        if name not in table.rows.columns:
            table.rows = table.rows.with_columns(pl.lit(None, pl.String).alias(name))
        else:
            check_ids(table, name, required=False)
    if _given(table, "revision"):
        value = cells.number(pl.col("revision"))
        whole = (
            pl.when((value >= 0) & (value == value.floor()))
            .then(value)
            .cast(pl.Int64, strict=False)
        )
        exact = pl.when(whole.is_not_null()).then(pl.col("revision").cast(pl.Int64, strict=False))
        table.convert("revision", pl.coalesce(exact, whole), "revision {} is not a whole number")
        table.reject((pl.col("revision") > 0) & pl.col("id").is_null(), "a revision needs an id")
    if _given(table, "duration"):
        value = pl.lit(cells.amounts(table.rows["duration"]))
        table.convert(
            "duration",
            pl.when(value >= 0).then(value),
            "duration {} is not a plain number of seconds",
        )
    practice = pl.lit(False)
    if _given(table, "mode"):
        mode = pl.col("mode").str.to_lowercase()
        known = pl.when(mode.is_in(["exam", "practice"])).then(mode)
        table.convert("mode", known, "mode {} is not exam or practice")
        practice = pl.col("mode").eq_missing("practice")
    table.rows = table.rows.with_columns(practice=practice)


def _check_that_ids_name_answers(table: Table) -> None:
    """A column `id` that numbers students or papers would make their answers replace each other."""
    rows = table.rows.select("student", "id", "node").drop_nulls("id")
    ids = rows.drop("node").hash_rows().n_unique()
    if 0 < 2 * ids <= len(rows) and 2 * ids <= rows.hash_rows().n_unique():
        raise KnowtreeError(
            f"{table.source}: the column id must name one answer, but here a student's answers to "
            "different items share it. Rename the column, or map it with --column attempt=id"
        )


def _mark(table: Table, course: Course) -> None:
    """A lone score is its own mark. Anything more is marked as an event, once for each case."""
    given = [name for name in OUTCOME if name in table.rows.columns]
    if given in (["correct"], ["score"]):
        table.rows = table.rows.with_columns(marks=given[0], pattern=pl.lit(WHOLE, pl.Int64))
        return
    cases = table.rows.select("node", *given).unique()
    schema = {"marks": pl.Float64, "pattern": pl.Int64, "problem": pl.String}
    results = pl.DataFrame(
        [_marked(case, course) for case in cases.iter_rows(named=True)], schema, orient="row"
    )
    rows = table.rows.join(
        cases.hstack(results), cases.columns, nulls_equal=True, maintain_order="left"
    )
    table.problems += rows.drop_nulls("problem").select(LINE, "problem").rows()
    table.rows = rows.filter(pl.col("problem").is_null()).drop("problem")


def _marked(case: dict[str, Any], course: Course) -> tuple[float | None, int, str | None]:
    fields = outcome_of(case, course)
    if all(name in _FLAGS and not fields[name] for name in fields):
        return None, WHOLE, None
    try:
        outcome = Outcome(**fields)
        if outcome.voided:
            return None, WHOLE, None
        return *marked(outcome, course.nodes[case["node"]]), None
    except ValidationError as error:
        return None, WHOLE, explained(error)
    except KnowtreeError as error:
        return None, WHOLE, str(error)
