"""Reads any table into columns of text, named for the fields that the caller wants."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import polars as pl

from knowtree.course.tree import PATH_SEPARATOR
from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.tables import structured
from knowtree.tables.delimited import read_delimited
from knowtree.tables.grid import LINE, Grid
from knowtree.tables.header import Wanted
from knowtree.tables.source import Reading, Source

TableLike = str | PathLike[str] | pl.DataFrame

_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], structured.read_workbook),
    **dict.fromkeys([".parquet", ".pq"], structured.read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], structured.read_json_lines),
}


@dataclass
class Table:
    """`rows` has `line`, the fields that were found, and the other columns by position."""

    source: str
    reading: Reading
    header: list[str]
    rows: pl.DataFrame
    others: dict[str, str]
    """The header of each column that is not a field."""
    problems: list[tuple[int, str]] = field(default_factory=list)
    saved: int = 0
    """When its file was written, in microseconds; 0 if there is none."""

    def require(self, *fields: str) -> None:
        if missing := [name for name in fields if name not in self.rows.columns]:
            raise KnowtreeError(
                f"{self.source} has no column {listed(missing)}; it has "
                f"{listed(filter(None, self.header))}. Name yours with --column {missing[0]}=NAME"
            )

    def reject(self, bad: pl.Expr, message: str, value: str | None = None) -> None:
        """Move the `bad` rows to `problems`. `{}` in the message stands for their `value`."""
        mask = self.rows.with_columns(bad.fill_null(False).alias("bad"))["bad"]
        if mask.any():
            for line, cell in self.rows.filter(mask).select(LINE, cell=value or LINE).iter_rows():
                self.problems.append((line, message.replace("{}", quoted(cell or ""))))
            self.rows = self.rows.filter(~mask)

    def convert(
        self, name: str, values: pl.Expr | pl.Series, message: str, into: str | None = None
    ) -> None:
        """Replace a column of text by its values, and reject the rows where it has none."""
        self.rows = self.rows.with_columns(converted=values)
        self.reject(pl.col(name).is_not_null() & pl.col("converted").is_null(), message, name)
        self.rows = self.rows.with_columns(pl.col("converted").alias(into or name)).drop(
            "converted"
        )

    def raise_problems(self, most: int = 5) -> None:
        if self.problems:
            shown = [f"{self.source}, line {n}: {why}" for n, why in sorted(self.problems)[:most]]
            rest = len(self.problems) - most
            raise KnowtreeError("\n".join([*shown, f"and {rest:,} more"] if rest > 0 else shown))


def source_of(table: TableLike, reading: Reading | None) -> Source | pl.DataFrame:
    return table if isinstance(table, pl.DataFrame) else Source(Path(table), reading or Reading())


def read_table(
    source: Source | pl.DataFrame, fields: Sequence[str], reading: Reading | None = None
) -> Table:
    """Cells are trimmed, blank ones are null, and empty rows are gone."""
    if isinstance(source, pl.DataFrame):
        wanted = Wanted(fields, reading or Reading())
        return _table("the data frame", structured.from_frame(source), wanted)
    wanted = Wanted(fields, source.reading)
    grid = _READERS.get(source.suffix, read_delimited)(source, wanted)
    table = _table(str(source.path), grid, wanted)
    table.saved = source.path.stat().st_mtime_ns // 1000 if source.content is None else 0
    return table


def _table(source: str, grid: Grid, wanted: Wanted) -> Table:
    names = _clean(pl.Series(grid.header, dtype=pl.String)).fill_null("").to_list()
    positions = wanted.positions(names, source)
    width = max(len(names), grid.cells.width - 1)
    absent = {str(p): pl.lit(None, pl.String) for p in range(grid.cells.width - 1, width)}
    cells = grid.cells.with_columns(*map(_clean, grid.cells.drop(LINE)), **absent)
    if width and min(cells.null_count().row(0)[1:]):
        cells = cells.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    used = {p for found in positions.values() for p in found}
    others = {str(p): name for p, name in enumerate(names) if name and p not in used}
    columns = {
        name: pl.concat_str(map(str, found), separator=PATH_SEPARATOR, ignore_nulls=True)
        if len(found) > 1
        else pl.col(str(found[0]))
        for name, found in positions.items()
    }
    table = Table(source, wanted.reading, names, cells, others)
    for position in range(len(names), width):
        message = "the cell {} is beyond the last column; text with a separator in it needs quotes"
        table.reject(pl.col(str(position)).is_not_null(), message, str(position))
    table.rows = table.rows.select(LINE, *others, **columns)
    return table


def _clean(cells: pl.Series) -> pl.Series:
    """Also undoes the apostrophe that the writer puts before text that looks like a formula."""
    if not cells.str.contains(r"^[ ']|^$| $|[^ -~]").any():
        return cells
    text = (
        cells.str.replace_all("\N{NO-BREAK SPACE}", " ")
        .str.strip_chars()
        .str.normalize("NFC")
        .str.replace(r"^'('*[=+@-])", "$1")
    )
    return text.set(text == "", None)
