"""The two ways that a table gives an item several competencies on one row.

Each is turned into a row for each competency, as `course_table` reads them.
"""

import re

import polars as pl

from knowtree.errors import listed, quoted
from knowtree.formats.files.copies import SKILL_HEADERS
from knowtree.formats.tables.cells import truths
from knowtree.formats.tables.reader import ROW_NAMES, Table
from knowtree.formats.tables.source import notes

SEPARATOR = "~~"
_TICKS = ("x", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}")
_CLAIMS_A_TOPIC = r"~~.* > "
_TOPIC = re.compile(r".*(?<!\\)>")


def split_cells(table: Table) -> None:
    """Read a path such as `add~~carry`, `Sums > add~~carry` or `Sums > add~~Shapes > area`."""
    if len(table.columns.get("path", ())) > 1:
        message = f"in the path {{}}, only the last column may list several with {SEPARATOR}"
        table.reject(pl.col("path").str.contains(_CLAIMS_A_TOPIC), message, "path")
    cells = table.rows["path"].drop_nulls().unique()
    is_list = cells.str.contains(SEPARATOR, literal=True)
    if not is_list.any():
        return
    alone = set(cells.filter(~is_list))
    lists = [(cell, path) for cell in cells.filter(is_list) for path in _paths(cell, alone)]
    paths = pl.DataFrame(lists, {"path": pl.String, "part": pl.String}, orient="row")
    rows = table.rows.join(paths, "path", "left", maintain_order="left_right")
    table.rows = rows.with_columns(path=pl.coalesce("part", "path")).drop("part")


def _paths(cell: str, alone: set[str]) -> list[str]:
    """A bare name is in the topic of the one before it, unless another cell has it `alone`."""
    paths, topic = [], ""
    for part in filter(None, map(str.strip, cell.split(SEPARATOR))):
        found = _TOPIC.match(part)
        if found:
            topic = found[0]
        paths.append(part if found or not topic or part in alone else f"{topic} {part}")
    return paths


def is_q_matrix(table: Table) -> bool:
    """A row for each item, no path, and mostly columns of marks, of which some are not all alike.

    A table whose competencies are in a column with another name may have flags too, and is none.
    """
    names = [name for name in ("item", ROW_NAMES) if name in table.rows.columns]
    if not names or not table.lacks("path") or table.find("student", "student_id"):
        return False
    items = table.rows[names[0]].drop_nulls()
    if 2 * items.n_unique() <= len(items) or table.find(*SKILL_HEADERS):
        return False
    columns = _mark_columns(table)
    is_mostly_marks = len(columns) > max(len(table.others) - len(columns), 1)
    marks = (_marks(table.rows[at]).fill_null(False) for at in columns)
    return is_mostly_marks and (len(items) == 1 or any(each.n_unique() > 1 for each in marks))


def from_q_matrix(table: Table) -> None:
    """A column's header is a competency's path. An item with no mark gets a row with no path."""
    table.layout = "a Q-matrix, with a row for each item and a column for each competency"
    if "item" not in table.rows.columns:
        table.rows = table.rows.rename({ROW_NAMES: "item"})
    columns = _mark_columns(table)
    for at, header in table.others.items():
        if at not in columns:
            notes.warning("%s: the column %s is not a competency", table.source, quoted(header))
    for at in columns:
        message = f"{{}} under {quoted(table.others[at])} is not 1 or 0"
        table.convert(at, _marks(table.rows[at]), message)
    unused = [table.others[at] for at in columns if not table.rows[at].any()]
    if unused:
        notes.warning("%s: left out, as no item tests them: %s", table.source, listed(unused))
    paths = pl.concat_list(pl.when(pl.col(at)).then(pl.lit(table.others[at])) for at in columns)
    rows = table.rows.with_columns(path=paths.list.drop_nulls()).drop(columns)
    table.rows = rows.explode("path", empty_as_null=True)
    table.others = {at: header for at, header in table.others.items() if at not in columns}


def _marks(cells: pl.Series) -> pl.Series:
    """Null for a cell that is blank, or is no mark."""
    return truths(cells.str.to_lowercase().replace(list(_TICKS), ["1"] * len(_TICKS)))


def _mark_columns(table: Table) -> list[str]:
    """Those in which most cells that are filled are marks."""
    filled = {at: table.rows[at].drop_nulls() for at in table.others}
    return [at for at, cells in filled.items() if 2 * _marks(cells).count() > len(cells) - 1]
