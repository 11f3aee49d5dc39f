import io
import zipfile

import fastexcel

from knowtree.formats.tables.sheets import write_sheet

NAMES = ["=1+1", "{=A1}", "<r><t>x</t></r>", "<r>&</r>", "@x", "007", "http://127.0.0.1/", "数学"]


def written(format_):
    write_sheet(NAMES, [NAMES, [-0.25, 3, True, *[None] * 5]], format_, out := io.BytesIO())
    return out.getvalue()


def test_in_a_workbook_every_name_is_a_text_cell():
    sheet = fastexcel.read_excel(book := written("xlsx")).load_sheet(
        0, header_row=None, dtypes="string"
    )
    assert [list(row) for row in sheet.to_polars().rows()[:2]] == [NAMES, NAMES]
    cells = zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in cells and b"hyperlink" not in cells and b"<v>-0.25</v>" in cells


def test_in_csv_the_header_is_guarded_too():
    header, names, numbers = written("csv").decode("utf-8-sig").splitlines()
    assert header == names and header.startswith("'=1+1,") and ",'@x,007," in header
    assert numbers == "-0.25,3,yes,,,,,"
