"""Expected scores, scaled scores and percentiles."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import knowtree
from knowtree import KnowtreeError
from knowtree.course.tree import Scoring
from knowtree.errors import NotFoundError
from knowtree.formats.files.course_writer import dump_yaml
from knowtree.network import inference
from knowtree.network.scale import scale_of
from tests.builders import EXAMPLE, START, answer, bank, believing, from_yaml, log
from tests.enumeration import Enumeration
from tests.exam_builders import Truth
from tests.strategies import models

TRUTH = Truth(63)
SAME = TRUTH.answers(300, 40, seed=9)


@pytest.fixture(scope="module")
def first():
    return knowtree.fit(TRUTH.course, TRUTH.answers(1000, 40, seed=1)).model


def of_course(model, answers=SAME, **options):
    return knowtree.results(model, answers, **options).filter(node="(course)")


@settings(max_examples=40)
@given(models(), st.data())
def test_scores_their_variance_and_an_answers_worth_agree_with_enumeration(model, data):
    course = model.course
    assume(model.parameters.levels ** len(course.branches) < 100_000)
    outcomes = data.draw(st.dictionaries(st.sampled_from(list(course.items)), st.booleans()))
    belief = believing(model, [answer(item, correct=right) for item, right in outcomes.items()])
    every = Enumeration(model, outcomes)
    profile = {node["node"]: node for node in belief.profile(items=False)}
    found = inference.view(
        model.network, belief._history(None), range(len(profile)), model.scores.table
    )
    for result in belief.result()["nodes"]:
        n, node = course.branches[result["node"]], profile[result["node"]]
        assert {name: result[name] for name in node} == pytest.approx(node, abs=1e-6)
        if every.score(n) is None:
            assert node["score"] is node["low"] is node["high"] is None
            continue
        mean, variance = every.score(n)
        assert node["score"] == pytest.approx(mean, abs=1e-9)
        assert found.variance[0, n] / model.scores.weight[n] ** 2 == pytest.approx(
            variance, abs=1e-9
        )
        assert 0 <= node["low"] <= node["score"] <= node["high"] <= 1

    scale = scale_of(model)
    levels = np.linspace(-1, 1, model.parameters.levels) * np.sqrt(model.parameters.levels - 1)
    total = levels[every.levels] @ scale.weights
    usual, spread = Enumeration(model, {}).moments(total)
    scaled = 500 + 100 * (total - usual) / spread**0.5
    if outcomes:
        assert belief.result()["nodes"][0]["scaled"] == pytest.approx(every.moments(scaled)[0])
    for item in course.items.keys() - outcomes.keys():
        right, wrong = (Enumeration(model, outcomes | {item: each}) for each in (True, False))
        chance = belief.predict(item)
        left = chance * right.moments(scaled)[1] + (1 - chance) * wrong.moments(scaled)[1]
        choice = belief.next_item(knowtree.Plan(standard_error=1e-9, among=[item]))
        assert choice["information"] == pytest.approx(every.moments(scaled)[1] - left, abs=1e-5)


@pytest.mark.parametrize("each", [6, 60])
def test_the_interval_covers_four_in_five_true_scores(first, each):
    found = knowtree.diagnose(first, TRUTH.answers(600, each, seed=5), items=False)
    chances = TRUTH.chances(600, seed=5)
    for node, competencies in (("(course)", range(9)), ("T1", [3, 4, 5]), ("T0 > C0", [0])):
        true = pl.Series(chances[:, np.isin(TRUTH.competency, competencies)].mean(axis=1))
        rows = found.filter(node=node)
        assert 0.73 < true.is_between(rows["low"], rows["high"]).mean() < 0.88, node


def test_many_answers_in_one_competency_do_not_shrink_the_interval_to_nothing():
    model = knowtree.load(bank(900, ["A"]))
    belief = believing(model, [answer(f"A{n}", correct=n % 20 < 11) for n in range(900)])
    [node, _] = belief.result()["nodes"]
    assert node["high"] - node["low"] > 0.05 and node["standard_error"] > 20


def test_diagnose_has_the_scores_after_its_other_columns():
    found = knowtree.diagnose(bank(2), log(("s", "A0", 1), ("s", "B1", 0)))
    assert found.columns[5:] == ["answers", "score", "low", "high"]
    belief = believing(knowtree.load(bank(2)), [answer("A0"), answer("B1", 1, correct=False)])
    assert found["high"].to_list() == pytest.approx([node["high"] for node in belief.profile()])
    assert found["score"].is_null().to_list() == (found["kind"] == "item").to_list()


def test_the_scale_stays_put_when_a_stronger_cohort_is_fitted(first):
    stronger = TRUTH.answers(2000, 40, ability=1, seed=2)
    second = knowtree.fit(first, stronger).model
    before, after = of_course(first), of_course(second)
    move = (after["scaled"] - before["scaled"]) / before["standard_error"]
    assert abs(move.mean()) < 0.05 and (move**2).mean() ** 0.5 < 0.25
    assert (after["percentile"] - before["percentile"]).abs().mean() < 2.5
    assert 575 < of_course(second, stronger)["scaled"].mean() < 600
    # A third fit is linked to the second, and so to the first.
    third = knowtree.fit(second, TRUTH.answers(600, 40, ability=-0.5, seed=3)).model
    assert abs((of_course(third)["scaled"] - before["scaled"]).mean()) < 3


def test_items_and_topics_that_come_later_join_the_scale():
    pilot = TRUTH.answers(700, 20, seed=1, among=27).filter(
        ~pl.col("item").is_in(["q8", "q17", "q26"])
    )
    first = knowtree.fit(TRUTH.course[:27].filter(pl.col("path") != "T2 > C8"), pilot).model
    grown = knowtree.load(first, course=TRUTH.course)
    assert of_course(grown, pilot)["scaled"].to_list() == pytest.approx(
        of_course(first, pilot)["scaled"].to_list(), abs=0.01
    )
    second = knowtree.fit(grown, TRUTH.answers(700, 40, ability=1, seed=2)).model
    assert 485 < of_course(second)["scaled"].mean() < 515
    assert second.parameters.links["T2 > C8"].weight == 7


def test_the_course_sets_the_units_of_the_scale(first):
    scoring = Scoring(scale_mean=100, scale_sd=15, omitted="not_attempted")
    course = from_yaml(dump_yaml(replace(first.course, scoring=scoring)).decode()).model.course
    assert course.scoring == scoring
    usual, other = of_course(first), of_course(first.with_course(course))
    assert ((usual["scaled"] - 500) * 0.15 + 100).to_list() == pytest.approx(
        other["scaled"].to_list()
    )
    assert usual["percentile"].equals(other["percentile"])
    assert (
        from_yaml(
            "omitted: Not attempted\ncompetencies: [{name: A, items: [a]}]"
        ).model.course.scoring.omitted
        == "not_attempted"
    )
    with pytest.raises(KnowtreeError, match="line 1: scale_sd"):
        from_yaml("scale_sd: 0\ncompetencies: [{name: A, items: [a]}]")


def test_a_percentile_is_the_share_of_the_named_cohort_below(first):
    strong = TRUTH.answers(400, 40, ability=1, seed=4)
    model = knowtree.Classroom(first, strong).as_cohort("strong")
    assert list(model.parameters.cohorts) == ["calibration", "strong"]
    theirs, found = of_course(model, strong)["scaled"], of_course(model, cohort="strong")
    shares = [100 * (theirs < scaled).mean() for scaled in found["scaled"]]
    assert found["percentile"].to_list() == pytest.approx(np.clip(shares, 1, 99), abs=1.5)
    assert 45 < of_course(model)["percentile"].mean() < 55
    with pytest.raises(NotFoundError, match="has 'calibration', 'strong'"):
        of_course(model, cohort="weak")
    with pytest.raises(KnowtreeError, match="needs 30 students with answers, and this has 29"):
        knowtree.Classroom(first, strong[: 29 * 40]).as_cohort("few")
    with pytest.raises(KnowtreeError, match="needs a fitted course"):
        knowtree.Classroom(TRUTH.course, strong).as_cohort("early")


def test_only_a_topic_with_answers_has_a_scaled_score_and_no_label_moves_it(first):
    belief = believing(first, [answer("q0"), answer("q1", correct=False)])
    before = {node["node"]: node for node in belief.result()["nodes"]}
    assert {id_ for id_, node in before.items() if node["scaled"]} == {"(course)", "T0"}
    assert before["T1"]["percentile"] is None and before["T0"]["percentile"] in range(1, 100)
    who = {"course": "course", "student": "s", "judged_at": START}
    belief.add(knowtree.Label(id="l", node="T0", mastered=True, **who))
    [after] = [node for node in belief.result()["nodes"] if node["node"] == "T0"]
    assert after["scaled"] == before["T0"]["scaled"] and after["score"] > before["T0"]["score"]
    with pytest.raises(KnowtreeError, match="is an item"):
        knowtree.Belief(knowtree.load(EXAMPLE)).result(node="bis-1")
