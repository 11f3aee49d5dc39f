"""Takes out of an xlsx workbook the few cells that lie far from all the others."""

import io
import re
import zipfile
from collections.abc import Iterable
from itertools import pairwise

# A cell that closes at once has only a style, and takes no room.
_FILLED_CELL = re.compile(
    rb"""<((?:\w+:)?c)\s[^<>]{0,200}?\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>]{0,200}(?<!/)>"""
)
_EMPTY_ROWS, _EMPTY_COLUMNS = 1000, 100
"""A cell is far if so many empty rows are above it, or empty columns to its left."""
_MOST_STRAYS = 20


def without_strays(workbook: bytes) -> tuple[bytes, list[str]]:
    """The workbook without its stray cells, and their addresses, such as XFD1048576."""
    result = io.BytesIO()
    addresses: list[str] = []
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as given,
        zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as trimmed,
    ):
        for name in dict.fromkeys(given.namelist()):
            part = given.read(name)
            for cell in reversed(_strays(part)):
                closing = b"</%b>" % cell[1]
                _, _, rest = part[cell.end() :].partition(closing)
                part = part[: cell.start()] + rest
                addresses.append((cell[2] + cell[3]).decode())
            trimmed.writestr(name, part)
    return result.getvalue(), addresses


def _strays(sheet: bytes) -> list[re.Match[bytes]]:
    """A sheet with many far cells has no strays: they may be data."""
    rows, columns = set(), set()
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[2])
        rows.add(int(cell[3]))
    last_row = _last_before_gap(rows, _EMPTY_ROWS)
    last_column = _last_before_gap(map(_column_number, columns), _EMPTY_COLUMNS)
    far_columns = {letters for letters in columns if _column_number(letters) > last_column}
    strays = []
    for cell in _FILLED_CELL.finditer(sheet):
        if int(cell[3]) > last_row or cell[2] in far_columns:
            strays.append(cell)
        if len(strays) > _MOST_STRAYS:
            return []
    return strays


def _last_before_gap(numbers: Iterable[int], gap: int) -> int:
    ordered = [0, *sorted(numbers)]
    return next((low for low, high in pairwise(ordered) if high - low > gap), ordered[-1])


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
