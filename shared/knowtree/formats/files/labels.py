"""A table of teacher labels."""

import polars as pl

from knowtree.course.tree import Course
from knowtree.errors import quoted
from knowtree.formats.files.id_columns import keep_course, read_students
from knowtree.formats.tables import cells
from knowtree.formats.tables.reader import Table

FIELDS = ("student", "node", "mastered", "course")


def read_labels(table: Table, course: Course) -> pl.DataFrame:
    """Return line, student, node (its number) and mastered. A blank is no label."""
    table.require("student", "node", "mastered")
    table.layout = "a row for each label"
    read_students(table)
    keep_course(table, course)
    table.reject(pl.col("node").is_null(), "the node is blank")
    spaced = pl.col("node").str.replace_all(r"\s*>\s*", " > ")
    exactly, loosely = (
        name.replace_strict(course.names, default=None, return_dtype=pl.Int32)
        for name in (pl.col("node"), spaced)
    )
    table.convert(
        "node", exactly.fill_null(loosely), f"unknown node {{}} in course {quoted(course.id)}"
    )
    table.rows = table.rows.filter(
        cells.present(table.rows["mastered"], table.reading.missing).is_not_null()
    )
    table.convert("mastered", cells.truths(table.rows["mastered"]), "mastered {} is not yes or no")
    return table.rows.drop(table.others)
