"""The columns that say whose a row is: its student, its course, and other ids."""

import polars as pl

from knowtree import limits
from knowtree.course.tree import Course
from knowtree.errors import NotFoundError, listed, quoted
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

MAXIMA = r"(?i)^(points possible|possible points|out of|full marks|max(imum|\.)? (score|points|marks?)|满分):?$"  # noqa: E501
"""What stands in the student's column of a row that gives each item's highest mark."""
_STATISTIC = (
    r"average|avg|mean|median|totals?|sum|count|maximum|minimum|highest|lowest|standard deviation"
    r"|std|stdev|st(d|\.|d\.)? ?dev|(%|percent) correct|answer key|correct answers?"
    r"|durchschnitt|mittelwert|summe|moyenne|promedio|среднее|итого|平均分?|合计|总计"
)
_SUMMARY = rf"(?i)^((class|overall|group|grand|item) )?({_STATISTIC})( (score|mark))?[.:]?$"
_NAME_OR_SUMMARY = r"(?i)^(max|min|sd|n|key)[.:]?$"


def read_students(table: Table) -> pl.Series:
    """The distinct students, in the table's order. Rows of averages and totals are left out."""
    table.require("student")
    students = table.rows["student"].unique(maintain_order=True)
    if students.has_nulls():
        has_heading = pl.any_horizontal(pl.col(pl.String).str.contains(_SUMMARY)).fill_null(False)
        _leave_out(table, pl.col("student").is_null() & has_heading)
    summaries = _summaries(students)
    if summaries:
        _leave_out(table, pl.col("student").is_in(summaries))
    rows_before = len(table.rows)
    check_ids(table, "student")
    if students.has_nulls() or summaries or len(table.rows) < rows_before:
        students = table.rows["student"].unique(maintain_order=True)
    note_twins(table, students)
    return students


def _summaries(students: pl.Series) -> list[str]:
    """`Max` is a name too, so it is a summary only below the last student, beside another."""
    is_summary = (students.str.contains(_SUMMARY) | students.str.contains(MAXIMA)).fill_null(True)
    found: list[str] = students.filter(is_summary).drop_nulls().to_list()
    is_doubtful = students.str.contains(_NAME_OR_SUMMARY).fill_null(False)
    sure_students = (~is_summary & ~is_doubtful).arg_true()
    foot = slice(sure_students[-1] + 1 if len(sure_students) else len(students), None)
    if is_summary[foot].any():
        found += students[foot].filter(is_doubtful[foot]).to_list()
    if len(students) and students[0] in ("KEY", "key"):  # a scanner's first sheet
        found.append(students[0])
    return found


def _leave_out(table: Table, is_summary: pl.Expr) -> None:
    is_summary = is_summary.fill_null(False)
    lines = table.rows.filter(is_summary)[LINE].unique().sort().to_list()
    if lines:
        table.skip(is_summary, f"summaries and not students, on line {listed(lines)}")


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
        table.skip(pl.col("course") != course.id, f"of other courses than {quoted(course.id)}")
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
