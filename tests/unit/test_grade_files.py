"""Transcripts as people keep them."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from knowtree import KnowtreeError, Reading, forecast
from knowtree.contracts.grades import Choices
from knowtree.formats.files import transcripts
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import Source
from knowtree.grades.transcripts import standing
from tests.builders import log
from tests.grade_builders import long, marks

LONG = ("student", "course", "grade")


def prepared(rows, **choices):
    return forecast.read_prepared(rows, Choices(**choices), None)


def column(*grades, **choices):
    rows = log(*((f"s{n}", "c", str(grade)) for n, grade in enumerate(grades)), columns=LONG)
    [scale], transcripts, *_ = prepared(rows, **choices)
    return scale, transcripts.values[:, 0]


def test_wide_long_shuffled_and_respelled_tables_give_one_model(tmp_path):
    wide = marks(60, 3, blank=0.2)
    rows = long(wide).sample(fraction=1, shuffle=True, seed=1)
    rows = rows.with_columns(pl.col("grade").cast(pl.String).str.replace(r"\.0", ",0 %"))
    text = rows.rename({"student": "Pupil"}).write_csv(separator=";")
    (path := tmp_path / "grades.csv").write_text(f"Autumn term\n\n{text}\n;;\n", "utf-16")
    models = [
        forecast.fit(wide).model,
        forecast.fit(path, reading=Reading({"student": "pupil"})).model,
    ]
    assert dump_grades(models[0]) == dump_grades(models[1])
    found = forecast.predict(models[0], wide.rename(str.upper).with_columns(name=pl.lit("Li")))
    assert len(found) == wide.null_count().sum_horizontal().item()
    assert found.select("student", "course").join(long(wide), ["student", "course"]).is_empty()
    with pytest.raises(KnowtreeError, match="unknown course 'Art'"):
        forecast.predict(models[0], wide.with_columns(Art=70))
    with pytest.raises(KnowtreeError, match="'850' is not a grade of 'c00'"):
        forecast.predict(models[0], wide.with_columns(c00=850))


@pytest.mark.parametrize(
    ("grades", "choices", "threshold", "reached"),
    [
        ((55, 80, 79.5), {}, "80", [0, 1, 0]),
        ((8, 12, 15, 19), {}, "13.5", [0, 0, 1, 1]),
        ((40, 45, 50), {"scales": {"": "0..100"}}, "80", [0, 0, 0]),
        ((55, 70, 90), {"thresholds": {"": "Median"}}, "70", [0, 1, 1]),
        ((55, 70, 90), {"thresholds": {"": "50", "c": "75"}}, "75", [0, 0, 1]),
        (("a−", "B +", "F", "b"), {"thresholds": {"": "B+"}}, "B+", [1, 1, 0, 0]),
        (("F", "F", "P"), {}, "P", [0, 0, 1]),
        (("优秀", "及格", "良好"), {"thresholds": {"": "良好"}}, "良好", [1, 0, 1]),
        ((1.3, "2,7", 5), {"scales": {"c": "6..1"}, "thresholds": {"": "2.7"}}, "2.7", [1, 1, 0]),
        (("VG", "u", "G"), {"scales": {"": "U,G,VG"}, "thresholds": {"": "g"}}, "G", [1, 0, 1]),
    ],
)
def test_marks_letters_and_stated_scales(grades, choices, threshold, reached):
    scale, values = column(*grades, **choices)
    assert (scale.text(scale.threshold), (values >= scale.threshold).tolist()) == (
        threshold,
        reached,
    )


def test_a_withdrawal_or_an_unranked_pass_is_no_grade_and_no_fail():
    for grades in (("A", "C", "W", "P", "NaN"), (90, 0, "withdrawn", "pass", "缺考")):
        assert np.isnan(column(*grades)[1]).tolist() == [False, False, True, True, True]


@pytest.mark.parametrize(("rule", "counted"), [("last", 70), ("first", 40), ("best", 85)])
def test_retakes_go_by_date_and_a_withdrawal_leaves_the_grade_before(rule, counted):
    tries = [("70", "1 June 2025"), ("W", "2026-01-05"), ("40", "2024-06-01"), ("85", "2025-01-09")]
    rows = log(*(("s", "Maths", *own) for own in tries), columns=(*LONG, "graded_at"))
    numbered = rows.drop("graded_at").with_columns(attempt=pl.Series([3, 10, 1, 2]))
    for each in (rows, numbered, numbered.sort("attempt").drop("attempt")):
        assert prepared(each, retakes=rule).transcripts.values.item() == counted


def test_revisions_and_voids_settle_alike_in_any_order():
    rows = log(
        ("s", "a", "50", "1", 0, False),
        ("s", "a", "65", "1", 1, False),
        ("s", "b", "90", "1", 0, False),
        ("s", "b", "20", "2", 0, False),
        ("s", "b", None, "2", 0, True),
        columns=(*LONG, "id", "revision", "voided"),
    )
    for each in (rows, rows.reverse(), pl.concat([rows, rows])):
        assert prepared(each).transcripts.values.tolist() == [[65, 90]]


def test_a_threshold_that_nobody_or_everybody_reaches_is_reported(caplog):
    rows = marks(40, 3).with_columns(
        c00=pl.col("c00").clip(0, 75), c01=85, name=pl.lit("Li"), GPA="c02"
    )
    model = forecast.fit(rows, method="gaussian").model
    assert "nobody reaches the threshold" in caplog.text and "everybody reaches" in caplog.text
    assert "'name'" in caplog.text and list(model.courses) == ["c00", "c01", "c02"]
    found = forecast.predict(model, rows.select("student", "c02"))
    means = dict(found.group_by("course").agg(pl.col("probability").mean()).rows())
    assert means["c00"] < 0.15 and means["c01"] > 0.9


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.with_columns(t["c01"].cast(pl.String).scatter(3, "7O")), {}, "'7O' .* 'c01'"),
        (lambda t: t.with_columns(t["c01"].scatter(3, 850)), {}, "'850' is not a grade"),
        (lambda t: t, {"threshold": "B"}, "'B' is not a grade of any course"),
        (lambda t: t, {"threshold": {"c00": "high"}}, "'high' is not a grade of 'c00'"),
        (lambda t: t, {"order": ["c00", "c09"]}, "unknown course 'c09'"),
        (lambda t: t, {"scale": "20"}, "a scale is worst..best"),
        (lambda t: t, {"retakes": "any"}, "retakes"),
        (lambda t: t.head(3), {}, "from 5 students"),
        (lambda t: t.with_columns(C00="c00"), {}, "two columns named"),
        (lambda t: t.rename({"student": "who"}), {}, "no column 'student'"),
        (lambda t: long(t).rename({"grade": "mark"}), {}, "no column 'grade'"),
        (lambda t: long(t).rename({"course": "what"}), {}, "no column 'course'"),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    with pytest.raises(KnowtreeError, match=message):
        forecast.fit(change(marks(20, 3)), **options)


def transcript(text, **reading):
    table = read_table(Source(Path("t.csv"), Reading(**reading), text.encode()), transcripts.FIELDS)
    rows = transcripts.read_grades(table).rows
    table.raise_problems()
    return standing(rows).select("course", "grade").rows()


@pytest.mark.parametrize("code", ["WA", "W1", "UW", "Withdrawn-passing"])
def test_any_withdrawal_code_is_no_grade(code):
    rows = long(marks(40, 3)).with_columns(pl.col("grade").cast(pl.String))
    fitted = forecast.fit(rows.with_columns(rows["grade"].scatter(3, code)), method="gaussian")
    assert (
        fitted.model
        == forecast.fit(rows.with_columns(rows["grade"].scatter(3, "W")), method="gaussian").model
    )


def test_another_code_for_no_grade_can_be_declared():
    assert transcript("student,course,grade\ns,a,ZZ\ns,b,70", missing=["zz"]) == [("b", "70")]


@pytest.mark.parametrize(
    ("column", "later", "earlier"),
    [
        ("graded_at", "Spring 2021", "Fall 2020"),
        ("term", "Fall 2020", "Spring 2020"),
        ("Semester", "SP21", "FA20"),
        ("term", "2020/21 Spring", "2020/21 Autumn"),
        ("term", "2020-2021-2", "2020-2021-1"),
        ("year,term", "2021,1", "2020,2"),
        ("graded_at", "2011/12/3", "2011/12/2"),
    ],
)
def test_terms_put_retakes_in_order(column, later, earlier):
    text = f"student,course,{column},grade\ns,a,{later},90\ns,a,{earlier},40"
    assert transcript(text) == [("a", "40"), ("a", "90")]


@pytest.mark.parametrize("header", ["subject,number", "Subject,Course", "course,Catalog Number"])
def test_a_course_may_be_named_by_subject_and_number(header):
    text = f"student,{header},grade\ns,MATH,101,A\ns,PHYS,101,B\ns,MATH,102,C"
    assert transcript(text) == [("MATH 101", "A"), ("PHYS 101", "B"), ("MATH 102", "C")]
