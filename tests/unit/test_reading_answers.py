"""What a file's cells mean: responses or marks, out of what, in what order, and whose."""

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree import Reading
from knowtree.errors import KnowtreeError
from knowtree.formats.files.answer_rows import FIELDS
from knowtree.formats.files.answers import read_answers
from knowtree.formats.files.courses import read_model
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import Source
from tests.bank_builders import source
from tests.builders import bank


def course_of(text):
    return read_model(source("c.csv", text)).model.course


PLAIN = course_of("item,path\nq1,A\nq2,A\nq3,B")
TRUTHS = course_of("item,path,key,options\nq1,A,F,T|F\nq2,A,F,T|F\nq3,A,T,T|F")
LETTERS = course_of("item,path,key,options\nq1,A,B,A|B|C|D\nq2,A,C,A|B|C|D")
DIGITS = course_of("item,path,key,options\nq1,A,0,0|1|2\nq2,A,1,0|1|2")


def read(text, course=PLAIN, **reading):
    """The rows that count, in order of time."""
    file = source("a.csv", text)
    table = read_table(Source(file.path, Reading(**reading), file.content), FIELDS)
    rows = read_answers(table, course).rows
    table.raise_problems()
    return rows.drop_nulls("marks").sort("time", maintain_order=True)


def marks(text, course=PLAIN, **reading):
    return read(text, course, **reading)["marks"].to_list()


@pytest.mark.parametrize(
    ("course", "text", "expected"),
    [
        (TRUTHS, "student,q1,q2,q3\ns,F,F,T", [1, 1, 1]),
        (TRUTHS, "student,q1,q2,q3\ns,false,TRUE,t", [1, 0, 1]),
        (TRUTHS, "student,q1,q2,q3\ns,0,1,1", [0, 1, 1]),
        (LETTERS, "student,q1,q2\ns,B,C\nt,b,A", [1, 1, 1, 0]),
        (LETTERS, "student,q1,q2\nKEY,B,C\ns,A,", [0]),
        (LETTERS, "student,q1,q2\ns,1,0", [1, 0]),
        (course_of("item,path,key\nq1,A,2.5"), "student,q1\ns,２．５", [1]),
        (PLAIN, "student,q1,q2,q3\ns,F,F,T", [0, 0, 1]),
    ],
)
def test_a_matrix_holds_responses_where_its_cells_are_options(course, text, expected):
    assert marks(text, course) == expected


def test_cells_that_could_be_marks_or_responses_ask_which():
    text = "student,q1,q2\ns,0,1"
    with pytest.raises(KnowtreeError, match="--cells marks or --cells responses"):
        marks(text, DIGITS)
    assert marks(text, DIGITS, cells="marks") == [0, 1]
    assert marks(text, DIGITS, cells="responses") == [1, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("student,item,score,max_score\ns,q1,1,5\ns,q2,0.5,0.5\ns,q3,3,4", [0.2, 1, 0.75]),
        ("Student;Item;Points;Out of\ns;q1;1,5;2", [0.75]),
        ("student,item,score\ns,q1,85\ns,q2,100\ns,q3,1", [0.85, 1, 0.01]),
        ("student,item,score\ns,q1,3/4\ns,q2,85%", [0.75, 0.85]),
        ("student,q1,q2\nPoints possible,5,2\ns,1,2", [0.2, 1]),
        ("student,item,outcome\ns,q1,hint\ns,q2,CORRECT\ns,q3,incorrect", [0, 1, 0]),
    ],
)
def test_points_count_as_shares_of_their_maximum(text, expected):
    assert marks(text) == pytest.approx(expected)


def test_points_with_no_maximum_ask_for_one_and_none_counts_as_right():
    text = "student,item,score\ns,q1,1\ns,q2,4"
    with pytest.raises(KnowtreeError, match="--out-of"):
        marks(text)
    assert marks(text, out_of=4) == [0.25, 1]
    with pytest.raises(KnowtreeError, match="line 2: the mark '6' is not a number up to"):
        marks("student,item,score,max_score\ns,q1,6,5")


