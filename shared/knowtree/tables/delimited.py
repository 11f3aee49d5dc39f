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

_PIECE = 2**24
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
    start = top[at].end() if top else 0
    cells = _regular(text, start, separator)
    if cells is not None:
        return Grid(header, numbered(cells, at + 2))
    return Grid(header, from_rows(_rows(text, start, separator, at + 2, source)))


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []


def _regular(text: str, start: int, separator: str) -> pl.DataFrame | None:
    """Polars is ten times faster, but is right only on even rows, one to a line."""
    pieces = []
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        piece, start = text[start:end].encode(), end
        if b'"' in piece and f'{separator} "'.encode() in piece:
            return None
        if b"\r" in piece and piece.count(b"\r") != piece.count(b"\r\n"):
            return None
        try:
            pieces.append(
                pl.read_csv(piece, has_header=False, separator=separator, infer_schema=False)
            )
        except pl.exceptions.PolarsError:
            return None
        if len(pieces[-1]) != piece.count(b"\n") + (not piece.endswith(b"\n")):
            return None
    return pl.concat(pieces, how="diagonal") if pieces else None


def _rows(
    text: str, start: int, separator: str, line: int, source: Source
) -> Iterator[tuple[int, list[str]]]:
    spanned: list[str] = []

    def lines() -> Iterator[str]:
        for match in _LINES.finditer(text, start):
            spanned.append(match[0])
            yield match[0]

    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if len(spanned) > 1:  # A stray quote would swallow the rows after it, unnoticed.
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            yield line, row
            line += len(spanned)
            spanned.clear()
    except csv.Error as error:
        raise KnowtreeError(f"{source.path}, line {line}: a quote is never closed") from error
