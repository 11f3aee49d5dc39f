"""A small file takes little memory, whatever rectangle it spans."""

import io
import resource

import polars as pl
import pytest
import xlsxwriter

from tests.server import knowtree

CAP = 2 * 2**30


def workbook(*strays):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet, other = book.add_worksheet(), book.add_worksheet()
        sheet.write_row(0, 0, ["item", "path"])
        sheet.write_row(1, 0, ["q1", "A"])
        other.write("A1", "Notes")
        for row, column in strays:
            other.write(row, column, "x")
    return content.getvalue()


def parquet_of_one_value():
    rows = pl.select(
        item=pl.repeat("q1", 30_000_000, dtype=pl.Categorical), path=pl.lit(1, pl.Int8)
    )
    rows.write_parquet(content := io.BytesIO(), row_group_size=len(rows), data_page_size=2**30)
    return content.getvalue()


FILES = {
    "corner.xlsx": lambda: workbook((1_048_575, 16_383)),
    "diagonal.xlsx": lambda: workbook(*((n * 64, n) for n in range(16_384))),
    "wide.csv": lambda: b"item,path" + b"," * 50_000 + b"\n" + b"q1,A\n" * 50_000,
    "keys.jsonl": lambda: b"".join(b'{"item":"q1","path":"A","%d":1}\n' % n for n in range(30_000)),
    "long.parquet": parquet_of_one_value,
}


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("corner.xlsx", ""),
        ("diagonal.xlsx", "delete any cells far from its table"),
        ("wide.csv", "too many cells"),
        ("keys.jsonl", "too many cells"),
        ("long.parquet", "too many cells"),
    ],
)
def test_under_a_memory_cap_a_file_is_read_or_refused_by_a_limit(tmp_path, name, refusal):
    (file := tmp_path / name).write_bytes(FILES[name]())
    done = knowtree(
        *("import", file, "--out", tmp_path / "course.yaml"),
        check=not refusal,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    assert refusal in done.stderr and (refusal or "Wrote 1 items" in done.stdout)


def test_the_server_takes_a_workbook_with_a_stray_cell_and_goes_on(server):
    reply = server.put("course", FILES["corner.xlsx"](), course="stray", format="xlsx")
    assert reply.json()["course_version"] == 1
