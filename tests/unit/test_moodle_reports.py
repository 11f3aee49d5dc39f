import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree.errors import KnowtreeError
from knowtree.formats.files import outgoing
from knowtree.formats.files.answer_rows import FIELDS
from knowtree.formats.files.answers import read_answers
from knowtree.formats.files.courses import import_course
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import Source
from tests.bank_builders import source
from tests.builders import believing

REPORT = """Last name,First name,Email address,Status,Started,Completed,Duration,Grade/10.00,Q. 1 /2.00,Q. 2 /0.79,Q. 3 /0.00
A,A,A@x.example,Finished,2 June 2021 11:50 AM,2 June 2021 0:04 PM,14 mins,5,1.00,0.79,-
B,B,b@x.example,Finished,2 June 2021 1:00 PM,2 June 2021 1:10 PM,10 mins,1,-,Requires grading,-
C,C,c@x.example,In progress,2 June 2021 1:00 PM,-,-,-,2.00,-,-
D,D,d@x.example,Finished,2 June 2021 1:00 PM,2 June 2021 1:10 PM,10 mins,1,-0.50,3,-
Overall average,,,,,,,5,1.00,0.79,
"""  # noqa: E501
COURSE = import_course([source(f"grades_Quiz_{n}.csv", REPORT) for n in (1, 10)], "c")[0]


def read(text, name="BIO-Quiz 1-grades.csv", course=COURSE):
    table = read_table(source(name, text), FIELDS)
    return read_answers(table, course).rows, table.problems


def test_finished_attempts_are_answers_and_a_dash_is_a_blank():
    rows, problems = read(REPORT)
    assert rows.select("student", "item", "marks", "omitted").rows() == [
        ("a@x.example", "Quiz 1 Q1", 0.5, None),
        ("a@x.example", "Quiz 1 Q2", 1, None),
        ("b@x.example", "Quiz 1 Q1", 0, True),
        ("d@x.example", "Quiz 1 Q1", 0, None),
    ]
    assert rows["time"][0] == 1_622_635_440_000_000
    assert problems == [(5, "the mark '3' is not a number up to the question's maximum")]


def test_a_state_that_is_not_moodles_is_a_problem_and_no_reason_to_skip():
    assert "the state 'beendet'" in read(REPORT.replace("In progress", "Beendet"))[1][0][1]


def test_the_files_name_chooses_the_quiz():
    assert set(read(REPORT, "grades_Quiz_10.csv")[0]["item"]) == {"Quiz 10 Q1", "Quiz 10 Q2"}
    bare = knowtree.Model(
        import_course([source("c.csv", "item,path\nq1,A\nQ. 2,B")], "c")[0]
    ).course
    assert set(read(REPORT, "any.csv", bare)[0]["item"]) == {"q1", "Q. 2"}
    with pytest.raises(KnowtreeError, match="no item for its question '1', '2'"):
        read(REPORT, "grades_Quiz_2.csv")


def test_a_later_download_regrades_and_the_same_one_adds_nothing(tmp_path):
    def events(mark, saved):
        (path := tmp_path / "Quiz 1.csv").write_text(REPORT.replace("5,1.00", f"5,{mark}", 1))
        os.utime(path, (saved, saved))
        found = outgoing.answers(read_table(Source(path), FIELDS), COURSE).events()
        return [knowtree.Answer(**event) for line, event in found if line == 2]

    assert events(0, 100) == events(0, 100)
    for first, later in ((0, 2), (2, 0)):
        belief = believing(knowtree.Model(COURSE), [*events(later, 200), *events(first, 100)])
        assert {a["item"]: a["score"] for a in belief.explain()["answers"]}[
            "Quiz 1 Q1"
        ] == later / 2


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 79)), min_size=1, max_size=5),
    st.booleans(),
    st.booleans(),
)
def test_any_marks_are_their_shares_however_the_file_is_saved(marks, is_continental, has_title):
    rows = [["ID number", "STATE", "Q. 1 /2.00", "Q. 2 /0.79"], []]
    rows += [
        [f"00{n}", "Finished", f"{a / 100:.2f}", f"{b / 100:.2f}"] for n, (a, b) in enumerate(marks)
    ]
    text = "\r\n".join(["Marks"] * has_title + [";".join(row) for row in rows])
    found, problems = read(
        text.replace(".", ",").replace("Q,", "Q.") if is_continental else text.replace(";", ",")
    )
    assert (problems, found["student"][0]) == ([], "000")
    assert found["marks"].to_list() == pytest.approx(
        [own for a, b in marks for own in (a / 200, b / 79)]
    )
