"""Canvas's and DataShop's exports, Moodle's Responses report, and matching questions to items."""

from dataclasses import replace

import pytest

from knowtree import Reading
from knowtree.errors import KnowtreeError
from knowtree.formats.files.answer_rows import FIELDS
from knowtree.formats.files.answers import read_answers
from knowtree.formats.files.course_writer import dump_yaml
from knowtree.formats.files.courses import import_course, read_model
from knowtree.formats.tables.reader import read_table
from tests.bank_builders import question, quiz, source

CANVAS = """name,id,sis_id,section,submitted,attempt,"71: Which is
prime?",2.0,72: Say why,5.0,73: Pick one,1.0,n correct,n incorrect,score
A,11,x,S,2026-01-14 09:00:00 UTC,2,7,2.0,because,0.0,,0.0,1,1,2.0
A,11,x,S,2026-01-13 09:00:00 UTC,1,8,0.5,so,0.0,,,0,0,0.5
"""
DATASHOP = """Row|Anon Student Id|Problem Name|Step Name|First Transaction Time|Correct First Attempt|KC(Default)
1|s|P1|x=1|2006-10-26 09:52:30.0|1|Add~~Carry
2|s|P1|done|2006-10-26 09:52:40.0|0|
3|s|P2|x=1|2006-10-26 09:52:20.0|0|Add
""".replace("|", "\t")  # noqa: E501
RESPONSES = """Email address,State,Completed,Grade/3.00,Question 1,Response 1,Right answer 1,Question 2,Response 2,Right answer 2
a@x.example,Finished,2026-01-14,2,Capital?,Paris,Paris,Sum?,-,4
b@x.example,Finished,2026-01-14,1,Capital?,Rome,Paris,Sum?,4,4.0
"""  # noqa: E501
GRADES = "Email address,State,Completed,Q. 1 /1.00,Q. 2 /2.00\na@x.example,Finished,2026-01-14,1,1"
BANK = quiz(
    question("multichoice", "capital", "Capital?", [("Rome", 0), ("Paris", 100)]),
    question("numerical", "sum", "Sum?", [("4", 100)]),
)


def answers(name, text, course=None, **reading):
    file = replace(source(name, text), reading=Reading(**reading))
    table = read_table(file, FIELDS)
    rows = read_answers(table, course or read_model(file).model.course).rows
    table.raise_problems()
    return rows.sort("time", maintain_order=True)


def test_canvas_gives_each_attempt_but_not_undrawn_or_ungraded_questions():
    rows = answers("Quiz Student Analysis Report.csv", CANVAS)
    assert rows.select("student", "item", "marks", "omitted").rows() == [
        ("11", "71", 0.25, None),
        ("11", "71", 1, None),
        ("11", "73", 0, True),
    ]


def test_datashop_is_a_course_and_its_practice_answers():
    course = read_model(source("ct.csv", DATASHOP)).model.course
    homes = {item: course.paths[course.nodes[n].parent] for item, n in course.items.items()}
    assert homes == {"P1 / x=1": "Add", "P1 / done": "Unassigned", "P2 / x=1": "Add"}
    rows = answers("ct.csv", DATASHOP)
    assert rows.select("item", "marks").rows() == [
        ("P2 / x=1", 0),
        ("P1 / x=1", 1),
        ("P1 / done", 0),
    ]
    assert rows["practice"].all()


def test_moodles_responses_are_marked_by_the_bank_or_else_by_the_reports_right_answers():
    by_bank = answers("Quiz-responses.csv", RESPONSES, read_model(BANK).model.course)
    assert by_bank.select("item", "response", "marks").rows() == [
        ("capital", "B", 1),
        ("sum", None, 0),
        ("capital", "A", 0),
        ("sum", "4", 1),
    ]
    assert answers("Quiz-responses.csv", RESPONSES)["marks"].to_list() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("reading", "items"),
    [
        (Reading(by_position=""), ["capital", "sum"]),
        (Reading(match={"1": "sum", "2": "capital"}), ["sum", "capital"]),
        (Reading(match={"1": "", "2": "sum"}), ["sum"]),
    ],
)
def test_a_report_is_joined_to_its_bank_and_the_course_remembers_it_for_that_quiz(reading, items):
    report = replace(source("BIO-Quiz 1-grades.csv", GRADES), reading=reading)
    joined = import_course([BANK, report], "c")[0]
    course = read_model(source("c.yaml", dump_yaml(joined))).model.course
    assert list(course.items) == ["capital", "sum"]
    assert answers("BIO-Quiz 1-grades (2).csv", GRADES, course)["item"].to_list() == items
    with pytest.raises(KnowtreeError, match=r"--by-position.*--quiz NAME"):
        answers("BIO-Quiz 2-grades.csv", GRADES, course)
    assert answers("saved.csv", GRADES, course, quiz="BIO-Quiz 1")["item"].to_list() == items


@pytest.mark.parametrize("first", ["BIO-Quiz 1-grades.csv", "grades.csv"])
def test_one_quizs_report_is_not_taken_for_anothers(first):
    made = read_model(source(first, GRADES)).model.course
    course = read_model(source("c.yaml", dump_yaml(made))).model.course
    assert len(answers(first, GRADES, course)) == 2
    with pytest.raises(KnowtreeError, match="no item for its question"):
        answers("BIO-Quiz 2-grades.csv", GRADES, course)


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"match": {"1": "sum", "2": "sum"}}, "two questions are matched to 'sum'"),
        ({"match": {"3": "sum"}}, "has no question '3'"),
        ({"match": {"1": "x", "2": "sum"}}, "unknown item 'x'"),
    ],
)
def test_a_matching_that_cannot_be_right_is_refused(reading, message):
    with pytest.raises(KnowtreeError, match=message):
        answers("Quiz.csv", GRADES, read_model(BANK).model.course, **reading)
