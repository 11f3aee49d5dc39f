from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from benchmarks import adaptive, trial
from knowtree import Plan
from knowtree.errors import KnowtreeError
from knowtree.network import simulation
from tests import strategies
from tests.builders import DAY, answer, bank, believing, masteries

THREE = knowtree.load(bank(12, ["X > A", "X > B", "Y > C", "Z > D"]))


def expected_gain(model, events, item, nodes):
    """By answering it both ways."""

    def doubt(*more):
        found = masteries(believing(model, [*events, *more]))
        return sum(found[node] * (1 - found[node]) for node in nodes)

    right = believing(model, events).predict(item)
    after = [doubt(answer(item, 9000, id="next", correct=c)) for c in (True, False)]
    return doubt() - right * after[0] - (1 - right) * after[1]


@settings(max_examples=80)
@given(st.data())
def test_the_item_is_the_one_that_lowers_doubt_most(data):
    model = data.draw(strategies.models(fade=(0, 0), ageing=0, half_life=None))
    course = model.course
    events = [
        event
        for event in data.draw(strategies.histories(course))[-6:]
        if event.kind == "answer" or event.node in course.branches
    ]
    top = data.draw(
        st.sampled_from([n for n in course.branches.values() if model.shape.has_items[n]])
    )
    beneath = data.draw(st.booleans())
    under = [n for n in course.walk(top) if n >= len(course.branches) or model.shape.has_items[n]]
    nodes = [course.nodes[n].id for n in (under if beneath else [top]) if n < len(course.branches)]
    items = {course.nodes[n].id for n in under} - course.branches.keys()
    items -= {event.item for event in events if event.kind == "answer"} - course.templates
    plan = Plan(nodes=[course.nodes[top].id], beneath=beneath, cover=99)
    choice = believing(model, events).next_item(plan)
    if not items:
        assert choice["item"] is None
        return
    gains = {item: expected_gain(model, events, item, nodes) for item in items}
    assert choice["information"] == pytest.approx(gains[choice["item"]], abs=1e-10)
    assert choice["information"] == pytest.approx(max(gains.values()), abs=1e-10)


def take(plan, right, belief=None, student="s", **fields):
    belief, asked = belief or knowtree.Belief(THREE), []
    while (choice := belief.next_item(plan, student=student))["item"]:
        asked.append(choice["item"])
        belief.add(answer(choice["item"], student=student, correct=right(len(asked)), **fields))
    return asked, choice, belief


def test_a_test_covers_each_topic_first_repeats_nothing_and_stops_once_decided():
    asked, last, belief = take(Plan(cover=2), lambda _: True)
    topics = Counter({"A": "X", "B": "X", "C": "Y", "D": "Z"}[item[0]] for item in asked[:6])
    assert topics == {"X": 2, "Y": 2, "Z": 2} and len(set(asked)) == len(asked) < 48
    assert (last["stop"], last["undecided"], last["answered"]) == ("decided", 0, len(asked))
    assert {node["verdict"] for node in belief.profile(items=False)} == {"mastered"}


def test_a_budget_counts_one_attempt_and_a_small_pool_runs_out():
    first, last, belief = take(Plan(budget=5, attempt="1"), lambda n: n % 3 > 0, attempt="1")
    assert (len(first), last["stop"]) == (5, "budget")
    second, _, _ = take(Plan(budget=4, attempt="2"), lambda n: n % 3 > 0, belief, attempt="2")
    assert len(second) == 4 and not set(first) & set(second)
    asked, last, _ = take(Plan(nodes=["Y"], among=["A0", "C1", "C2"], exclude=["C2"]), bool)
    assert (asked, last["stop"]) == (["C1"], "exhausted")


def test_a_voided_answer_frees_its_item():
    belief, plan = believing(THREE, [answer("A0")]), Plan(among=["A0"])
    assert belief.next_item(plan)["item"] is None
    belief.add(answer("A0", revision=1, voided=True))
    assert belief.next_item(plan)["item"] == "A0"


def test_no_item_is_shown_to_more_than_its_share_of_students():
    def most(exposure, students):
        plan = Plan(exposure=exposure, budget=6)
        shown = Counter(i for s in range(students) for i in take(plan, bool, student=f"s{s}")[0])
        assert shown.total() == 6 * students
        return max(shown.values()) / students

    assert most(1, 5) == 1 and most(0.25, 400) < 0.25 + 3 * 0.022


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (Plan(nodes=["A0"]), "'A0' is an item"),
        (Plan(exclude=["nope"]), "unknown item 'nope'"),
        (Plan(exposure=0.5), "needs the student"),
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused(plan, message):
    with pytest.raises(KnowtreeError, match=message):
        knowtree.Belief(THREE).next_item(plan)


def test_on_simulated_students_it_beats_random_and_topic_by_topic_order():
    truth = simulation.invent(knowtree.load(trial.course_table()).course)
    model = knowtree.fit(trial.course_table(), knowtree.simulate(truth, 100).answers).model
    names = ("adaptive", "random", "topic by topic")
    found = adaptive.compare(model, truth, 200, 7, names, (20, 40, 60))
    ours, *others = (found[name].mean(axis=0) for name in names)
    assert (ours > np.maximum(*others)).all()


@pytest.fixture(scope="module", params=["priors", "fitted"])
def three(request):
    if request.param == "priors":
        return THREE
    return knowtree.fit(THREE, knowtree.simulate(THREE, 300).answers).model


@pytest.mark.parametrize("days", [0.1, 365])
@pytest.mark.parametrize(("resit", "verdict"), [(True, "mastered"), (False, "not_mastered")])
def test_a_resit_is_decided_on_its_own_answers(three, days, resit, verdict):
    def sit(attempt, right, minute, belief=None):
        belief = belief or knowtree.Belief(three)
        return take(Plan(attempt=attempt), lambda _: right, belief, attempt=attempt, minute=minute)

    first, _, belief = sit("1", not resit, 0)
    second, last, _ = sit("2", resit, days * DAY, belief)
    assert last["stop"] == "decided" and last["answered"] == len(second)
    assert {node["verdict"] for node in belief.profile(items=False)} == {verdict}
    alone = believing(three, [answer(item, correct=resit) for item in second])
    assert {node["verdict"] for node in alone.profile(items=False)} == {verdict}
    assert second[0] not in first


def test_a_resit_takes_unseen_items_first_and_then_reuses_old_ones():
    old = [answer(f"C{n}", correct=n % 3 > 0, attempt="1") for n in range(9)]
    plan = Plan(nodes=["Y"], attempt="2", cover=99)
    asked, last, _ = take(plan, bool, believing(THREE, old), attempt="2", minute=DAY)
    assert set(asked[:3]) == {"C9", "C10", "C11"}
    assert sorted(asked) == sorted(f"C{n}" for n in range(12)) and last["stop"] == "decided"


@pytest.mark.parametrize("attempt", [None, "1"])
def test_a_template_is_offered_again_until_the_test_is_decided(attempt):
    belief = knowtree.Belief(knowtree.load(bank(1, ["A"]).with_columns(template=True)))
    for minute in range(20):
        choice = belief.next_item(Plan(attempt=attempt))
        if choice["stop"]:
            break
        belief.add(answer(choice["item"], minute, attempt=attempt))
    assert (choice["stop"], choice["answered"]) == ("decided", minute) and minute > 1


def test_a_template_is_not_offered_again_where_its_answer_would_be_a_retry():
    model = knowtree.load(bank(1, ["A"]).with_columns(template=True))
    belief = believing(model, [answer(mode="practice", attempt="1")])
    assert belief.next_item(Plan(attempt="1"))["stop"] == "exhausted"
