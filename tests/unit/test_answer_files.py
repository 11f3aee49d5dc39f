import io
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import knowtree
from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError
from knowtree.formats.tables.cells import amounts
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import Reading, Source
from knowtree.formats.tables.times import read_times
from knowtree.formats.tables.writer import write_csv
from tests.builders import EXAMPLE, answer, bank, believing, log, masteries

MODEL = knowtree.load(bank(3))
ROWS = [("Zoë", "A0", 1.0), ("007", "A1", 0.5), ("Zoë", "A1", 0.0), ("NA", "B0", 1.0)]
CLEAN = "student,item,correct\nZoë,A0,1\n007,A1,0.5\nZoë,A1,0\nNA,B0,1\n"
EXPECTED = knowtree.diagnose(MODEL, log(*ROWS))


def diagnosed(tmp_path, content, name="answers.csv", model=MODEL, **reading):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return knowtree.diagnose(model, path, reading=Reading(**reading))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace("0.5", "0,5").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",1\n", ",1,,\n"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace(",", " , ").rstrip(),
        CLEAN.replace("A1", ' "A1"'),
        CLEAN.replace("Zoë", "Zoe\u0308", 1),
        CLEAN.replace("student,item,correct", "Student ID,ITEM, Correct "),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",no\n").replace("0.5", "50%"),
        'Results, "spring" term\nstudent list\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN + "007,B1,\n007,B2,NA\n",
    ],
    ids=range(15),
)
def test_csv_reads_alike_however_it_is_saved(tmp_path, content):
    assert diagnosed(tmp_path, content).equals(EXPECTED)


@pytest.mark.parametrize("sheet", [0, 1])
def test_a_stray_cell_in_a_workbooks_far_corner_makes_no_difference(tmp_path, sheet):
    def workbook(value):
        with xlsxwriter.Workbook(content := io.BytesIO()) as book:
            sheets = [book.add_worksheet(), book.add_worksheet()]
            for n, row in enumerate([("student", "item", "correct"), *ROWS]):
                sheets[0].write_row(n, 0, row)
            sheets[1].write("A1", "Notes")
            sheets[sheet].write("XFD1048576", value, book.add_format({"bold": True}))
        return content.getvalue()

    assert diagnosed(tmp_path, workbook("x"), "a.xlsx").equals(EXPECTED)
    assert diagnosed(tmp_path, workbook(None), "a.xlsx").equals(EXPECTED)


def test_a_workbook_with_a_title_on_a_later_sheet(tmp_path):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Answers")
        for n, row in enumerate([["Spring"], [], ["Student", "Item", "Correct"], *ROWS], 1):
            sheet.write_row(n, 1, row)
    assert diagnosed(tmp_path, content.getvalue(), "a.XLSX").equals(EXPECTED)


@pytest.mark.parametrize(
    ("name", "write"), [("a.parquet", "write_parquet"), ("a.jsonl", "write_ndjson")]
)
def test_typed_formats(tmp_path, name, write):
    getattr(log(*ROWS), write)(content := io.BytesIO())
    assert diagnosed(tmp_path, content.getvalue(), name).equals(EXPECTED)


def test_other_column_names_and_encodings_are_options(tmp_path):
    content = "Кто,item,Верно\nЯна,A0,1\n".encode("cp1251")
    found = diagnosed(
        tmp_path, content, columns={"student": "кто", "correct": "Верно"}, encoding="cp1251"
    )
    assert found.equals(knowtree.diagnose(MODEL, log(("Яна", "A0", 1))))


def test_a_matrix_is_one_exam_attempt_and_keeps_absent_students(tmp_path):
    found = diagnosed(tmp_path, "student,name,A0,a1,A2\ns,Sam,0,1,NA\nt,Tam,,,\n")
    exam = [answer("A0", 0, correct=False, attempt="x"), answer("A1", 1, attempt="x")]
    assert dict(found.filter(student="s").select("node", "probability").rows()) == pytest.approx(
        masteries(believing(MODEL, exam))
    )
    assert set(found.filter(student="t")["verdict"]) == {"untested"}


def test_responses_are_marked_against_the_key_unless_the_mark_is_manual(tmp_path):
    model = knowtree.load(EXAMPLE)
    content = "student,item,response,score,manual\ns,bis-1,1.5,0,\ns,bis-2,7,1,yes\n"
    content += "s,fp-2,0.5|0.25,,\ns,bis-3,7,,\n"
    marks = log(("s", "bis-1", 1), ("s", "bis-2", 1), ("s", "fp-2", 1), ("s", "bis-3", 0))
    assert diagnosed(tmp_path, content, model=model).equals(knowtree.diagnose(model, marks))


