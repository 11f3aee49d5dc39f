"""A table's cells as text, in columns named by position, with the line that each row is on."""

from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import polars as pl

LINE = "line"
_ROWS_A_CHUNK = 50_000


class Grid(NamedTuple):
    header: list[str]
    cells: pl.DataFrame


def numbered(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    positions = {name: str(position) for position, name in enumerate(cells.columns)}
    return cells.rename(positions).with_row_index(LINE, first_line)


def from_rows(rows: Iterable[tuple[int, Sequence[str | None]]]) -> pl.DataFrame:
    """From (line, cells) of any lengths, holding few of them as Python objects at a time."""
    remaining, chunks = iter(rows), [pl.DataFrame(schema={LINE: pl.UInt32})]
    while chunk := list(islice(remaining, _ROWS_A_CHUNK)):
        lines, cells = zip(*chunk, strict=True)
        columns = [
            pl.Series(str(c), column, pl.String) for c, column in enumerate(zip_longest(*cells))
        ]
        chunks.append(pl.DataFrame([pl.Series(LINE, lines, pl.UInt32), *columns]))
    return pl.concat(chunks, how="diagonal")