@pytest.mark.parametrize("moment", ["answered_at", "order_id", None])
def test_an_answer_that_is_listed_under_each_of_its_skills_counts_once(moment):
    course = bank(6)
    once = knowtree.simulate(course, 60).answers.select("student", "item", "correct")
    if moment:
        once = once.with_columns((pl.int_range(pl.len()) + 1_700_000_000).alias(moment))
    twice = once.with_columns(skill=["x", "y"]).explode("skill")
    expected, found = knowtree.fit(course, once), knowtree.fit(course, twice)
    assert (found.model, found.held_out) == (expected.model, expected.held_out)
    chances = knowtree.predict(found.model, twice)["probability"].to_numpy()
    assert np.array_equal(chances[::2], chances[1::2])


def test_the_same_outcome_at_another_time_is_a_repeat():
    rows = "student,item,correct,answered_at\ns,q1,1,2026-01-14 09:00\ns,q1,1,2026-01-14 09:01"
    assert marks(rows) == [1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "student,item,correct,attempt\ns,q1,1,attempt 2\ns,q1,0,attempt 1",
        "student,item,correct,attempt\ns,q1,1,10\ns,q1,0,9",
        "student,item,correct,sequence\ns,q1,1,10\ns,q1,0,9",
        "student,item,correct,attempt,answered_at\ns,q1,1,2,2026-01-14\ns,q1,0,1,2026-01-14",
        "student,item,correct,attempt,answered_at\ns,q1,1,1,2026-01-15\ns,q1,0,2,2026-01-14",
        "student,attempt,q1\ns,2,1\ns,1,0",
    ],
)
def test_times_and_then_attempts_and_sequence_numbers_give_the_order(text):
    assert marks(text) == [0, 1]


def test_a_date_with_no_separators_is_that_date():
    assert (
        read("student,item,correct,answered_at\ns,q1,1,20260504")["time"][0] == 1777852800 * 10**6
    )
    fields = {"id": "1", "course": "c", "student": "s", "item": "q1", "correct": True}
    for bare in ("20260504", 20260504, "202605040930"):
        with pytest.raises(ValueError, match="a time is written as"):
            knowtree.Answer(**fields, answered_at=bare)
    assert knowtree.Answer(**fields, answered_at="1777852800").answered_at.year == 2026


@pytest.mark.parametrize("name", ["Average", "Class average", "TOTAL", "Mean:"])
def test_a_row_of_averages_is_no_student_and_max_is(name):
    rows = read(f"student,q1,q2\nMax,1,0\nt,1,1\n{name},1,0.5")
    assert set(rows["student"]) == {"Max", "t"}


def test_a_matrix_may_have_other_columns_and_codes_for_a_blank():
    text = 'student,gender,"q1\n",q2,q3,total,percent,sen\ns,F,1,9,.,1,33,0\nt,M,0,1,1,2,67,1'
    with pytest.raises(KnowtreeError, match=r"unknown item 'sen'.*--ignore"):
        marks(text)
    with pytest.raises(KnowtreeError, match=r"'9'.*--missing"):
        marks(text, ignore=["sen"])
    assert marks(text, ignore=["sen"], missing=["9"]) == [1, 0, 1, 1]


def test_a_header_may_hold_a_quoted_line_break():
    text = 'student,item,"Was it\nright?"\ns,q1,1\ns,q2,0'
    assert marks(text, columns={"correct": "Was it right?"}) == [1, 0]


def test_an_item_may_be_named_by_two_columns():
    log = pl.DataFrame(
        {"student": "s", "problem": "p", "step": ["a", "b"], "path": "A", "correct": 1}
    )
    reading = Reading({"item": ["problem", "step"]})
    assert knowtree.predict(log, log, reading=reading)["item"].to_list() == ["p / a", "p / b"]
