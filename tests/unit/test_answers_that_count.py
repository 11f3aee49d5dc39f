from datetime import timedelta

import numpy as np
import pytest

import knowtree
from knowtree.api.network import read_cohort
from knowtree.errors import KnowtreeError
from knowtree.network import inference
from tests.builders import DAY, START, answer, bank, believing, log, masteries, row_of, with_rules

MODEL = knowtree.load(bank(5))
WHO = {"course": "course", "student": "s"}


def same(events, others, model=MODEL):
    return masteries(believing(model, events)) == pytest.approx(
        masteries(believing(MODEL, others)), abs=1e-12
    )


def practice(minute, correct, **fields):
    return answer("A0", minute, correct=correct, mode="practice", **fields)


def test_the_last_answer_of_an_exam_counts_and_earlier_ones_fade_nothing():
    changed, final = (answer("A0", n, correct=n == 2, attempt="final") for n in (1, 2))
    assert same([answer("A1"), changed, final], [answer("A1"), final])


def test_an_earlier_attempt_counts_for_less():
    def mastery(*scores):
        events = [answer("A0", n, correct=c, attempt=str(n)) for n, c in enumerate(scores)]
        return masteries(believing(MODEL, events))["T > A"]

    assert mastery(0, 0) < mastery(0) < mastery(1, 0) < mastery(0, 1) < mastery(1) < mastery(1, 1)


def test_retrying_in_practice_until_right_earns_nothing():
    wrong = practice(0, False)
    assert same([wrong, practice(1, False), practice(700, True), practice(1400, True)], [wrong])


def test_practice_twelve_hours_later_is_a_new_attempt():
    assert same(
        [practice(0, False), practice(720, True)], [answer(correct=False), answer("A0", 720)]
    )


def test_a_named_practice_attempt_counts_its_first_answer_however_long_it_lasts():
    first, second = practice(0, False, attempt="1"), practice(1, True, attempt="2")
    assert same([first, practice(5000, True, attempt="1")], [first])
    assert same([first, second], [answer(correct=False), answer("A0", 1)])


def test_answers_in_one_exam_attempt_do_not_fade_each_other():
    events = [answer(f"A{n}", n, correct=n > 1, attempt="final") for n in range(5)]
    assert same(events, events, with_rules(MODEL, ageing=0, fade=(0, 0)))
    unnamed = [event.model_copy(update={"attempt": None}) for event in events]
    assert (
        masteries(believing(MODEL, unnamed))["T > A"] > masteries(believing(MODEL, events))["T > A"]
    )


def test_an_omitted_answer_is_wrong():
    assert same([answer(omitted=True)], [answer(correct=False)])


def test_half_marks_on_everything_are_not_mastery():
    halves = log(*[("s", f"A{n}", 0.5) for n in range(30)], columns=("student", "item", "score"))
    assert row_of(knowtree.diagnose(bank(30), halves), "T > A")["verdict"] == "not_mastered"


@pytest.mark.parametrize("revision", [0, 1])
def test_a_void_that_comes_before_its_answer_means_that_it_never_counts(revision):
    assert same([answer(voided=True, revision=revision), answer()], [])


def test_a_higher_revision_stands_whichever_comes_first():
    first, regrade = answer(correct=False), answer(correct=True, revision=1)
    assert same([first, regrade], [regrade])
    assert same([regrade, first], [regrade])


def test_a_conflict_is_settled_alike_in_either_order():
    right, wrong = answer(correct=True), answer(correct=False)
    assert same([right, wrong], [wrong, right])


@pytest.mark.parametrize("node", ["T", "T > A", "A0"])
def test_indirect_evidence_multiplies_the_odds_and_leaves_a_node_untested(node):
    before = masteries(believing(MODEL, []))[node]
    hint = knowtree.Indirect(id="h", **WHO, node=node, source="tutor", likelihood_ratio=3)
    after = believing(MODEL, [hint]).profile(node)[0]
    odds = after["probability"] / (1 - after["probability"])
    assert odds == pytest.approx(3 * before / (1 - before))
    assert after["verdict"] == "untested"


