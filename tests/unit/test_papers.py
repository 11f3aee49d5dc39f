"""Predicted marks, marking, and the files that papers come in."""

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import knowtree
from knowtree import KnowtreeError, PaperItem, papers
from knowtree.contracts.papers import PaperTerms
from knowtree.exams.predicting import PaperModel
from tests.builders import answer, bank, believing, log
from tests.enumeration import Enumeration
from tests.exam_builders import Truth
from tests.strategies import models

MARKS = st.sampled_from(
    [(1, 0, 0), (2, 0, 0), (1, -0.25, 0), (1.5, -0.5, 0.5), (4, -1, 0), (0, 0, 0)]
)
MODEL = knowtree.load(bank(3))


@settings(max_examples=60)
@given(st.booleans().flatmap(models), st.sampled_from([0, 0, 0.4]), st.data())
def test_the_distribution_of_marks_agrees_with_enumeration(model, skipping, data):
    course = model.course
    assume(model.parameters.levels ** len(course.branches) < 10_000)
    plain = [item for item, n in course.items.items() if not course.nodes[n].also]
    outcomes = {item: data.draw(st.booleans()) for item in plain[::2]}
    belief = believing(model, [answer(item, correct=right) for item, right in outcomes.items()])
    items = data.draw(
        st.lists(st.sampled_from(list(course.items)), min_size=1, max_size=4, unique=True)
    )
    paper = [
        PaperItem(
            item=item, **dict(zip(("points", "wrong", "omitted"), data.draw(MARKS), strict=True))
        )
        for item in items
    ]
    exact = Enumeration(model, outcomes).marks(paper, skipping)
    error = 1e-6 if set(items) <= set(plain) else 0.025

    predictor = PaperModel(model, PaperTerms(paper=paper, skipping=skipping))
    [[chances]] = predictor.distributions(belief._history(None))
    found = dict(zip(predictor.lattice.marks.round(6).tolist(), chances, strict=True))
    for marks in found | exact:
        assert found.get(marks, 0) == pytest.approx(exact[marks], abs=error)
    forecast = belief.predict_paper(paper, cut=1, skipping=skipping)

    def held(low, high):
        return sum(chance for marks, chance in exact.items() if low - 1e-5 <= marks <= high + 1e-5)

    mean = sum(marks * chance for marks, chance in exact.items())
    assert forecast["marks"] == pytest.approx(mean, abs=error * (1 + forecast["out_of"]))
    assert forecast["p_pass"] == pytest.approx(held(1, np.inf), abs=2 * error)
    assert forecast["low"] <= forecast["marks"] <= forecast["high"]
    assert held(forecast["low"], forecast["high"]) > 0.8 - 2 * error


def test_intervals_cover_real_marks_where_separate_predictions_would_not():
    truth = Truth(63)
    model = knowtree.fit(truth.course, truth.answers(600, 40, seed=1)).model
    sat, items = truth.answers(800, 63, seed=2), truth.course[10:].select("item")
    on_paper = pl.col("item").is_in(items["item"].implode())
    found = papers.predict(model, sat.filter(~on_paper), items, cut=27)
    got = (
        sat.filter(on_paper)
        .group_by("student")
        .agg(pl.col("correct").sum())
        .sort("student")["correct"]
    )
    assert found.columns == ["student", "marks", "low", "high", "p_pass"]
    assert 0.77 < got.is_between(found["low"], found["high"]).mean() < 0.87
    assert ((got - found["marks"]).abs() < 1.28 * np.sqrt(53 / 4)).mean() < 0.7
    assert found["p_pass"].mean() == pytest.approx((got >= 27).mean(), abs=0.03)


def test_marks_with_no_common_step_keep_their_mean():
    model = knowtree.load(bank(40))
    paper = [
        PaperItem(item=item, points=1 + n / 997, wrong=-0.33)
        for n, item in enumerate(model.course.items)
    ]
    belief = believing(model, [answer("A0")])
    mean = sum(row.wrong + belief.predict(row.item) * (row.points - row.wrong) for row in paper)
    assert belief.predict_paper(paper)["marks"] == pytest.approx(mean, abs=1e-4)


def test_a_paper_marks_each_items_last_answer_and_a_blank_is_not_wrong():
    paper = [PaperItem(item=item, points=4, wrong=-1, omitted=0.5) for item in MODEL.course.items]
    events = [
        answer("A0", 0, attempt="mock", correct=False),
        answer("A0", 1, attempt="final"),
        answer("A1", 2, attempt="final", correct=False),
        answer("A2", 3, attempt="final"),
        answer("A2", 4, attempt="final", omitted=True),
        answer("B0", 5, attempt="final", score=0.4),
        answer("B1", 6, attempt="mock"),
    ]
    columns = ("student", "item", "score", "omitted", "attempt", "answered_at")
    table = log(*([getattr(event, name) for name in columns] for event in events), columns=columns)
    for attempt, marks, omitted in (("final", 5.5, 3), ("mock", 5, 4), (None, 9, 2)):
        expected = {"marks": marks, "out_of": 24, "omitted": omitted, "set_aside": 0}
        assert believing(MODEL, events).mark_paper(paper, attempt) == expected
        assert papers.mark(MODEL, table, paper, attempt=attempt).rows() == [("s", marks, omitted)]


@pytest.mark.parametrize(
    "text",
    [
        "item,points,wrong\nA0,2,-0.25\nB1,,\n",
        "Final paper\n\nItem;Marks;Wrong marks\nA0;2,0;-0,25\n;;\nB1;1;-\nTotal;3;\n",
        "paper\titem\tpoints\twrong\n1\tA0\t2\t\N{MINUS SIGN}1/4\n\tB1\t1\t0\n",
    ],
)
def test_a_paper_is_read_as_it_was_meant(tmp_path, text):
    (tmp_path / "paper.csv").write_text(text)
    expected = [PaperItem(item="A0", points=2, wrong=-0.25), PaperItem(item="B1")]
    assert papers.load(MODEL, tmp_path / "paper.csv") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item\nA0\nZ9\nA0\n", "line 3: unknown item 'Z9'.*\n.*line 4: item 'A0' is listed again"),
        (
            "item,points\nA0,two\nA1,-1\nA2,1/0\n",
            "line 2: points must be a number.*\n.*line 3.*\n.*line 4",
        ),
        ("item,wrong\nA0,2\n", "line 2: a wrong or omitted answer cannot earn more"),
        ("paper,item\n1,A0\n2,A1\n", "has the papers '1', '2'; name one with --paper"),
        ("question\nA0\n", "no column 'item'"),
        ("item\n", "no rows"),
    ],
)
def test_a_bad_paper_names_its_faults(tmp_path, text, message):
    (tmp_path / "paper.csv").write_text(text)
    with pytest.raises(KnowtreeError, match=message):
        papers.load(MODEL, tmp_path / "paper.csv")
