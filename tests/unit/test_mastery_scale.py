"""A recalibration leaves the bar where it was. The students are simulated."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree.calibration.linking import keep_scale
from knowtree.network.scores import expected_scores
from tests.builders import bank

EASY = bank(20)
WITH_HARD = pl.concat(
    [EASY, pl.DataFrame({"item": [f"hard{n}" for n in range(20)], "path": "T > A"})]
)


def cohort(ability, seed, course=EASY):
    rng = np.random.default_rng(seed)
    level = rng.normal(ability, 1, (500, 1))
    ease = np.where(course["item"].str.starts_with("hard"), -2.5, 0.5)
    right = rng.random((500, len(ease))) < 1 / (1 + np.exp(-1.3 * level - ease))
    students = np.repeat([f"s{seed}-{n}" for n in range(500)], len(ease))
    items = np.tile(course["item"], 500)
    return pl.DataFrame({"student": students, "item": items, "correct": right.ravel() * 1})


def bar(model):
    """The share of the easy items, on a paper of all 40, at which mastery of A passes a half."""
    rows = [
        (f"{right:02}", f"{c}{n}", int((7 * n % 20) < right))
        for right in range(21)
        for c in "AB"
        for n in range(20)
    ]
    found = knowtree.diagnose(
        model, pl.DataFrame(rows, ["student", "item", "correct"], orient="row")
    )
    return np.interp(0.5, found.filter(node="T > A")["probability"], np.arange(21) / 20)


def true_bar(model):
    """The expected score on A's items at which it is as likely mastered as not."""
    n = model.course.branches["T > A"]
    mastery = model.network.mastery[n]
    return np.interp(0, np.log(mastery / (1 - mastery)), expected_scores(model.network)[0][n])


@pytest.fixture(scope="module")
def first():
    return knowtree.fit(EASY, cohort(0, 0)).model


def test_a_stronger_cohort_masters_more_under_the_same_bar(first):
    strong = cohort(1.2, 1)
    model = keep_scale(knowtree.fit(first, strong).model, first)
    assert true_bar(model) == pytest.approx(true_bar(first), abs=0.02)
    assert bar(model) == pytest.approx(bar(first), abs=0.075)
    shares = [
        knowtree.diagnose(own, answers).filter(node="T > A")["probability"].mean()
        for own, answers in ((first, cohort(0, 0)), (model, strong))
    ]
    assert shares[1] > shares[0] + 0.3


def test_adding_and_then_removing_hard_items_moves_no_bar(first):
    model = first.with_course(knowtree.load(WITH_HARD).course)
    for seed in (1, 2):
        fresh = knowtree.fit(model, cohort(0, seed, WITH_HARD)).model
        model = keep_scale(fresh, model)
        assert bar(fresh) > bar(first) + 0.15 and bar(model) == pytest.approx(bar(first), abs=0.03)
    higher = bar(reset := model.with_mastery_reset())
    assert higher == pytest.approx(bar(fresh), abs=0.01)
    fewer = reset.with_course(first.course)
    assert bar(keep_scale(knowtree.fit(fewer, cohort(0, 3)).model, fewer)) == pytest.approx(
        higher, abs=0.05
    )


def test_a_lenient_teachers_curve_outlasts_a_fit_with_no_labels():
    weak = cohort(0, 0)
    scores = (
        weak.filter(pl.col("item").str.starts_with("A"))
        .group_by("student")
        .agg(pl.col("correct").mean())
    )
    labels = scores.select("student", node=pl.lit("T > A"), mastered=pl.col("correct") > 0.42)
    judged = knowtree.fit(EASY, weak, labels=labels).model
    fresh = knowtree.fit(judged, cohort(0.8, 1)).model
    assert true_bar(judged) < 0.5 and true_bar(fresh) > 0.65
    assert true_bar(keep_scale(fresh, judged)) == pytest.approx(true_bar(judged), abs=0.02)


def test_a_first_calibration_has_no_scale_to_keep(first):
    assert keep_scale(first, replace(first, parameters=type(first.parameters)())) is first
