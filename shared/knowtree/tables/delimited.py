"""CSV and TSV, with any common separator and any title above the header."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from knowtree.errors import KnowtreeError
from knowtree.tables.grid import Grid, from_rows, numbered
from knowtree.tables.header import SEARCHED_ROWS, Wanted
from knowtree.tables.source import Source

_SEPARATORS = ",;\t|"
_LINES = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def read_delimited(source: Source, wanted: Wanted) -> Grid:
    text = source.text()
    top = list(islice(_LINES.finditer(text), SEARCHED_ROWS))
    tries = {s: [_cells(line[0], s) for line in top] or [[]] for s in _SEPARATORS}
    ranks = {s: wanted.best_row(rows) for s, rows in tries.items()}
    separator = max(tries, key=lambda s: (ranks[s][0], len(tries[s][ranks[s][1]])))
    at = ranks[separator][1]
    header = tries[separator][at]
    body = text[top[at].end() :] if top else ""
    del text, top
    cells = _regular(body, separator)
    if cells is not None:
        return Grid(header, numbered(cells, at + 2))
    return Grid(header, from_rows(_rows(body, separator, at + 2, source)))


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []


def _regular(body: str, separator: str) -> pl.DataFrame | None:
    """Polars is ten times faster, but is right only on even rows, one to a line."""
    if f'{separator} "' in body or body.count("\r") != body.count("\r\n"):
        return None
    with suppress(pl.exceptions.PolarsError):
        cells = pl.read_csv(
            body.encode(), has_header=False, separator=separator, infer_schema=False
        )
        if len(cells) == body.count("\n") + (not body.endswith("\n")):
            return cells
    return None


def _rows(body: str, separator: str, first: int, source: Source) -> Iterator[tuple[int, list[str]]]:
    lines = (line[0] for line in _LINES.finditer(body))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for row in reader:
            spanned = first + reader.line_num - line
            if spanned > 1 and _is_open(body, row):
                raise csv.Error("a quote is never closed")
            yield line, row
            line += spanned
    except csv.Error as error:
        raise KnowtreeError(f"{source.path}, line {line}: {error}; check its quotes") from error


def _is_open(body: str, row: list[str]) -> bool:
    """An unclosed quote swallows the rest of the file as one cell."""
    return body.endswith('"' + row[-1].replace('"', '""'))
