"""Reads any table into columns of text, named for the fields that the caller wants."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import polars as pl

from knowtree.errors import KnowtreeError, RowsError, listed, quoted
from knowtree.formats.tables import structured
from knowtree.formats.tables.delimited import read_delimited
from knowtree.formats.tables.grid import LINE, Grid
from knowtree.formats.tables.header import JOINERS, Wanted, plain
from knowtree.formats.tables.source import Reading, Source, notes
from knowtree.formats.tables.workbooks import read_workbook

TableLike = str | PathLike[str] | pl.DataFrame | Source

ROW_NAMES = "row names"
"""The column of `Table.rows` for a first column with no header, as R and pandas write it."""
_UNTIDY = r"^[ ']|^$| $|[^ -~]"
_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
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
    columns: dict[str, list[str]]
    """The headers that each field was read from."""
    layout: str = ""
    """In words, once a reader has recognised it."""
    outcomes: str = ""
    """In words, what its cells say of each answer."""
    problems: list[tuple[int, str]] = field(default_factory=list)
    skipped: int = 0
    """How many rows were rightly left out."""
    saved: int = 0
    """When its file was written, in microseconds; 0 if there is none."""

    def require(self, *fields: str) -> None:
        missing = [name for name in fields if name not in self.rows.columns]
        if missing:
            raise KnowtreeError(
                f"{self.source} has no column {listed(missing)}; it has "
                f"{listed(filter(None, self.header))}. Name yours with --column {missing[0]}=NAME"
            )

    def find(self, *names: str) -> str | None:
        """The column of `rows` with the first of these plain headers that the table has."""
        known = {plain(header): at for at, header in reversed(self.others.items())}
        for name, headers in self.columns.items():
            if len(headers) == 1:
                known[plain(headers[0])] = name
        return next((known[name] for name in names if name in known), None)

    def take(self, name: str, *columns: str | None) -> None:
        """Read a field from those of these `columns` of `rows` that are not None."""
        found = [column for column in columns if column is not None]
        if found:
            headers = [self.others.pop(at, "") or self.columns.pop(at)[0] for at in found]
            values = joined(name, found)
            self.rows = self.rows.select(pl.exclude(*found, name), values.alias(name))
            self.columns[name] = headers

    def lacks(self, name: str) -> bool:
        """Whether a field was not found, and the user has not said that there is none."""
        return name not in self.rows.columns and name not in self.reading.columns

    def reject(self, bad: pl.Expr, message: str, value: str | None = None) -> None:
        """Move the `bad` rows to `problems`. `{}` in the message stands for their `value`."""
        mask = self.rows.with_columns(bad.fill_null(False).alias("bad"))["bad"]
        if mask.any():
            for line, cell in self.rows.filter(mask).select(LINE, cell=value or LINE).iter_rows():
                self.problems.append((line, message.replace("{}", quoted(cell or ""))))
            self.rows = self.rows.filter(~mask)

    def skip(self, unwanted: pl.Expr, what: str) -> None:
        """Leave out rows that are not at fault, with a note of how many and `what` they are."""
        kept = self.rows.filter(~unwanted.fill_null(False))
        count = len(self.rows) - len(kept)
        if count:
            notes.warning("%s: left out %s (%s)", self.source, f"{count:,}", what)
            self.rows, self.skipped = kept, self.skipped + count

    def described(self) -> list[str]:
        """How the table was read, in a few lines for its user to check."""
        fields = [f"{name} from {listed(headers)}" for name, headers in self.columns.items()]
        lines = [f"Layout: {self.layout}", f"Columns: {'; '.join(fields)}"]
        return [*lines, f"Cells: {self.outcomes}"] if self.outcomes else lines

    def convert(
        self, name: str, values: pl.Expr | pl.Series, message: str, into: str | None = None
    ) -> None:
        """Replace a column of text by its values, and reject the rows where it has none."""
        self.rows = self.rows.with_columns(converted=values)
        self.reject(pl.col(name).is_not_null() & pl.col("converted").is_null(), message, name)
        self.rows = self.rows.with_columns(pl.col("converted").alias(into or name)).drop(
            "converted"
        )

    def raise_problems(self) -> None:
        if self.problems:
            raise RowsError(self.source, self.problems)


def source_of(table: TableLike, reading: Reading | None) -> Source | pl.DataFrame:
    if isinstance(table, pl.DataFrame | Source):
        return table
    return Source(Path(table), reading or Reading())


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
    is_untidy = grid.cells.select(pl.exclude(LINE).str.contains(_UNTIDY).any())
    cleaned = [_clean(grid.cells[column.name]) for column in is_untidy if column[0]]
    cells = grid.cells.with_columns(*cleaned, **absent)
    # A cell under no heading does not make a row.
    headed = [str(p) for p in range(width) if p >= len(names) or names[p]]
    if headed and min(cells.select(headed).null_count().row(0)):
        cells = cells.filter(pl.any_horizontal(pl.col(headed).is_not_null()))
    used = {p for found in positions.values() for p in found}
    ignored = set(map(plain, wanted.reading.ignore))
    others = {
        str(p): name
        for p, name in enumerate(names)
        if name and p not in used and plain(name) not in ignored
    }
    columns = {name: joined(name, list(map(str, found))) for name, found in positions.items()}
    headers = {name: [names[p] for p in found] for name, found in positions.items()}
    table = Table(source, wanted.reading, names, cells, others, headers)
    for position in range(len(names), width):
        message = "the cell {} is beyond the last column; text with a separator in it needs quotes"
        table.reject(pl.col(str(position)).is_not_null(), message, str(position))
    if names[:1] == [""]:
        columns[ROW_NAMES] = pl.col("0")
    table.rows = table.rows.select(LINE, *others, **columns)
    return table


def joined(name: str, columns: Sequence[str]) -> pl.Expr:
    """One field from its columns. It is null only where they all are."""
    if len(columns) == 1:
        return pl.col(columns[0])
    return pl.concat_str(columns, separator=JOINERS[name], ignore_nulls=True).replace("", None)


def _clean(cells: pl.Series) -> pl.Series:
    """Also undoes the apostrophe that the writer puts before text that looks like a formula."""
    text = (
        cells.str.replace_all("\N{NO-BREAK SPACE}", " ")
        .str.strip_chars()
        .str.normalize("NFC")
        .str.replace(r"^'('*[=+@-])", "$1")
    )
    return text.set(text == "", None)
