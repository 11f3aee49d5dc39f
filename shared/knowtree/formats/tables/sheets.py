"""Writes a table for a spreadsheet, in which text stays text."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import polars as pl
import xlsxwriter

from knowtree.errors import LimitError
from knowtree.formats.tables.writer import write_csv

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def write_sheet(
    header: Sequence[str], rows: Iterable[Sequence[object]], format_: str, out: BinaryIO
) -> None:
    """The header is a row like any other, since it may hold users' names too."""
    cells = [header, *rows]
    if format_ == "csv":
        texts = ([None if cell is None else _text(cell) for cell in row] for row in cells)
        schema = dict.fromkeys(map(str, range(len(header))), pl.String)
        # Excel takes a file with no mark for one in the machine's legacy encoding.
        out.write(BOM_UTF8)
        write_csv([pl.DataFrame(list(texts), schema, orient="row")], out, header=False)
        return
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        if len(cells) > sheet.xls_rowmax or len(header) > sheet.xls_colmax:
            raise LimitError("the table is too large for a workbook; export it as CSV")
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.set_column(0, len(header) - 1, 20)
        for r, row in enumerate(cells):
            for c, cell in enumerate(row):
                if type(cell) in (int, float):
                    sheet.write_number(r, c, cell)
                elif cell is not None:
                    sheet.write_string(r, c, _text(cell))


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:z.6f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)
