"""Verdicts that a teacher would accept, under priors and after fits. All students are simulated."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree.course.tree import Thresholds
from knowtree.errors import KnowtreeError
from knowtree.formats.files.course_writer import dump_yaml
from tests import strategies
from tests.builders import DAY, START, answer, bank, believing, from_yaml, log, masteries, row_of
from tests.oracle import Weights, admitted, score_of

PATHS = ["T > A", "T > B", "M > N > C", "U > D", "U > E"]
COURSE = bank(40, PATHS)
DECIDED = {"mastered", "not_mastered"}


def pilot(ease_of_a, slope_of_a=1.5):
    """200 students of one ability each, who do not change, on 10 items of each competency."""
    rng, rows = np.random.default_rng(0), []
    for student, ability in enumerate(rng.normal(size=200)):
        for name in "ABCDE":
            logit = slope_of_a * ability + ease_of_a if name == "A" else 1.5 * ability + 0.5
            for item in rng.permutation(40)[:10]:
                rows.append((f"p{student}", f"{name}{item}", rng.logistic() < logit))
    return log(*rows)


@pytest.fixture(scope="module")
def models():
    pilots = {"usual": pilot(0.5), "easy A": pilot(3.7), "hard A": pilot(-2.0)}
    fitted = {name: knowtree.fit(COURSE, answers).model for name, answers in pilots.items()}
    return fitted | {"priors": knowtree.load(COURSE)}


@pytest.fixture(params=["priors", "usual", "easy A", "hard A"])
def model(request, models):
    return models[request.param]


def node_of(model, events, node="T > A", **query):
    return believing(model, events).profile(node, **query)[0]


def run(scores, start=0, first_item=0, name="A", **fields):
    """Answers to one item after another, a minute apart."""
    return [
        answer(f"{name}{first_item + n}", start + n, correct=bool(score), **fields)
        for n, score in enumerate(scores)
    ]


@pytest.mark.parametrize("attempts", [({}, {}), ({"attempt": "1"}, {"attempt": "2"})])
@pytest.mark.parametrize(("later", "verdict"), [(1, "mastered"), (0, "not_mastered")])
def test_twenty_answers_in_december_outweigh_twenty_in_september(model, attempts, later, verdict):
    september = run([1 - later] * 20, **attempts[0])
    december = run([later] * 20, 91 * DAY, 20, **attempts[1])
    assert node_of(model, september + december)["verdict"] == verdict


@pytest.mark.parametrize("name", ["priors", "usual"])
def test_later_answers_outweigh_earlier_ones_within_a_sitting(models, name):
    assert node_of(models[name], run([0] * 20 + [1] * 20))["verdict"] == "mastered"
    assert node_of(models[name], run([1] * 20 + [0] * 20))["verdict"] == "not_mastered"


def test_a_long_history_of_failure_does_not_bury_an_improver():
    model = knowtree.load(bank(400))
    assert node_of(model, run([0] * 300 + [1] * 25))["verdict"] == "mastered"


@pytest.mark.parametrize(
    ("rhythm", "is_above"), [([1, 0, 1, 1, 0], False), ([1, 1, 0, 1, 1], True)]
)
def test_a_steady_student_stays_on_their_side_of_the_pass_mark(rhythm, is_above):
    """60% and 80%. Fading only the opposite side would take 60% for 69%."""
    answers = log(*[("s", f"A{n}", score) for n, score in enumerate(rhythm * 60)])
    mastery = np.array(knowtree.trace(bank(300), answers)["mastery"].to_list())[50:, 0]
    assert ((mastery > 0.5) == is_above).all()


def test_the_longer_the_gap_the_less_the_earlier_sitting_weighs_in_every_competency(model):
    def after(days):
        later = run([1, 0], days * DAY, name="D")
        return node_of(model, run([0] * 6) + later)["probability"]

    assert after(1) < after(30) < after(365)


def test_time_passes_only_when_a_query_says_so(model):
    belief = believing(model, run([1] * 12))
    now = belief.profile("T > A")[0]
    assert now["verdict"] == "mastered"
    assert belief.profile("T > A", at=START + timedelta(hours=11))[0] == now
    assert belief.profile("T > A", at=START + timedelta(days=1000))[0]["verdict"] == "uncertain"
    assert belief.profile("T > A", at=START + timedelta(minutes=2))[0]["answers"] == 3
    assert belief.profile("T > A", at=START - timedelta(days=1))[0]["verdict"] == "untested"
    assert belief.profile("T > A")[0] == pytest.approx(now)


@pytest.mark.parametrize("days", [0.001, 200])
def test_tables_classes_and_explanations_take_a_time_as_a_belief_does(model, days):
    events, at = run([1, 1, 0, 1, 1]), START + timedelta(days=days)
    rows = [(e.student, e.item, e.score, e.answered_at.isoformat()) for e in events]
    table = log(*rows, columns=("student", "item", "score", "answered_at"))
    expected = node_of(model, events, at=at)
    assert expected["probability"] != pytest.approx(node_of(model, events)["probability"])
    room = knowtree.Classroom(model, table, at=at)
    for found in (
        row_of(knowtree.diagnose(model, table, at=at), "T > A"),
        room.view("T > A")["rows"][0]["cells"][0],
        next(n for n in next(room.students()).nodes if n["node"] == "T > A"),
        believing(model, events).explain("T > A", at=at),
    ):
        assert found["probability"] == pytest.approx(expected["probability"])
        assert found["verdict"] == expected["verdict"]


def test_a_time_is_refused_without_a_zone_or_for_undated_answers():
    with pytest.raises(KnowtreeError, match="not a time with a zone"):
        knowtree.Belief(knowtree.load(COURSE)).profile(at="2026-05-04T09:30:00")
    with pytest.raises(KnowtreeError, match="no answered_at"):
        knowtree.diagnose(COURSE, log(("s", "A0", 1)), at=START)


def test_what_was_mastered_long_ago_is_offered_for_review(model):
    events = run([1] * 12) + run([0] * 12, 20, name="D")

    def advice(events, **query):
        found = believing(model, events).recommend(**query)
        return [[gap["name"] for gap in found[kind]] for kind in ("review", "gaps")]

    assert advice(events) == advice(events, at=START + timedelta(days=30)) == [[], ["D"]]
    assert advice(events, at=START + timedelta(days=400)) == [["A"], ["D"]]
    assert advice(events + run([0, 0], 400 * DAY, 20, "D")) == [["A"], ["D"]]
    assert advice(events + run([1] * 12, 400 * DAY, 20)) == [[], ["D"]]


def test_a_review_may_use_items_that_were_answered_rightly():
    belief = believing(knowtree.load(bank(8)), run([1] * 8))
    [review] = belief.recommend(at=START + timedelta(days=400))["review"]
    assert len(review["practice"]) == 3


@pytest.mark.parametrize(("ease", "slope"), [(2.75, 0), (3.2, 1), (3.7, 1.5)])
def test_five_wrong_answers_on_an_easy_competency_overrule_a_perfect_rest(ease, slope):
    answers = pilot(ease, slope)
    assert answers.filter(pl.col("item") < "B")["correct"].mean() == pytest.approx(0.94, abs=0.015)
    rest = [event for name in "BCDE" for event in run([1] * 20, name=name)]
    found = node_of(knowtree.fit(COURSE, answers).model, run([0] * 5) + rest)
    assert found["probability"] < 0.5 and found["verdict"] != "mastered"


@pytest.mark.parametrize("correct", [True, False])
@pytest.mark.parametrize("item", ["A0", "C0"])
def test_a_students_first_answer_decides_nothing(model, item, correct):
    belief = believing(model, [answer(item, correct=correct)])
    assert {node["verdict"] for node in belief.profile(items=False)} == {"uncertain", "untested"}
    competency = next(iter(belief.path(item)))
    assert belief.next_item(knowtree.Plan(nodes=[competency]))["item"]


@pytest.mark.parametrize("score", [0, 1])
def test_under_priors_a_competencys_first_answer_decides_nothing(models, score):
    rest = [event for name in "BCDE" for event in run([score] * 20, name=name)]
    assert node_of(models["priors"], rest + run([score], 30))["verdict"] == "uncertain"
    assert node_of(models["priors"], rest + run([score] * 2, 30))["verdict"] in DECIDED


@pytest.mark.parametrize("apart", [1, DAY])
@pytest.mark.parametrize("others", [[], [0] * 6], ids=["alone", "after six wrong"])
def test_one_item_answered_rightly_again_and_again_masters_nothing(models, apart, others):
    drill = [answer("A39", 10 + apart * n, attempt=str(n)) for n in range(60)]
    for name, model in models.items():
        found = node_of(model, run(others) + drill)
        assert found["verdict"] != "mastered", name
        assert found["answers"] == len(others) + 60
    assert node_of(models["priors"], run(others) + drill)["probability"] < 0.8


def test_drilling_one_item_masters_nothing_however_good_the_rest(model):
    rest = [event for name in "BCDE" for event in run([1] * 20, name=name)]
    drill = [answer("A0", 30 + n) for n in range(20)]
    assert node_of(model, rest + drill)["verdict"] == "uncertain"


@pytest.mark.parametrize("labelled", [False, True])
def test_a_topic_with_one_child_has_its_probability_and_verdict(labelled):
    course = bank(100, ["M > N > A"])
    drawn = knowtree.simulate(course, 60, answers=20)
    fitted = knowtree.fit(course, drawn.answers, labels=drawn.labels if labelled else None).model
    answers = log(*[("s", f"A{n}", n % 20 not in (2, 9, 15)) for n in range(100)])
    for model in (course, fitted):
        found = knowtree.diagnose(model, answers, items=False)
        assert found["probability"].to_list() == pytest.approx([found["probability"][0]] * 4)
        assert found["verdict"].n_unique() == 1
    assert knowtree.diagnose(course, answers)["verdict"][0] == "mastered"


@settings(max_examples=200)
@given(st.data())
def test_no_verdict_contradicts_the_answers_beneath_it(data):
    model = data.draw(strategies.models(joins_only_child=True))
    course = model.course
    events = [e for e in data.draw(strategies.histories(course)) if e.kind == "answer"]
    counted = Weights(model, events).counted
    profile = believing(model, events).profile()
    by_id = {node["node"]: node for node in profile}
    for node in profile:
        n = course.find(node["node"])
        beneath = set(course.walk(n))
        scores = [score_of(a) for a in counted if course.items[a.item] in beneath]
        assert node["answers"] == len(scores)
        assert node["verdict"] != "mastered" or max(scores) > 0
        assert node["verdict"] != "not_mastered" or min(scores) < 1
        assert node["verdict"] not in DECIDED or len(counted) > 1 or node["kind"] == "item"
        if node["kind"] == "topic" and len(course.children[n]) == 1:
            child = by_id[course.nodes[course.children[n][0]].id]
            assert node["probability"] == pytest.approx(child["probability"], abs=1e-12)
            assert node["verdict"] == child["verdict"]


@settings(max_examples=150)
@given(st.data())
def test_within_a_sitting_a_right_answer_lowers_no_mastery(data):
    model = data.draw(strategies.models())
    events = [e for e in data.draw(strategies.histories(model.course)) if e.kind == "answer"]
    latest = max((a.answered_at for a in admitted(events, model.course.templates)), default=START)
    minute = (latest - START) // timedelta(minutes=1) + data.draw(st.sampled_from([0, 1, 700]))
    events = [event for event in events if event.answered_at <= latest]
    right = answer(
        data.draw(st.sampled_from(list(model.course.items))),
        minute,
        id="z",
        attempt=data.draw(st.sampled_from([None, "x", "y", "new"])),
    )
    before, after = (masteries(believing(model, each)) for each in (events, [*events, right]))
    assert min(after[node] - before[node] for node in before) > -1e-12


GENERATED = bank(5).with_columns(template=pl.col("item") == "A0")


@pytest.mark.parametrize("fields", [{}, {"mode": "practice"}, {"attempt": "1"}])
def test_each_answer_to_a_template_is_a_fresh_question(fields):
    scores = [1] * 10 + [0]
    generated = [answer("A0", n, correct=bool(s), **fields) for n, s in enumerate(scores)]
    found = node_of(knowtree.load(GENERATED), generated)
    expected = node_of(knowtree.load(bank(11)), run(scores, **fields))
    assert found == pytest.approx(expected)
    assert (found["answers"], found["verdict"]) == (11, "mastered")


def test_a_retry_at_a_template_in_a_named_practice_attempt_earns_nothing():
    tries = [answer("A0", n, correct=n > 0, mode="practice", attempt="1") for n in range(4)]
    model = knowtree.load(GENERATED)
    assert node_of(model, tries) == node_of(model, tries[:1])


@pytest.mark.parametrize("mark", ["true", "Yes", "1", "TRUE"])
def test_a_template_is_marked_in_a_table_or_in_yaml_and_is_stored(mark, tmp_path):
    table = bank(2, ["A"]).with_columns(Template=pl.Series([mark, None]))
    text = f"competencies: [{{name: A, items: [{{id: A0, template: {mark}}}, A1]}}]"
    for model in (knowtree.load(table), from_yaml(text).model):
        knowtree.save(model, tmp_path / "model.json")
        assert knowtree.load(tmp_path / "model.json").course.templates == {"A0"}
        assert from_yaml(dump_yaml(model.course).decode()).model.course.templates == {"A0"}


def test_a_mark_that_is_neither_true_nor_false_is_refused_and_a_template_id_is_no_mark():
    with pytest.raises(KnowtreeError, match="template 'quadratic' is not true or false"):
        knowtree.load(bank(2).with_columns(template=pl.lit("quadratic")))
    with pytest.raises(KnowtreeError, match="line 1: template 'often' is not"):
        from_yaml("competencies: [{name: A, items: [{id: A0, template: often}]}]")
    assert not knowtree.load(bank(2).with_columns(template_id=pl.lit(1))).course.templates


def test_a_pass_mark_that_fails_nearly_everyone_is_reported_with_what_others_give():
    rng = np.random.default_rng(0)
    hard = log(
        *[
            (f"p{student}", item, rng.logistic() < 0.5 * ability - 0.3)
            for student, ability in enumerate(rng.normal(size=80))
            for item in bank(15)["item"]
        ]
    )
    fit = knowtree.fit(bank(15), hard)
    assert fit.lopsided["students"] == 80 and fit.lopsided["above"] <= 4
    assert knowtree.Classroom(fit.model, hard).view()["lopsided"] == fit.lopsided
    for mark in fit.lopsided["pass_marks"]:
        edited = replace(fit.model.course, thresholds=Thresholds(pass_mark=mark["pass_mark"]))
        view = knowtree.Classroom(fit.model.with_course(edited), hard).view()
        counts = ("mastered", "uncertain", "not_mastered")
        assert [mark[name] for name in counts] == [view["columns"][0][name] for name in counts]
        assert (view["lopsided"] is None) == (8 < mark["above"] < 72)
    assert knowtree.fit(COURSE, pilot(0.5)).lopsided is None
