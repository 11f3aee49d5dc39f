import polars as pl
import pytest

import knowtree
from tests.builders import EXAMPLE, bank, believing, from_yaml, log, row_of

COURSE = bank(8, ["T > A", "T > B", "U > C"])
PILOT = knowtree.simulate(COURSE, 80)


@pytest.fixture(scope="module", params=["priors", "fitted", "labelled"])
def model(request):
    if request.param == "priors":
        return knowtree.load(COURSE)
    return knowtree.fit(
        COURSE, PILOT.answers, labels=PILOT.labels if request.param == "labelled" else None
    ).model


def assert_unchanged(model, changed):
    before, after = (knowtree.diagnose(m, PILOT.answers) for m in (model, changed))
    both = before.join(after, ["student", "node"])
    assert len(both) == len(before)
    assert both["verdict"].equals(both["verdict_right"])
    assert (both["probability"] - both["probability_right"]).abs().max() < 1e-12


def test_renaming_topics_and_competencies_changes_nothing(model):
    renamed = COURSE.with_columns(pl.col("path").str.replace_many({"T": "Theory", "A": "Axioms"}))
    changed = knowtree.load(model, course=renamed)
    assert changed.course.paths[changed.course.branches["T > A"]] == "Theory > Axioms"
    assert_unchanged(model, changed)


@pytest.mark.parametrize("moved", [["A0"], [f"C{n}" for n in range(8)]])
def test_moving_items_and_back_changes_nothing(model, moved):
    away = COURSE.with_columns(
        path=pl.when(pl.col("item").is_in(moved)).then(pl.lit("T > B")).otherwise("path")
    )
    assert_unchanged(model, knowtree.load(knowtree.load(model, course=away), course=COURSE))


def test_adding_unanswered_items_and_competencies_changes_nothing(model):
    assert_unchanged(
        model, knowtree.load(model, course=bank(30, ["T > D", "V > E", "T > A", "T > B", "U > C"]))
    )


def test_a_topic_that_gains_a_second_child_is_no_longer_judged_by_its_first_alone(model):
    grown = knowtree.load(model, course=bank(8, ["T > A", "T > B", "U > C", "U > D"]))
    perfect = log(*[("s", f"C{n}", True) for n in range(8)])
    before, after = (row_of(knowtree.diagnose(m, perfect), "U") for m in (model, grown))
    assert after["probability"] < before["probability"]


def test_a_moved_competency_keeps_its_id_and_parameters(model):
    moved = knowtree.load(
        model, course=COURSE.with_columns(pl.col("path").replace("T > B", "U > B"))
    )
    n = moved.course.branches["T > B"]
    assert moved.course.nodes[n].parent == moved.course.branches["U"]
    assert (moved.network.mastery[n] == model.network.mastery[model.course.branches["T > B"]]).all()


def test_the_pass_mark_and_thresholds_are_the_teachers():
    text, answers = EXAMPLE.read_text(), log(*[("s", f"bis-{n}", n > 2) for n in range(1, 7)])
    model = knowtree.fit(EXAMPLE, knowtree.simulate(EXAMPLE, 100).answers).model

    def verdict(setting):
        edited = knowtree.load(
            model, course=from_yaml(text.replace("pass_mark: 0.7", setting)).model
        )
        return row_of(knowtree.diagnose(edited, answers), "Nonlinear equations > Bisection")[
            "verdict"
        ]

    assert verdict("pass_mark: 0.3") == "mastered"
    assert verdict("pass_mark: 0.95") == "not_mastered"
    assert verdict("pass_mark: 0.95\nnot_mastered_below: 0.000001") == "uncertain"


def test_a_pass_mark_that_labels_override_is_reported_until_mastery_is_reset(caplog):
    pilot = knowtree.simulate(EXAMPLE, 30)
    model = knowtree.fit(EXAMPLE, pilot.answers, labels=pilot.labels).model
    stricter = from_yaml(EXAMPLE.read_text().replace("pass_mark: 0.7", "pass_mark: 0.9")).model
    edited = knowtree.load(model, course=stricter)
    assert "waits for a reset" in caplog.text
    mastery = [
        believing(m, []).profile()[0]["probability"]
        for m in (model, edited, edited.with_mastery_reset())
    ]
    assert mastery[0] == mastery[1] > 2 * mastery[2]


def test_a_corrected_key_resets_that_item_alone():
    model = knowtree.fit(EXAMPLE, knowtree.simulate(EXAMPLE, 100).answers).model
    corrected = knowtree.load(
        model, course=from_yaml(EXAMPLE.read_text().replace("key: 1.25", "key: 1.75")).model
    )
    changed = [
        i
        for i in model.course.items
        if believing(model, []).predict(i) != believing(corrected, []).predict(i)
    ]
    assert changed == ["bis-2"]