def test_a_response_in_brackets_is_a_list_only_where_the_item_takes_one():
    columns = ("item", "path", "key", "type")
    course = log(("q1", "A", "[0, 1]", "text"), ("q2", "A", "0|1", "choices"), columns=columns)
    responses = log(
        ("s", "q1", "[0, 1]"), ("s", "q2", "[0, 1]"), columns=("student", "item", "response")
    )
    assert knowtree.diagnose(course, responses).equals(
        knowtree.diagnose(course, log(("s", "q1", 1), ("s", "q2", 1)))
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\ns,Z9,1\n", "line 7: unknown item 'Z9'"),
        (CLEAN + '"two\nlines",A0,1\ns,A0,maybe\n', "line 8: correct 'maybe'"),
        (CLEAN + "s,A0,2\n", "line 6: correct '2'"),
        (CLEAN + "s,A0,nan\n", "line 6: correct 'nan'"),
        (CLEAN + ",A0,1\n", "line 6: the student is blank"),
        (CLEAN + "s,A0,0,5\n", "line 6: the cell '5' is beyond the last column"),
        (CLEAN + '"s,A0,1\nt,A0,1\n', "line 6: a quote is never closed"),
        (CLEAN + '"s,A0,1\n"t,A0,1\n', "line 6: a quote is never closed"),
        (CLEAN + "s" * 257 + ",A0,1\n", "line 6: the student .* is over 256"),
        (
            "id,student,item,correct\n1,s,A0,1\n1,s,A1,1\n2,t,A0,0\n2,t,A1,0\n",
            "id must name one answer",
        ),
        ("student,A0,Z9\ns,1,0\n", "unknown item 'Z9'"),
        ("student,A0,A0\ns,1,0\n", "two columns for item 'A0'"),
        ("student,item,correct,Correct\ns,A0,1,0\n", "two columns named 'correct'"),
        ("who,item,correct\ns,A0,1\n", "no column 'student'.*--column student=NAME"),
        ("student,item\ns,A0\n", "no column 'correct'"),
        ("student,item,response\ns,A0,b\n", "line 2: item 'A0' has no key"),
        (
            "student,item,correct,course\ns,A0,1,x\ns,A1,1,y\n",
            "has the courses 'x', 'y', not 'course'",
        ),
        (
            "student,item,correct,answered_at\ns,A0,1,2026-01-01\ns,A1,1,\n",
            "line 3: answered_at is blank",
        ),
        (
            "student,item,correct,answered_at\ns,A0,1,2999-01-01\n",
            "line 2: answered_at is in the future",
        ),
        (
            "student,item,correct,answered_at\ns,A0,1,soon\n",
            "line 2: answered_at 'soon' is not a time",
        ),
        (
            "student,item,correct,answered_at\ns,A0,1,03/04/2026\n",
            "line 2: '03/04/2026' could have the day or",
        ),
        ("student,item,correct\n", "has no rows"),
        ("", "is empty"),
    ],
    ids=range(23),
)
def test_bad_input_is_named(tmp_path, content, message):
    with pytest.raises(KnowtreeError, match=message):
        diagnosed(tmp_path, content)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(KnowtreeError, match=name):
        diagnosed(tmp_path, CLEAN, name)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,200", "2.5"], [1200, 2.5]),
        (["1.200", "2,5"], [1200, 2.5]),
        (["1,200", "1 200"], [None, 1200]),
    ],
)
def test_thousands_are_read_only_where_the_column_shows_how(texts, values):
    assert amounts(pl.Series(texts)).to_list() == values


def test_too_many_answers_from_one_student():
    many = pl.DataFrame(
        {"student": "s", "item": "A0", "correct": [1] * (limits.STUDENT_ANSWERS + 1)}
    )
    with pytest.raises(LimitError, match="100,001 answers"):
        knowtree.diagnose(MODEL, many)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T15:30:00Z",
        "2026-03-14 15:30",
        "2026-03-14T21:00:00+05:30",
        "2026-03-14 16:30:00 +0100",
        "2026-03-14 15:30:00.000 UTC",
        "2026/3/14 15:30:00",
        "14/03/2026 15:30",
        "3/14/26 3:30 PM",
        "14.03.2026 15:30",
        "14.03.26 15:30",
        "14 March 2026, 3:30 PM",
        "Mar 14, 2026 15:30",
        "14-Mar-2026 15:30",
        "1773502200",
        "1773502200000",
        "46095.645833333",
        "Saturday, 14 March 2026, 3:30 PM",
    ],
)
def test_times_as_people_write_them(text):
    read_times(table := read_table(pl.DataFrame({"at": [text]}), ["at"]), "at")
    assert table.rows["at"].to_list() == [
        datetime(2026, 3, 14, 15, 30, tzinfo=UTC).timestamp() * 1e6
    ]


@pytest.mark.parametrize(("order", "month"), [("dmy", 4), ("mdy", 3)])
def test_the_date_order_settles_an_ambiguous_date(order, month):
    table = read_table(pl.DataFrame({"at": ["03/04/2026"]}), ["at"], Reading(date_order=order))
    read_times(table, "at")
    assert datetime.fromtimestamp(table.rows["at"][0] / 1e6, UTC).month == month


@given(st.lists(st.text("=+-@'\",;1.aé\n", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_text_is_written_safely_and_reads_back_whole(tmp_path_factory, texts):
    write_csv([pl.DataFrame({"student": texts, "item": "x"})], out := io.BytesIO())
    for cell in pl.read_csv(out.getvalue(), infer_schema=False)["student"]:
        assert cell[0] not in "=+-@" or not cell[1:].strip("1.")
    source = Source(tmp_path_factory.getbasetemp() / "a.csv", content=out.getvalue())
    assert read_table(source, ["student", "item"]).rows["student"].to_list() == texts


def test_utf_8_with_odd_characters_is_not_taken_for_another_encoding():
    text = "id: a\nstem: This is CAT02\u200b: a Medium item"
    assert Source(Path("a.yaml"), content=text.encode()).text() == text
