"""A table of answers, checked against a course and marked."""

import time
from typing import Any, NamedTuple

import polars as pl
from pydantic import ValidationError

from knowtree import limits
from knowtree.contracts.events import MICROSECOND, Outcome
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, NotFoundError, explained, listed, quoted
from knowtree.evidence.rules import marked
from knowtree.files import moodle_report
from knowtree.files.answer_rows import OUTCOME, outcome_of
from knowtree.files.matrix import unpivot
from knowtree.network.kernels.layout import WHOLE
from knowtree.tables import cells
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table
from knowtree.tables.source import notes
from knowtree.tables.times import read_times

_FLAGS = ("manual", "omitted", "voided")


class Answers(NamedTuple):
    """`rows` has the table's fields, typed, and node, time, marks, pattern and practice."""

    students: pl.Series
    rows: pl.DataFrame


def read_answers(table: Table, course: Course) -> Answers:
    """Bad rows go to `table.problems`. A row with no outcome stays, with null marks."""
    if moodle_report.is_report(table):
        moodle_report.as_answers(table, course)
    table.require("student")
    keep_course(table, course)
    check_ids(table, "student")
    students = table.rows["student"].unique()
    note_twins(table, students)
    if "item" not in table.rows.columns:
        unpivot(table, course)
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
    if len(students) > 1:
        _check_that_ids_name_answers(table)
    _read_order(table)
    _mark(table, course)
    return Answers(students, table.rows)


def is_voided(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("voided").fill_null(False) if "voided" in rows.columns else pl.lit(False)


def keep_course(table: Table, course: Course) -> None:
    """Of a file that covers several courses, keep this one's rows."""
    if "course" not in table.rows.columns:
        return
    named = table.rows["course"].drop_nulls().unique().sort().to_list()
    if len(named) > 1:
        if course.id not in named:
            raise NotFoundError(
                f"{table.source} has the courses {listed(named)}, not {quoted(course.id)}"
            )
        table.reject(pl.col("course").is_null(), "the course is blank")
        table.rows = table.rows.filter(pl.col("course") == course.id)
        notes.warning("%s: only the rows of course %s are used", table.source, quoted(course.id))
    elif named and named != [course.id]:
        notes.warning(
            "%s: course %s is taken to be %s", table.source, listed(named), quoted(course.id)
        )
    table.rows = table.rows.drop("course")


def check_ids(table: Table, name: str, *, required: bool = True) -> None:
    if required:
        table.reject(pl.col(name).is_null(), f"the {name} is blank")
    message = f"the {name} {{}} is over {limits.ID_LENGTH} characters"
    table.reject(pl.col(name).str.len_chars() > limits.ID_LENGTH, message, name)


def note_twins(table: Table, ids: pl.Series, what: str = "students") -> None:
    for twins in cells.case_twins(ids):
        notes.warning(
            f"%s: {what} %s differ only in case, and are kept apart", table.source, listed(twins)
        )


def _given(table: Table, name: str) -> bool:
    """Whether an optional column is there. If it is, marks such as NA in it are blanked."""
    if name in table.rows.columns:
        table.rows = table.rows.with_columns(cells.present(table.rows[name]))
    return name in table.rows.columns


def _read_outcomes(table: Table) -> None:
    for name in ("correct", "score"):
        if _given(table, name):
            message = f"{name} {{}} is not 0, 1, a fraction between them, true or false"
            table.convert(name, cells.shares(table.rows[name]), message)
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


def _read_order(table: Table) -> None:
    """Without times, rows are a microsecond apart."""
    if "answered_at" in table.rows.columns and table.rows["answered_at"].is_not_null().any():
        table.reject(
            pl.col("answered_at").is_null(), "answered_at is blank, though other rows have it"
        )
        read_times(table, "answered_at")
        latest = time.time() * 1e6 + limits.CLOCK_SKEW / MICROSECOND
        table.reject(pl.col("answered_at") > latest, "answered_at is in the future")
        table.rows = table.rows.with_columns(time="answered_at")
    else:
        order = pl.int_range(pl.len(), dtype=pl.Int64)
        if table.rows["id"].null_count() < len(table.rows):
            order = (
                pl.when(pl.col("id").is_null())
                .then(order)
                .otherwise(order.min().over("student", "id"))
            )
        table.rows = table.rows.drop("answered_at", strict=False).with_columns(time=order)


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
