"""A paper as a table: a row for each item, with its marks."""

import polars as pl
from pydantic import ValidationError

from knowtree import limits
from knowtree.contracts.papers import PaperItem
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, LimitError, explained, listed, quoted
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

_OTHER_HEADERS = {
    "points": "marks mark max_score max_points max_marks weight",
    "wrong": "wrong_marks wrong_points marks_wrong points_wrong incorrect",
    "omitted": "omitted_marks omitted_points marks_omitted points_omitted blank",
}
"""Plain headers that also mean a field."""
FIELDS = ("item", "paper", *_OTHER_HEADERS)
_OF_ASSEMBLY = ("competency", "type", "seconds", "p_correct", "source")


def read_paper(table: Table, course: Course, paper: str | None = None) -> list[PaperItem]:
    """`paper` chooses among several in one table. Raises with every bad row."""
    table.require("item")
    for name, headers in _OTHER_HEADERS.items():
        if table.lacks(name):
            table.take(name, table.find(*headers.split()))
    unused = [header for header in table.others.values() if header not in _OF_ASSEMBLY]
    if unused:
        notes.warning("%s: columns not used: %s", table.source, listed(unused))
    _keep_one_paper(table, paper)
    if len(table.rows) > limits.PAPER_ITEMS:
        raise LimitError(f"{table.source}: a paper has at most {limits.PAPER_ITEMS:,} items")
    item = pl.col("item")
    table.reject(item.is_null(), "the item is blank")
    is_total = item.str.to_lowercase().is_in(["total", "totals", "sum"])
    table.skip(is_total & ~item.is_in(list(course.items)), "rows of totals")
    unknown = f"unknown item {{}} in course {quoted(course.id)}"
    table.reject(~item.is_in(list(course.items)), unknown, "item")
    table.reject(~item.is_first_distinct(), "item {} is listed again", "item")
    marks = [name for name in _OTHER_HEADERS if name in table.rows.columns]
    for name in marks:
        table.rows = table.rows.with_columns(cells.present(table.rows[name]))
        table.convert(name, _marks(table.rows[name]), f"{name} must be a number, not {{}}")
    items = []
    for row in table.rows.select(LINE, "item", *marks).iter_rows(named=True):
        line = row.pop(LINE)
        try:
            items.append(
                PaperItem(**{name: cell for name, cell in row.items() if cell is not None})
            )
        except ValidationError as error:
            table.problems.append((line, explained(error)))
    table.raise_problems()
    if not items:
        raise KnowtreeError(f"{table.source} has no rows")
    if "points" in marks and 0 < table.rows["points"].null_count() < len(items):
        blank = table.rows.filter(pl.col("points").is_null())["item"]
        notes.warning("%s: items with no points are worth 1: %s", table.source, listed(blank))
    if any(row.wrong > 0 for row in items):
        notes.warning("%s: a wrong answer earns marks; write a penalty as -0.25", table.source)
    return items


def _keep_one_paper(table: Table, paper: str | None) -> None:
    names = []
    if "paper" in table.rows.columns:
        # A sheet with merged cells names each paper only on its first row.
        table.rows = table.rows.with_columns(pl.col("paper").forward_fill())
        names = table.rows["paper"].unique(maintain_order=True).to_list()
    if paper is None and len(names) > 1:
        raise KnowtreeError(f"{table.source} has the papers {listed(names)}; name one with --paper")
    if paper is not None and paper not in names:
        has = listed(names) or "one, with no name"
        raise KnowtreeError(f"{table.source} has no paper {quoted(paper)}; it has {has}")
    if paper is not None:
        table.rows = table.rows.filter(paper=paper)


def _marks(texts: pl.Series) -> pl.Series:
    """Numbers, or fractions such as -1/3."""
    texts = texts.str.replace("\N{MINUS SIGN}", "-")
    above, below = (cells.amounts(texts.str.extract(r"^(.+)/(.+)$", part)) for part in (1, 2))
    return cells.amounts(texts).fill_null(above / below)
