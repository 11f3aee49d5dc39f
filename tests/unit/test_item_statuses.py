"""Field tests, retired items, and keys that accept either option. The students are simulated."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree import Belief, Blueprint, Plan, papers
from knowtree.course import editing
from knowtree.course.elements import Element, key_digest
from knowtree.course.tree import Scoring
from knowtree.errors import KnowtreeError
from knowtree.formats.files.course_writer import dump_yaml
from knowtree.network.scores import item_statistics
from tests.builders import answer, believing, from_yaml

ITEMS = pl.DataFrame(
    [(f"q{n}", f"T > C{n % 3}") for n in range(36)], ["item", "path"], orient="row"
)
TRIED = [f"q{n}" for n in range(24, 36)]


def with_statuses(model, status, items):
    course = model.course
    for item in items:
        course = editing.with_status(course, item, status)
    return model.with_course(course)


@pytest.fixture(scope="module")
def pilot():
    return knowtree.simulate(ITEMS, 300).answers


@pytest.fixture(scope="module")
def model(pilot):
    return knowtree.fit(with_statuses(knowtree.load(ITEMS), "field_test", TRIED), pilot).model


def test_field_tests_count_in_no_verdict_or_score(model, pilot):
    is_tried = pl.col("item").is_in(TRIED)
    without = replace(model, course=knowtree.load(ITEMS.filter(~is_tried)).course)
    for report in (lambda *given: knowtree.diagnose(*given, items=False), knowtree.results):
        found, expected = report(model, pilot), report(without, pilot.filter(~is_tried))
        assert found.rows() == [pytest.approx(row) for row in expected.rows()]
    live, tried = [answer("q0"), answer("q3", 1)], [answer("q24", 2, correct=False)]
    assert believing(model, live + tried).profile() == believing(model, live).profile()


def test_field_tests_are_calibrated_and_do_not_set_the_pass_mark(model, pilot):
    rates = dict(pilot.group_by("item").agg(pl.col("correct").mean()).rows())
    fitted, _ = item_statistics(model.network)
    assert fitted[24:] == pytest.approx([rates[item] for item in TRIED], abs=0.05)
    failed = pl.when(pl.col("item").is_in(TRIED)).then(0).otherwise("correct").alias("correct")
    other = knowtree.fit(model, pilot.with_columns(failed)).model
    before, after = (knowtree.diagnose(each, pilot, items=False) for each in (model, other))
    assert np.mean((before["verdict"] != after["verdict"]).to_numpy()) < 0.1


def test_a_test_has_field_tests_at_the_courses_rate_and_no_retired_item(model):
    retired = ["q0", "q1", "q2", "q24"]
    model = with_statuses(model, "retired", retired)
    model = replace(model, course=replace(model.course, scoring=Scoring(field_test_rate=0.25)))
    offered = Counter()
    for student in map(str, range(60)):
        belief, plan = Belief(model), Plan(budget=12, least=12)
        while item := (choice := belief.next_item(plan, student=student))["item"]:
            belief.add(
                answer(item, offered.total(), student=student, correct=int(student) % 2 == 0)
            )
            offered[item] += 1
        assert choice["answered"] == 12
    tried = [offered[item] for item in TRIED[1:]]
    assert sum(tried) / (offered.total() - 60) == pytest.approx(0.25, abs=0.04) and min(tried) > 5
    assert not set(retired) & set(offered)


def test_advice_and_papers_offer_only_live_items(model):
    model = with_statuses(model, "retired", [f"q{n}" for n in range(18)])
    live = {f"q{n}" for n in range(18, 24)}
    gaps = believing(model, []).recommend()["untested"]
    assert {each["item"] for gap in gaps for each in gap["practice"]} == live
    assert set(papers.assemble(model, Blueprint(length=7, include=["q30"])).items["item"]) == {
        *live,
        "q30",
    }
    with pytest.raises(KnowtreeError, match="includes retired"):
        papers.assemble(model, Blueprint(length=2, include=["q0"]))


def test_statuses_and_either_keys_are_read_as_people_write_them(tmp_path):
    def read(*statuses, **onto):
        rows = [f"q{n};sums;B or C;{status}" for n, status in enumerate(statuses)]
        (tmp_path / "c.csv").write_text("\n".join(["Item;Path;Key;Status", *rows]))
        if onto:
            return knowtree.load(onto["model"], course=tmp_path / "c.csv")
        return knowtree.load(tmp_path / "c.csv")

    model = read("Live", "Field test", "RETIRED", "")
    assert model.course.statuses == {"q1": "field_test", "q2": "retired"}
    assert model.course.nodes[-1].elements[0].key == ("B", "C")
    assert from_yaml(dump_yaml(model.course).decode()).model.course == model.course
    assert read("live", "retired", "live", model=model).course.statuses == {"q1": "dropped"}
    assert read("", "", "", model=model).course.statuses == model.course.statuses
    assert read("draft", "live").course.statuses == {}
    with pytest.raises(KnowtreeError, match="line 3: status 'retierd'"):
        read("live", "retierd")


def test_either_option_is_right_and_both_together_are_not():
    either, both = (
        Element(type=t, key=("b", "c"), options=tuple("abcd")) for t in ("choice", "choices")
    )
    assert [either.is_right(given) for given in ("b", "c", "a", ["b", "c"], "")] == [1, 1, 0, 0, 0]
    assert either.chance == 0.5 and key_digest([either]) != key_digest([both])
