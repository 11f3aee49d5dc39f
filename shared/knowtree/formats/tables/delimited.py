"""CSV and TSV, with any common separator and any title above the header."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from knowtree import limits
from knowtree.errors import KnowtreeError
from knowtree.formats.tables.grid import Grid, from_rows, numbered
from knowtree.formats.tables.header import SEARCHED_ROWS, Wanted
from knowtree.formats.tables.source import Source

_PIECE = 2**24
_HEADER_LINES = 5000
_SPARE_COLUMNS = 3
_SEPARATORS = ",;\t|"
_LINES = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def read_delimited(source: Source, wanted: Wanted) -> Grid:
    """A row that is longer than the header keeps one more cell: its first there that is filled."""
    text = source.text()
    lines = [line[0] for line in islice(_LINES.finditer(text), _HEADER_LINES)]
    separator, header, first_line = _header(lines, wanted)
    start = sum(map(len, lines[: first_line - 1]))
    limits.check_table(source.path, text.count("\n") + 1, len(header), len(text))
    cells = _regular(text, start, separator, len(header))
    if cells is not None:
        return Grid(header, numbered(cells, first_line))
    limits.check_table(source.path, text.count("\r"), len(header), len(text))
    rows = _rows(text, start, separator, first_line, source)
    return Grid(header, from_rows((line, _shortened(row, len(header))) for line, row in rows))


def _header(lines: list[str], wanted: Wanted) -> tuple[str, list[str], int]:
    """The separator, the header's cells, and the number of the line after the header."""
    best_rank, best = (-1, -1), (",", list[str](), 1)
    for separator in _SEPARATORS:
        records = list(islice(_records(lines, separator), SEARCHED_ROWS)) or [([], 1)]
        found, at = wanted.best_row(cells for cells, _ in records)
        cells, next_line = records[at]
        if (found, len(cells)) > best_rank:
            best_rank, best = (found, len(cells)), (separator, cells, next_line)
    return best


def _records(lines: list[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each record's cells, and the number of the line after it.

    A record spans lines only if its quotes are well formed, so a title's stray quote hides nothing.
    """
    at = 0
    while at < len(lines):
        reader = csv.reader(lines[at:], delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            at += reader.line_num
        except csv.Error:
            cells = _cells(lines[at], separator)
            at += 1
        yield cells, at + 1


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []


def _shortened(row: list[str], width: int) -> list[str]:
    if len(row) <= width:
        return row
    return [*row[:width], next(filter(str.strip, row[width:]), "")]


def _regular(text: str, start: int, separator: str, width: int) -> pl.DataFrame | None:
    """Polars is ten times faster, but is right only on even rows, one to a line."""
    pieces = []
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        piece, start = text[start:end].encode(), end
        # Polars gives every row as many cells as the first has.
        first_row = piece[: piece.find(b"\n") + 1 or None].decode()
        if not 0 < len(_cells(first_row, separator)) <= width + _SPARE_COLUMNS:
            return None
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