def test_a_label_tests_its_node_and_those_above_only():
    label = knowtree.Label(id="l", **WHO, node="T > A", mastered=True, judged_at=START)
    verdicts = {node["node"]: node["verdict"] for node in believing(MODEL, [label]).profile()}
    assert verdicts["T > A"] == "mastered"
    assert verdicts["T"] != "untested"
    assert verdicts["T > B"] == verdicts["A0"] == "untested"


def test_a_belief_refuses_another_students_event():
    with pytest.raises(KnowtreeError, match="'other'"):
        believing(MODEL, [answer(), answer(student="other")])


@pytest.mark.parametrize(
    "later",
    [
        answer("A2500", 2500),
        answer("A7", 2500, correct=False),
        answer("A7", 99_000, attempt="resit"),
        answer("A1999", 2500, correct=False, attempt="final"),
        answer("A2500", 2500, attempt="1"),
    ],
    ids=["a new item", "a repeat", "a new sitting", "a changed answer", "an attempt used before"],
)
def test_an_in_order_answer_reads_none_of_the_history(later):
    """The early tries are spoiled in the cached state, and the result does not show it."""
    model = knowtree.load(bank(3000))
    events = [
        answer(f"A{n}", n, correct=n % 2 > 0, attempt="final" if n >= 1990 else str(n % 3))
        for n in range(2000)
    ]
    belief = believing(model, events)
    belief.path("A0")
    spoiled = belief._student.kept.state.tries["score"][8:1990]
    spoiled[:] = np.nan
    belief.add(later)
    assert belief.path("A0") == pytest.approx(believing(model, [*events, later]).path("A0"))
    assert np.isnan(belief._student.kept.state.tries["score"][8:1990]).all()


def test_memory_for_a_student_does_not_grow_with_the_item_bank():
    sizes = []
    for items in (100, 20_000):
        belief = believing(knowtree.load(bank(items)), [answer(f"A{n}", n) for n in range(20)])
        belief.path("A0")
        sizes.append(belief.size)
    assert sizes[0] == sizes[1]


def test_predictions_keep_row_order_and_use_only_earlier_answers():
    columns = ("student", "item", "correct", "answered_at")
    rows = [
        ("s", "A2", 0, "2026-01-03"),
        ("t", "A0", 0, "2026-01-01"),
        ("s", "A0", 1, "2026-01-01"),
        ("s", "A1", 1, "2026-01-01"),
        ("s", "A3", None, "2026-01-04"),
    ]
    predicted = knowtree.predict(MODEL, log(*rows, columns=columns))
    assert predicted.select("student", "item").rows() == [row[:2] for row in rows]
    prior = believing(MODEL, []).predict("A0")
    two = [answer("A0"), answer("A1")]
    three = [*two, answer("A2", 2 * DAY, correct=False)]
    expected = [
        believing(MODEL, two).predict("A2", at=START + timedelta(days=2)),
        prior,
        prior,
        prior,
        believing(MODEL, three).predict("A3", at=START + timedelta(days=3)),
    ]
    assert predicted["probability"].to_list() == pytest.approx(expected)


def test_a_trace_follows_the_live_belief():
    traced = knowtree.trace(MODEL, log(("s", "A0", 0), ("t", "A0", 1), ("s", "B1", 1)))
    live = believing(MODEL, [answer("A0", correct=False), answer("B1", 1)])
    assert traced["mastery"][2].to_list() == pytest.approx(list(live.path("B1").values()))


def test_threads_change_no_result():
    histories = read_cohort(MODEL.course, knowtree.simulate(MODEL, 25_000).answers).histories
    alone, shared = (inference.trace(MODEL.network, histories, 3, threads) for threads in (1, 3))
    assert (alone == shared).all()


def test_a_duplicate_row_is_not_predicted_from_itself():
    rows = log(
        ("s", "A0", 1, "x"),
        ("s", "A1", 1, "y"),
        ("s", "A0", 1, "x"),
        columns=("student", "item", "correct", "id"),
    )
    first, _, again = knowtree.predict(MODEL, rows)["probability"]
    assert first == again
