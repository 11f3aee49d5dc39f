"""Fitting a course whose items test several competencies. Every student is simulated."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree.api.network import read_cohort
from knowtree.calibration.linking import keep_scale
from knowtree.calibration.posterior import evaluate
from knowtree.calibration.sample import Training
from knowtree.calibration.unknowns import Unknowns
from knowtree.items.standing import estimates
from knowtree.network.parameters import Parameters
from tests.builders import with_rules
from tests.shared_builders import (
    STUDENTS,
    conjunctive_students,
    first_tags,
    judged,
    random_bank,
    tagged,
)

TRUE_TAGS = tagged(A=5, B=5, C=5, AB=4, DE=5)
LISTED_TAGS = pl.concat([TRUE_TAGS, pl.DataFrame({"item": ["A0", "B0"], "path": "T > C"})])


@pytest.fixture(scope="module")
def answers():
    return conjunctive_students(TRUE_TAGS, 600, 0)[0].with_columns(attempt=pl.lit("exam"))


@pytest.fixture(scope="module")
def fit(answers):
    return knowtree.fit(LISTED_TAGS, answers)


@pytest.mark.parametrize("students", STUDENTS)
def test_more_verdicts_are_right_than_with_the_first_tag_alone(students):
    course = random_bank(7)
    drawn = STUDENTS[students](course, 400, 7)
    every, first = judged(course, *drawn), judged(first_tags(course), *drawn)
    assert every.right_of_the_decided > first.right_of_the_decided + 0.02
    assert every.right_side_of_a_half > first.right_side_of_a_half + 0.01
    assert every.wrong < first.wrong


def test_fit_lists_the_false_tags_and_the_competencies_that_always_go_together(fit):
    found = [(tag.item, tag.competency) for tag in fit.tags.unsupported]
    assert [tag for tag in found if not tag[0].startswith("DE")] == [
        ("A0", "T > C"),
        ("B0", "T > C"),
    ]
    assert fit.tags.alike == [["T > D", "T > E"]]


def test_a_few_students_put_no_tag_in_doubt(answers):
    assert knowtree.fit(LISTED_TAGS, answers.head(8 * 24)).tags.unsupported == []


def test_a_false_tag_takes_little_of_the_blame(fit):
    def masteries(model, correct):
        answers = pl.DataFrame({"student": "s", "item": ["A0"], "correct": [correct]})
        return dict(knowtree.diagnose(model, answers).select("node", "probability").rows())

    right, wrong = masteries(fit.model, 1), masteries(fit.model, 0)
    assert right["T > A"] - wrong["T > A"] > 1.5 * (right["T > C"] - wrong["T > C"]) > 0


def test_the_order_of_students_and_of_tags_changes_no_prediction(answers):
    few = answers.head(60 * 24)
    students_reversed = few.sort("student", descending=True, maintain_order=True)
    one = knowtree.fit(LISTED_TAGS, few).model
    assert knowtree.fit(LISTED_TAGS, students_reversed).model == one
    other = knowtree.fit(LISTED_TAGS.reverse(), few).model
    chances = [knowtree.predict(model, few)["probability"].to_numpy() for model in (one, other)]
    assert chances[0] == pytest.approx(chances[1], abs=1e-6)


def test_the_gradient_is_that_of_the_objective(answers):
    """Nearly, since the messages are held fixed for it, and match no pair's joint belief."""
    course = knowtree.load(LISTED_TAGS).course
    labels = pl.DataFrame({"student": ["s0", "s1"], "node": "AB0", "mastered": [1, 0]})
    part_marks = answers.head(100 * 24).with_columns(
        score=pl.when(pl.col("item") == "AB1").then(0.5).otherwise("correct")
    )
    histories = read_cohort(course, part_marks.drop("correct"), labels).histories
    unknowns, rng = Unknowns(course, Parameters()), np.random.default_rng(0)
    x = unknowns.prior.mode()
    with ThreadPoolExecutor(1) as threads:
        training = Training(unknowns.network(x), histories, threads)
        gradient = evaluate(unknowns, training, x).gradient
        blocks = (unknowns.share, unknowns.slope, unknowns.guess, unknowns.correlation)
        for block, tolerance in zip(blocks, (0.05, 0.05, 0.05, 0.25), strict=True):
            step = np.zeros(len(x))
            step[block.at] = np.sign(gradient[block.at]) * rng.uniform(0, 1e-4, len(x[block.at]))
            up, down = (evaluate(unknowns, training, x + move).value for move in (step, -step))
            assert (up - down) / 2 == pytest.approx(gradient @ step, rel=tolerance)


def test_shares_outlive_a_save_a_rename_and_a_recalibration(fit, tmp_path):
    knowtree.save(fit.model, tmp_path / "model.json")
    assert knowtree.load(tmp_path / "model.json") == fit.model
    renamed = LISTED_TAGS.with_columns(pl.col("path").replace("T > C", "T > Sums"))
    after = knowtree.load(fit.model, course=renamed)
    assert (after.network.tags == fit.model.network.tags).all()
    linked = keep_scale(fit.model, fit.model)
    assert linked.network.mastery == pytest.approx(fit.model.network.mastery)


def test_a_tag_that_is_added_after_a_fit_gets_an_equal_share(answers):
    model = knowtree.fit(first_tags(TRUE_TAGS), answers.head(60 * 24)).model
    assert set(knowtree.load(model, course=TRUE_TAGS).network.tags["share"]) == {0.5}


def test_simulated_answers_are_as_often_right_as_the_model_expects(fit):
    drawn = knowtree.simulate(fit.model, 4000, seed=1).answers
    nobody = knowtree.Belief(with_rules(fit.model, context=Parameters().context))
    for item, rate in drawn.group_by("item").agg(pl.col("correct").mean()).rows():
        assert rate == pytest.approx(nobody.predict(item), abs=0.03)
    for estimate in estimates(fit.model):
        assert estimate["p_correct"] == pytest.approx(nobody.predict(estimate["item"]), abs=1e-6)
