"""Refuses an xlsx workbook whose few cells span a huge area.

The workbook reader allocates the whole rectangle around a sheet's cells, and aborts the process
if it cannot. One stray cell in the far corner asks for 17 billion.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from xlsxwriter.utility import xl_cell_to_rowcol

from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError
from knowtree.tables.source import Source

# A cell that closes at once has only a style, and takes no room.
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,10})["'][^<>]*(?<!/)>"""
)
_CHUNK_BYTES = 1 << 22
_LONGEST_TAG = 1000


def check_extent(source: Source) -> None:
    """Raise if a sheet spans more than the limit, and is nearly all empty."""
    content = io.BytesIO(source.data())
    if not zipfile.is_zipfile(content):
        return
    try:
        with zipfile.ZipFile(content) as book:
            for name in book.namelist():
                with book.open(name) as part:
                    _check_part(source, part)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError) as error:
        raise KnowtreeError(f"{source.path} is not a workbook that can be read") from error


def _check_part(source: Source, part: IO[bytes]) -> None:
    filled, last_row, letters = 0, 0, {b"A"}
    for cells in _filled_cells(part):
        filled += len(cells)
        letters.update(column for column, _ in cells)
        last_row = max(last_row, max((int(row) for _, row in cells), default=0))
    last_column = max(letters, key=lambda column: (len(column), column)).decode()
    area = last_row * (xl_cell_to_rowcol(f"{last_column}1")[1] + 1)
    if area > max(limits.SHEET_AREA, limits.SHEET_AREA_A_CELL * filled):
        raise LimitError(
            f"{source.path} has a sheet with {filled:,} cells that reaches row {last_row:,} and "
            f"column {last_column}; delete the stray cells out there, or save the table as CSV"
        )


def _filled_cells(part: IO[bytes]) -> Iterator[list[tuple[bytes, bytes]]]:
    """Each one's column and row, a chunk at a time."""
    unfinished = b""
    while chunk := part.read(_CHUNK_BYTES):
        text = unfinished + chunk
        end = text.rfind(b">") + 1
        unfinished = text[end:][-_LONGEST_TAG:]
        yield _FILLED_CELL.findall(text, 0, end)
