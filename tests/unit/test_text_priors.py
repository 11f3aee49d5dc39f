"""Predicted difficulties in the knowledge network."""

import polars as pl
import pytest

import knowtree
from knowtree import points
from knowtree.course.details import question_of, text_digest
from knowtree.formats.files.stored import dump_model, parse_model
from knowtree.items.standing import estimates
from knowtree.items.wording import wording_of
from knowtree.network.parameters import ItemParameters, Parameters, TextPrior
from tests.builders import bank, from_yaml, log

TABLE = bank(8).with_columns(stem="Name " + pl.col("item"))
COURSE = knowtree.load(TABLE).course


def predicted(model, **shares):
    priors = {i: TextPrior(text_digest(COURSE, i), p, 0.0, 1.0, 0.6) for i, p in shares.items()}
    return model.with_priors(priors)


def standing(model, scoring=None):
    return {each["item"]: each for each in estimates(model, scoring)}


def pilot(intercept, students=400):
    truth = dict.fromkeys(COURSE.items, ItemParameters("", 1.3, intercept, ((0.08, 0.03),)))
    return knowtree.simulate(knowtree.Model(COURSE, Parameters(items=truth)), students).answers


def test_before_any_answer_an_item_has_the_predicted_rate():
    model = predicted(knowtree.Model(COURSE), A0=0.25, A1=0.85)
    found = standing(model)
    assert [found[item]["source"] for item in ("A0", "A2")] == ["text", "competency"]
    assert [found[item]["p_correct"] for item in ("A0", "A1")] == pytest.approx(
        [0.25, 0.85], abs=0.005
    )
    rows = log(("s", "A0", 1), ("t", "A1", 1))
    assert knowtree.predict(model, rows)["probability"].to_list() == pytest.approx(
        [0.25, 0.85], abs=0.005
    )
    hard, easy = knowtree.diagnose(model, rows).filter(node="T > A")["probability"]
    assert hard > easy + 0.05
    assert parse_model(dump_model(model), "model") == model


def test_answers_outweigh_a_wrong_prior_as_they_accumulate():
    answers, start = pilot(1.0), predicted(knowtree.Model(COURSE), A0=0.15)
    turn, rates = pl.int_range(pl.len()).over("item"), []
    for count in (0, 3, 25, 400):
        own = standing(
            knowtree.fit(start, answers.filter((pl.col("item") != "A0") | (turn < count))).model
        )["A0"]
        assert (own["answers"], own["source"]) == (count, "text" if count < 20 else "answers")
        rates.append(own["p_correct"])
    assert rates[0] < 0.3 and rates[0] < rates[1] < min(rates[2:]) - 0.1
    assert rates[-1] == pytest.approx(answers.filter(item="A0")["correct"].mean(), abs=0.03)


def test_a_new_item_is_placed_among_its_competencys_answered_ones():
    """The class is far stronger than the text expects, and the new item's text is like the rest."""
    answers, shares = pilot(2.0).filter(pl.col("item") != "A0"), dict.fromkeys(COURSE.items, 0.4)
    before = knowtree.fit(predicted(knowtree.Model(COURSE), **shares), answers).model
    after = predicted(knowtree.fit(TABLE, answers).model, **shares)
    for model in (before, after):
        assert standing(model)["A0"]["p_correct"] == pytest.approx(
            answers["correct"].mean(), abs=0.03
        )


def test_a_prior_lapses_when_its_text_changes_but_not_its_attributes():
    model = predicted(knowtree.Model(COURSE), A0=0.25)
    for table, source in (
        (TABLE.with_columns(importance=3), "text"),
        (TABLE.with_columns(stem=pl.lit("?")), "competency"),
    ):
        assert standing(knowtree.load(model, course=table))["A0"]["source"] == source


def test_measured_time_difficulty_and_discrimination_feed_the_points(points_file):
    scoring = points.load(points_file)
    table = TABLE.with_columns(
        question_type=pl.lit("single"),
        seconds=25,
        knowledge_points=1,
        importance=0.5,
        cognitive_level=1,
    )
    new = standing(knowtree.load(table), scoring)["A0"]
    old = standing(knowtree.fit(table, pilot(-1.0).with_columns(duration=200)).model, scoring)["A0"]
    assert new["flags"] == ["no discrimination, so a typical one is assumed"] and not old["flags"]
    assert old["seconds"] == 200 and 0.3 < old["discrimination"] < 0.6
    assert old["points"] >= new["points"] + 1


@pytest.mark.parametrize(
    "item",
    [
        "{id: q, stem: Where, option_a: Rome, option_b: Paris, key: B}",
        "{id: q, stem: Where, option_a: Rome, option_b: Paris, options: [b, a], key: b}",
        "{id: q, stem: Where, option_a: Rome, option_b: Paris, options: [o7, o3], key: o3}",
        "{id: q, stem: Where, options: [Paris, Rome], key: Paris}",
    ],
)
def test_a_course_gives_an_items_question(item):
    imported = from_yaml(f"competencies: [{{name: A, items: [{item}]}}]")
    assert wording_of(question_of(imported.model.course, "q")).parts == ("Where", "Paris", "Rome")
    assert imported.notes == []
