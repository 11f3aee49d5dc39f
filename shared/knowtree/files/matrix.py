"""A students-by-items matrix, turned into one row an answer."""

import polars as pl

from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.tables import cells
from knowtree.tables.grid import LINE
from knowtree.tables.header import plain
from knowtree.tables.reader import Table

ATTEMPT = "matrix"


def unpivot(table: Table, course: Course) -> None:
    """The matrix is one exam attempt, or each row is if rows have times. A blank was not given."""
    items = _item_columns(table, course)
    if not items:
        table.require("item")
    strangers = {at: name for at, name in table.others.items() if at not in items}
    if unknown := [name for at, name in strangers.items() if holds_scores(table.rows[at])]:
        raise NotFoundError(
            f"{table.source}: unknown item {listed(unknown)} in course {quoted(course.id)}"
        )
    # In a matrix, `id` or `score` describes the student, not an answer.
    kept = [
        name
        for name in ("student", "course", "answered_at", "attempt", "mode")
        if name in table.rows.columns
    ]
    rows = table.rows.unpivot(
        list(items), index=[LINE, *kept], variable_name="item", value_name="correct"
    )
    rows = rows.drop_nulls("correct").with_columns(pl.col("item").replace_strict(items))
    rows = rows.filter(cells.present(rows["correct"]).is_not_null()).sort(LINE, maintain_order=True)
    # A row with a time needs no attempt: answers of one instant do not fade each other.
    dated = "answered_at" in kept and rows["answered_at"].is_not_null().any()
    table.rows = rows if dated or "attempt" in kept else rows.with_columns(attempt=pl.lit(ATTEMPT))
    table.others = strangers


def _item_columns(table: Table, course: Course) -> dict[str, str]:
    """A header that differs from one item's id only in case or spacing names that item."""
    loosely: dict[str, list[str]] = {}
    if not course.items.keys() >= set(table.others.values()):
        for item in course.items:
            loosely.setdefault(plain(item), []).append(item)
    columns: dict[str, str] = {}
    for at, name in table.others.items():
        matches = [name] if name in course.items else loosely.get(plain(name), [])
        if len(matches) == 1 and columns.setdefault(matches[0], at) != at:
            raise KnowtreeError(f"{table.source} has two columns for item {quoted(name)}")
    return {at: item for item, at in columns.items()}


def holds_scores(column: pl.Series) -> bool:
    given = cells.present(column).drop_nulls()
    return len(given) > 0 and not cells.shares(given).has_nulls()
