"""Explanations and recommendations."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree import Indirect, Label, difficulty
from knowtree.network.simulation import invent
from tests import strategies
from tests.builders import START, answer, bank, believing, masteries
from tests.item_builders import TEXTBOOK

WHO = {"course": "course", "student": "s"}


def log_odds(model, events, node):
    p = masteries(believing(model, events))[node]
    return math.log(p / (1 - p))


@settings(max_examples=60)
@given(st.data())
def test_each_weight_is_what_the_log_odds_would_lose_without_it(data):
    model = data.draw(strategies.models(half_life=None))
    events = data.draw(strategies.histories(model.course))
    node = data.draw(st.sampled_from(model.course.nodes)).id
    belief = believing(model, events)
    why, [shown, *_] = belief.explain(node, limit=99), belief.profile(node)
    assert (why["verdict"], why["probability"]) == (
        shown["verdict"],
        pytest.approx(shown["probability"]),
    )

    answers = [event for event in events if event.kind == "answer"]
    beneath = {own["node"] for own in belief.profile(node)}
    steps = [[], [a for a in answers if a.item in beneath], answers]
    steps += [[event for event in events if event.kind != "label"], events]
    odds = [log_odds(model, step, node) for step in steps]
    for part, before, after in zip(
        ("own", "neighbours", "indirect", "labels"), odds, odds[1:], strict=False
    ):
        assert why[part] == pytest.approx(after - before, abs=1e-7)

    assert sorted(own["item"] for own in why["answers"]) == sorted({a.item for a in answers})
    for own in why["answers"]:
        others = [e for e in events if getattr(e, "item", None) != own["item"]]
        assert own["weight"] == pytest.approx(odds[-1] - log_odds(model, others, node), abs=1e-7)
        assert own["beneath"] == (own["item"] in beneath)
    order = [(each["beneath"], round(abs(each["weight"]), 9)) for each in why["answers"]]
    assert order == sorted(order, reverse=True)


def test_an_explanation_names_the_try_that_counts_and_the_outside_source():
    events = [
        answer("A0", 0, id="first", correct=False, mode="practice"),
        answer("A0", 1, id="retry", mode="practice"),
        Indirect(id="i", **WHO, node="T > A", source="tutor", likelihood_ratio=4.0),
        Label(id="l", **WHO, node="T > A", mastered=False, judged_at=START),
    ]
    why = believing(knowtree.load(bank(2)), events).explain("T > A")
    assert [(own["id"], own["score"]) for own in why["answers"]] == [("first", 0)]
    assert (why["indirect"], why["labels"]) == pytest.approx((math.log(4), -math.log(49)))
    assert why["sources"] == [{"source": "tutor", "node": "T > A", "likelihood_ratio": 4}]


def test_gaps_are_ranked_and_kept_apart_from_what_is_untested():
    model = invent(knowtree.load(bank(12, [f"T > {c}" for c in "ABCD"])).course)
    events = [answer(f"A{n}") for n in range(8)] + [answer("B0"), answer("B1", correct=False)]
    belief = believing(model, events + [answer(f"C{n}", correct=False) for n in range(5)])
    advice = belief.recommend()
    assert [(g["name"], g["verdict"]) for g in advice["gaps"]] == [
        ("C", "not_mastered"),
        ("B", "uncertain"),
    ]
    assert [(g["name"], g["verdict"]) for g in advice["untested"]] == [("D", "untested")]
    for gap, suitable in ((advice["gaps"][0], 0.7), (advice["untested"][0], 0.5)):
        new = [f"{gap['name']}{n}" for n in range(gap["answers"], 12)]
        best = min(new, key=lambda item: abs(belief.predict(item) - suitable))
        first = next(own for own in gap["practice"] if not own["answered"])
        assert (first["item"], first["probability"]) == (best, pytest.approx(belief.predict(best)))
    assert "B0" not in [own["item"] for own in advice["gaps"][1]["practice"]]
    assert belief.recommend(limit=1)["total_gaps"] == 2 and not belief.recommend("T > A")["gaps"]


def test_a_gap_comes_with_its_textbook_passage(difficulty_file):
    model = knowtree.load(TEXTBOOK.with_name("bank.csv"))
    item = next(iter(model.course.items))
    belief = believing(model, [answer(item, course=model.course.id, correct=False)])
    [gap] = belief.recommend(textbook=difficulty.load(difficulty_file))["gaps"]
    text = " ".join((TEXTBOOK / f"{gap['chapter']}.md").read_text().split())
    assert gap["passage"] and all(sentence in text for sentence in gap["passage"])
    assert belief.recommend()["gaps"][0]["passage"] == []
