"""Papers and adaptive tests that are built to a blueprint."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree import Blueprint, KnowtreeError, Plan, papers, points
from knowtree.course.details import text_digest
from knowtree.course.tree import Thresholds
from knowtree.exams.information import after_better_items, at_pass_mark
from knowtree.formats.files.course_writer import dump_yaml
from knowtree.network.parameters import TextPrior
from tests.builders import answer, bank, believing, from_yaml
from tests.exam_builders import TYPES, breaches, described_bank, sit

SMALL, LARGE = described_bank(12, topics=3, seed=1), described_bank(240)
SHARES = st.sampled_from([0, 0.2, 0.25, 1 / 3, 0.5, 0.75])


@st.composite
def blueprints(draw, model, longest):
    length, items = draw(st.integers(2, longest)), st.sampled_from(list(model.course.items))
    return Blueprint(
        length=length,
        topics=draw(st.dictionaries(st.sampled_from(["T1", "T2"]), SHARES)),
        types=draw(st.dictionaries(st.sampled_from(TYPES[:2]), SHARES, max_size=1)),
        points=draw(st.sampled_from([None, None, 2 * length, 2 * length - 1])),
        minutes=draw(st.sampled_from([None, None, 1.6 * length])),
        p_correct=draw(st.sampled_from([None, None, 0.6])),
        tolerance=0.05,
        include=draw(st.lists(items, max_size=1)),
        exclude=draw(st.lists(items, max_size=2)),
        apart=draw(st.lists(st.lists(items, min_size=2, max_size=4), max_size=3)),
    )


def adaptive(model, plan, student="s"):
    luck = random.Random(student)
    return sit(model, plan, student, lambda _: luck.random() < 0.6)


@settings(max_examples=50)
@given(blueprints(SMALL, 4))
def test_a_blueprint_is_refused_only_if_nothing_meets_it_and_the_best_paper_is_found(blueprint):
    worth = after_better_items(SMALL, at_pass_mark(SMALL).information, 1, blueprint.length)
    information = dict(zip(SMALL.course.items, worth, strict=True))
    ways = [
        way
        for way in combinations(information, blueprint.length)
        if not breaches(SMALL, blueprint, way)
    ]
    if not ways:
        with pytest.raises(KnowtreeError, match="cannot be met"):
            papers.assemble(SMALL, blueprint)
        with pytest.raises(KnowtreeError, match="cannot be met"):
            adaptive(SMALL, Plan(blueprint=blueprint))
        return
    built = papers.assemble(SMALL, blueprint)
    assert tuple(built.items["item"]) in ways
    best = max(sum(map(information.get, way)) for way in ways)
    assert sum(map(information.get, built.items["item"])) >= 0.99 * best
    items, last = adaptive(SMALL, Plan(blueprint=blueprint))
    assert set(items) in map(set, ways) and last["stop"] == "budget"


@settings(max_examples=40)
@given(
    blueprints(LARGE, 20),
    st.sampled_from([None, 45, 70]),
    st.sampled_from([1, 0.1]),
    st.integers(0, 8),
)
def test_every_finished_adaptive_test_meets_its_blueprint(blueprint, error, exposure, least):
    plan = Plan(blueprint=blueprint, standard_error=error, exposure=exposure, least=least)
    try:
        items, last = adaptive(LARGE, plan)
    except KnowtreeError:
        with pytest.raises(KnowtreeError, match="cannot be met"):
            papers.assemble(LARGE, blueprint)
        return
    assert not breaches(LARGE, blueprint, items) and last["reason"]
    if last["stop"] == "precise":
        assert last["standard_error"] <= error and least <= len(items) <= blueprint.length
    else:
        assert (last["stop"], len(items)) == ("budget", blueprint.length)


@settings(max_examples=10)
@given(blueprints(LARGE, 8), st.integers(2, 3))
def test_parallel_papers_each_meet_the_blueprint_and_share_only_its_included_items(
    blueprint, count
):
    blueprint = blueprint.model_copy(update={"papers": count})
    try:
        built = papers.assemble(LARGE, blueprint)
    except KnowtreeError as error:
        assert "cannot be met" in str(error)
        return
    for paper in built.items.partition_by("paper"):
        assert len(paper) == blueprint.length and not breaches(
            LARGE, blueprint, paper["item"].to_list()
        )
    assert {item for item, n in Counter(built.items["item"]).items() if n > 1} == set(
        blueprint.include
    )


def test_a_paper_is_aimed_at_the_pass_mark_and_spreads_over_the_competencies():
    def paper(model, pass_mark):
        course = replace(model.course, thresholds=Thresholds(pass_mark=pass_mark))
        return papers.assemble(model.with_course(course), Blueprint(length=12)).items

    assert paper(LARGE, 0.35)["p_correct"].mean() > paper(LARGE, 0.85)["p_correct"].mean() + 0.15
    alike = knowtree.load(bank(30, [f"T > {name}" for name in "ABCDEF"]))
    assert paper(alike, 0.7)["competency"].value_counts()["count"].to_list() == [2] * 6


def test_parallel_papers_are_level_and_the_solver_prints_nothing(capfd):
    built = papers.assemble(LARGE, Blueprint(papers=3, length=20, topics={"t4": 0.4, "C2.1": 0.1}))
    for name in ("marks", "pass_marks", "points"):
        assert built.papers[name].max() <= 1.01 * built.papers[name].min()
    nobody = knowtree.Belief(LARGE).predict_paper(papers.load(LARGE, built.items, name="2"))
    assert nobody["marks"] == pytest.approx(built.papers["marks"][1], abs=1e-3)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"papers": 3, "length": 90}, "3 separate papers of 90 items from a bank of 240$"),
        (
            {"length": 60, "topics": {"T0": 0.5, "T1": 0.1}, "minutes": 200},
            r"with 50% from 'T0', which has \d+ items$",
        ),
        (
            {"include": ["q1", "q2"], "apart": [["q5", "q6"], ["q1", "q2"]]},
            "with including 'q1', 'q2'; and keeping 'q1', 'q2' apart$",
        ),
        (
            {"types": {"Essay": 0.5}, "minutes": 12, "exclude": ["q1"]},
            r"with 50% of type 'Essay'[^;]*; and at most 12 minutes[^;]*$",
        ),
        ({"points": 20.5}, "with 20.5 points, where an item has 1 to 4$"),
        ({"types": {"oral": 0.1}}, "the course has 'choice', 'essay', 'number'"),
        ({"topics": {"T9": 0.1}}, "no topic or competency 'T9'"),
        ({"exclude": ["z"]}, "unknown item 'z'"),
    ],
)
def test_an_impossible_blueprint_names_what_cannot_be_met(fields, message):
    with pytest.raises(KnowtreeError, match=message):
        papers.assemble(LARGE, Blueprint(**{"length": 10} | fields))


def test_new_items_take_their_predicted_difficulty_and_suggested_points(points_file):
    model = knowtree.load(
        bank(10).with_columns(stem=pl.lit("Why?"), question_type=pl.lit("fill-in"))
    )
    shares = {item: 0.7 if item.endswith("3") else 0.1 for item in model.course.items}
    priors = {
        item: TextPrior(text_digest(model.course, item), p, 0, 1, 0.5) for item, p in shares.items()
    }
    built = papers.assemble(
        model.with_priors(priors), Blueprint(length=2), points=points.load(points_file)
    ).items
    assert built.select("item", "source").rows() == [("A3", "text"), ("B3", "text")]
    assert built["points"].min() > 1


def test_an_item_keeps_its_attributes_with_no_stem_but_a_log_gives_none():
    table = bank(1).with_columns(type=pl.lit("essay"), points=3, seconds=90, remark=pl.lit("x"))
    course = knowtree.load(table).course
    assert course.details["A0"] == {"question_type": "essay", "points": "3", "seconds": "90"}
    assert from_yaml(dump_yaml(course).decode()).model.course.details == course.details
    assert not knowtree.load(table.with_columns(student=pl.lit("s"))).course.details
    worded = knowtree.load(bank(1).with_columns(stem=pl.lit("Why?"), rating=4))
    merged = knowtree.load(worded, course=table).course
    assert merged.details["A0"] == {"stem": "Why?", "rating": "4", **course.details["A0"]}
    assert from_yaml(dump_yaml(merged).decode()).model.course.details == merged.details


def test_a_blueprint_is_read_as_it_was_meant(tmp_path):
    path = tmp_path / "blueprint.yaml"
    path.write_text(
        "Length: 20\nTopics: {No: 40%, B c: '0,1', D: 1/2}\n"
        "minutes: '22,5'\ninclude: 007\nexclude:\n"
    )
    topics = {"No": 0.4, "B c": 0.1, "D": 0.5}
    assert papers.load_blueprint(path) == Blueprint(
        length=20, topics=topics, minutes=22.5, include=["007"]
    )
    for text, message in (
        ("length: 5\ntopics: {A: 40}", "'A' needs a share such as 40%"),
        ("length: 5\ndifficulty: 0.5", "did you mean p_correct"),
        ("length: 5\ntopics: {A: 10%, A: 20%}", "line 2: .*given twice"),
        ("topics: {A: 40%}", "length: Field required"),
        ("length: [", "not valid YAML"),
        ("item,path", "a blueprint is YAML"),
    ):
        path.write_text(text)
        with pytest.raises(KnowtreeError, match=message):
            papers.load_blueprint(path)


def test_students_start_on_different_items_and_each_always_on_the_same():
    def first(student, **plan):
        return knowtree.Belief(LARGE).next_item(Plan(**plan), student=student)["item"]

    for plan in ({}, {"blueprint": Blueprint(length=10)}):
        firsts = Counter(first(f"s{n}", **plan) for n in range(100))
        assert len(firsts) >= 5 and max(firsts.values()) < 35
    assert first("s1") == first("s1") and first("s1", openers=1) == first("s2", openers=1)


def test_a_least_length_a_standard_error_and_skipped_items():
    decided, last = sit(LARGE, Plan(beneath=False, cover=0), "s", lambda _: True)
    assert (
        len(decided) < 9
        and last["reason"] == "Every topic and competency in the test has a verdict."
    )
    assert len(sit(LARGE, Plan(beneath=False, cover=0, least=9), "s", lambda _: True)[0]) == 9
    items, last = adaptive(LARGE, Plan(standard_error=40))
    assert last["stop"] == "precise" and 37 < last["standard_error"] <= 40
    belief = believing(
        LARGE, [answer(item, correct=n % 2 == 0) for n, item in enumerate(items[:3])]
    )
    for node in ("(course)", "T4"):
        belief.add(answer(LARGE.course.nodes[LARGE.course.walk(LARGE.course.find(node))[-1]].id))
        shown = belief.result(node=node)["nodes"][0]["standard_error"]
        assert belief.next_item(Plan(nodes=[node], standard_error=1))[
            "standard_error"
        ] == pytest.approx(shown)
    offered = belief.next_item(Plan(budget=6))["item"]
    assert belief.next_item(Plan(budget=6, exclude=[offered]))["item"] not in (None, offered)
    assert belief.next_item(Plan(budget=6, skipped=[offered]))["stop"] == "budget"


def test_a_test_that_has_left_its_blueprint_says_so():
    belief = believing(knowtree.load(bank(5)), [answer(f"A{n}") for n in range(3)])
    choice = belief.next_item(Plan(blueprint=Blueprint(length=4, topics={"B": 0.5})))
    assert choice["stop"] == "infeasible" and "50% from 'B'" in choice["reason"]
