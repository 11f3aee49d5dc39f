"""Beliefs in a course whose items test several competencies."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree.network import inference
from knowtree.network.kernels.layout import ANSWER
from knowtree.teaching.choosing import information
from tests import strategies
from tests.builders import DAY, START, answer, believing, masteries, with_rules
from tests.oracle import Oracle
from tests.shared_builders import errors_from_exact, first_tags, random_model, tagged

RIGHT = [(f"A{n}", True) for n in range(12)]
WRONG = [(f"AB{n}", False) for n in range(8)]
ORDERS = {
    "right first": RIGHT + WRONG,
    "wrong first": WRONG + RIGHT,
    **{
        f"shuffled {seed}": [
            (RIGHT + WRONG)[n] for n in np.random.default_rng(seed).permutation(20)
        ]
        for seed in range(20)
    },
}


def by_node(belief, field):
    return {node["node"]: node[field] for node in belief.profile()}


def label(node, mastered):
    fields = {"id": node, "course": "course", "student": "s", "judged_at": START}
    return knowtree.Label(**fields, node=node, mastered=mastered)


@pytest.mark.parametrize("at_random", [False, True])
def test_mastery_is_near_pgmpys_on_random_courses(at_random):
    errors = [e for seed in range(18) for e in errors_from_exact(seed, at_random=at_random)]
    assert len(errors) > 100
    assert np.mean(errors) < 0.02
    assert np.quantile(errors, 0.99) < 0.1


@settings(max_examples=25)
@given(st.data())
def test_with_no_answer_to_a_shared_item_everything_is_exact(data):
    model = data.draw(strategies.models(shared=True))
    shared = {node.id for node in model.course.nodes if node.also}
    events = [
        event
        for event in data.draw(strategies.histories(model.course))
        if (event.item if event.kind == "answer" else event.node) not in shared
    ]
    belief, oracle = believing(model, events), Oracle(model, events)
    assert masteries(belief) == pytest.approx(oracle.masteries(), abs=1e-5)
    for item in shared:
        assert belief.predict(item) == pytest.approx(oracle.chance(item), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_part_marks_repeats_time_and_hints_are_near_pgmpys(seed):
    model = with_rules(random_model(seed), ageing=0, fade=(0, 0))
    rng, items = np.random.default_rng(seed), list(model.course.items)[:8]
    events = [
        answer(str(rng.choice(items)), n * 5 * DAY, score=float(rng.choice([0, 0.5, 1])))
        for n in range(12)
    ]
    shared = next(node.id for node in model.course.nodes if node.also)
    events += [label("c0", True), label(shared, False)]
    found = masteries(believing(model, events))
    exact = Oracle(model, events).masteries([*model.course.branches, *items, shared])
    errors = [abs(found[node] - mastery) for node, mastery in exact.items()]
    assert np.mean(errors) < 0.02
    assert max(errors) < 0.1


@pytest.mark.parametrize("timing", ["in turn", "one exam", "one instant"])
@pytest.mark.parametrize("paths", [("T > A", "T > B"), ("S > A", "T > B"), ("A", "B")])
def test_blame_goes_to_the_competency_that_has_not_been_shown(paths, timing):
    course = tagged(A=12, AB=8).with_columns(pl.col("path").replace(["T > A", "T > B"], paths))
    model = knowtree.load(course)
    for name, marks in ORDERS.items():
        events = [
            answer(
                item,
                0 if timing == "one instant" else minute,
                correct=correct,
                attempt="exam" if timing == "one exam" else None,
            )
            for minute, (item, correct) in enumerate(marks)
        ]
        belief = believing(model, events)
        verdicts = by_node(belief, "verdict")
        assert [verdicts[path] for path in paths] == ["mastered", "not_mastered"], (
            name,
            masteries(belief)[paths[0]],
        )


def test_a_label_on_one_competency_moves_the_blame_to_the_other():
    model = knowtree.load(tagged(AB=3))
    wrong = [answer(f"AB{n}", n, correct=False) for n in range(2)]
    before = masteries(believing(model, [label("T > A", True)]))["T > B"]
    after = masteries(believing(model, [*wrong, label("T > A", True)]))
    assert after["T > A"] > 0.8
    assert after["T > B"] < before / 2


@pytest.mark.parametrize("correct", [True, False])
@pytest.mark.parametrize("correlation", [0.8, 0.97])
def test_two_competencies_that_go_together_do_not_count_an_answer_twice(correct, correlation):
    def moved(course, answers):
        """The log odds that A gains or loses."""
        branch = knowtree.load(course).parameters.new_branch._replace(correlation=correlation)
        model = with_rules(course, new_branch=branch)
        events = [answer(f"AB{n}", n, correct=correct) for n in range(answers)]
        before, after = (masteries(believing(model, e))["T > A"] for e in ([], events))
        return abs(np.log(after / (1 - after)) - np.log(before / (1 - before)))

    both = tagged(AB=8, B=1)
    assert 0.5 * moved(first_tags(both), 3) < moved(both, 3) < 1.1 * moved(first_tags(both), 3)
    assert moved(both, 3) < 0.8 * moved(first_tags(both), 6)


def test_an_answer_counts_in_each_competency_and_once_above_them():
    paths = ["S > U > A", "S > U > B", "S > C", "T > D"]
    model = knowtree.load(pl.DataFrame({"item": ["q"] * 4 + ["r"], "path": [*paths, "T > E"]}))
    events = [answer("q", 0), answer("q", DAY, correct=False), answer("r", DAY + 1)]
    belief = believing(model, events)
    expected = {"(course)": 3, "S": 2, "S > U": 2, "T": 3, "T > E": 1, "q": 2, "r": 1}
    assert by_node(belief, "answers") == expected | dict.fromkeys(paths, 2)
    assert [node["parent"] for node in belief.profile() if node["node"] == "q"] == paths
    assert [node["node"] for node in belief.profile("T > D")] == ["T > D", "q"]
    assert set(belief.path("q")) == {"(course)", "S", "S > U", "T", *paths}


def test_one_shared_question_repeated_is_no_verdict_on_its_topic():
    model = knowtree.load(tagged(AB=3))
    belief = believing(model, [answer("AB0", n, correct=False) for n in range(6)])
    assert masteries(belief)["T"] < 0.2
    assert by_node(belief, "verdict")["T"] == "uncertain"


def test_the_order_of_an_items_tags_changes_no_number():
    course = tagged(A=4, AB=5, CBA=5, BC=3)
    events = [answer(item, n, correct=n % 3 == 0) for n, item in enumerate(course["item"].unique())]
    forward, backward = (believing(knowtree.load(c), events) for c in (course, course.reverse()))
    assert masteries(forward) == pytest.approx(masteries(backward), abs=1e-12)


def test_a_student_who_declines_loses_a_verdict_that_rests_on_shared_items():
    model = knowtree.load(tagged(AB=40))
    events = [answer(f"AB{n}", n, correct=n < 20) for n in range(40)]
    assert by_node(believing(model, events[:20]), "verdict")["T"] == "mastered"
    assert by_node(believing(model, events), "verdict")["T"] == "not_mastered"


@pytest.mark.parametrize("attempts", [1, 2])
def test_thousands_of_alternating_answers_stay_finite_and_in_any_order(attempts):
    """Two attempts at one instant overlap, which is the costliest history."""
    model = knowtree.load(tagged(AB=1500, A=1500))
    events = [
        answer(item, n * (attempts == 1), correct=n % 4 < 2, attempt=f"exam {n % attempts}")
        for n, item in enumerate(model.course.items)
    ]
    live = believing(model, events[:-2])
    for event in events[-2:]:
        live.profile("T", items=False)
        live.add(event)
    found = masteries(live)
    assert found == pytest.approx(masteries(believing(model, reversed(events))), abs=1e-9)
    assert 0 < found["T > A"] < 0.2
    assert all(0 <= mastery <= 1 for mastery in found.values())


def test_an_explanation_shows_a_shared_answer_under_each_competency():
    model = knowtree.load(tagged(A=12, AB=8))
    belief = believing(model, [answer(i, n, correct=c) for n, (i, c) in enumerate(RIGHT + WRONG)])
    weights = {}
    for node in ("T > A", "T > B"):
        why = belief.explain(node, limit=20)
        assert why["probability"] == pytest.approx(masteries(belief)[node])
        shared = [each for each in why["answers"] if each["competencies"] == ["A", "B"]]
        assert [each["beneath"] for each in shared] == [True] * 8
        weights[node] = np.mean([each["weight"] for each in shared])
    assert weights["T > B"] < 3 * weights["T > A"] < 0


def test_a_competency_that_is_never_first_gets_practice_and_test_items():
    model = knowtree.load(tagged(A=12, AB=10))
    belief = believing(model, [answer(i, n, correct=c) for n, (i, c) in enumerate(RIGHT + WRONG)])
    [gap] = belief.recommend()["gaps"]
    assert gap["node"] == "T > B"
    assert [each["item"] for each in gap["practice"]][:2] == ["AB8", "AB9"]
    choice = believing(model, [answer("AB0"), answer("A0")]).next_item(
        knowtree.Plan(nodes=["T > B"])
    )
    assert (choice["item"][:2], choice["answered"]) == ("AB", 1)


@pytest.mark.parametrize("seed", range(2))
def test_a_shared_items_information_is_what_pgmpy_expects_of_its_answer(seed):
    model = random_model(seed)
    course, branches = model.course, list(model.course.branches)
    item = max(course.nodes, key=lambda node: len(node.also)).id
    chance = Oracle(model, []).chance(item)

    def doubt(*events):
        return sum(p * (1 - p) for p in Oracle(model, events).masteries(branches).values())

    after = chance * doubt(answer(item)) + (1 - chance) * doubt(answer(item, correct=False))
    state = inference.loaded(model.network, np.empty(0, ANSWER), inference.NO_HINTS)
    levels = inference.read(model.network, state)[1]
    index = np.array([course.items[item] - len(branches)])
    [found] = information(model, state, levels, np.ones(len(branches), bool), index)
    assert found == pytest.approx(doubt() - after, abs=1e-6)
