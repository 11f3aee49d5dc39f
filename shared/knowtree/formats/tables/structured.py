"""Parquet, JSON Lines and data frames."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl
from pydantic_core import from_json

from knowtree import limits
from knowtree.errors import KnowtreeError
from knowtree.formats.tables.grid import Grid, from_rows, numbered
from knowtree.formats.tables.header import Wanted, plain
from knowtree.formats.tables.source import Source


def read_parquet(source: Source, _: Wanted) -> Grid:
    content = source.data()
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        rows = scan.select(pl.len()).collect().item()
        limits.check_table(source.path, rows, len(scan.collect_schema()), len(content))
        return from_frame(scan.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise KnowtreeError(f"{source.path} is not a Parquet file that can be read") from error


def from_frame(frame: pl.DataFrame) -> Grid:
    return Grid(frame.columns, numbered(pl.DataFrame([_texts(column) for column in frame]), 1))


def _texts(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return pl.Series(column.name, map(_text, column.to_list()), pl.String)
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True).cast(pl.String)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def read_json_lines(source: Source, _: Wanted) -> Grid:
    header: list[str] = []
    columns: dict[str, int] = {}
    by_plain_name: dict[str, int] = {}
    text = source.text()

    def rows() -> Iterator[tuple[int, list[str | None]]]:
        for line, record in _records(source, text):
            for key in [] if record.keys() <= columns.keys() else record:
                columns[key] = by_plain_name.setdefault(plain(key), len(header))
                header.extend([key] if columns[key] == len(header) else [])
            limits.check_table(source.path, line, len(header), len(text))
            row: list[str | None] = [None] * len(header)
            for key, value in record.items():
                row[columns[key]] = _text(value)
            yield line, row

    return Grid(header, from_rows(rows()))


def _records(source: Source, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line; or one array of objects, which are then numbered in place of lines."""
    line, is_array = 1, re.match(r"\s*\[", text)
    try:
        parts = from_json(text) if is_array else (m[0] for m in re.finditer(r"[^\n]*\n?", text))
        for line, part in enumerate(parts, 1):
            if is_array or part.strip():
                record = part if is_array else from_json(part)
                if not isinstance(record, dict):
                    raise ValueError("expected an object")
                yield line, record
    except ValueError as error:
        raise KnowtreeError(f"{source.path}, line {line}: not valid JSON Lines: {error}") from error


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return str(value) if isinstance(value, int) else json.dumps(value, default=str)
