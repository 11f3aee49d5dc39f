from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree.api.network import read_cohort
from knowtree.calibration.measures import measure
from knowtree.calibration.posterior import evaluate
from knowtree.calibration.sample import Training
from knowtree.calibration.unknowns import Unknowns
from knowtree.formats.files.stored import dump_model
from knowtree.network.assembly import counted_items
from knowtree.network.parameters import Parameters
from tests.builders import EXAMPLE, answer, bank, believing, log, masteries, row_of, with_rules

COURSE = bank(40)


@pytest.fixture(scope="module")
def pilot():
    return knowtree.simulate(EXAMPLE, 300)


@pytest.fixture(scope="module")
def fitted(pilot):
    return knowtree.fit(EXAMPLE, pilot.answers, labels=pilot.labels)


def test_no_step_of_em_lowers_the_log_posterior(fitted):
    assert all(a < b for run in fitted.log_posteriors for a, b in pairwise(run))
    assert len(fitted.log_posteriors[0]) > 3


def test_the_network_beats_the_item_mean_on_held_out_students(fitted):
    assert fitted.held_out.students == 60
    assert fitted.held_out.network.auc > fitted.held_out.item_mean.auc + 0.05
    assert fitted.held_out.network.log_loss < fitted.held_out.item_mean.log_loss


def test_the_same_data_gives_the_same_model_whatever_the_order_of_students(pilot, fitted):
    answers = pilot.answers.sort("student", descending=True, maintain_order=True)
    again = knowtree.fit(EXAMPLE, answers, labels=pilot.labels.reverse())
    assert dump_model(again.model) == dump_model(fitted.model)


@pytest.mark.parametrize("levels", [2, 9])
def test_the_gradient_is_that_of_the_log_posterior(levels):
    course = knowtree.load(EXAMPLE).course
    columns = ("student", "item", "score", "response")
    answers = log(
        ("s", "bis-6", None, '{"left": 1, "right": 3}'),
        ("s", "gauss-6", 0.0, None),
        ("s", "bis-1", 0.3, None),
        ("t", "bis-6", 1.0, None),
        ("t", "rk-6", 1.0, None),
        columns=columns,
    )
    labels = log(
        ("s", "Calculus", 1),
        ("s", "bis-6", 0),
        ("t", "rk-1", 1),
        columns=("student", "node", "mastered"),
    )
    histories = read_cohort(course, answers, labels).histories
    unknowns, rng = Unknowns(course, Parameters(levels=levels)), np.random.default_rng(0)
    spreads = np.concatenate([np.full(b.at.stop - b.at.start, b.sd) for b in unknowns.prior.blocks])
    x = unknowns.prior.mode() + rng.normal(0, spreads / 2)
    unknowns.judgement.anchor(unknowns.network(x), counted_items(unknowns.course))
    with ThreadPoolExecutor(2) as threads:
        training = Training(unknowns.network(x), histories, threads)
        gradient = evaluate(unknowns, training, x).gradient
        for block in unknowns.prior.blocks:
            step = np.zeros(len(x))
            step[block.at] = rng.normal(0, 1e-5 * block.sd, len(step[block.at]))
            up, down = (evaluate(unknowns, training, x + sign * step).value for sign in (1, -1))
            assert (up - down) / 2 == pytest.approx(gradient @ step, rel=1e-3, abs=1e-10)


@pytest.mark.parametrize("truth", [0.5, 0.92])
def test_the_correlation_is_found_from_either_side_of_its_start(truth):
    course = knowtree.load(bank(15, [f"C{c}x" for c in range(8)])).course
    priors = Parameters()
    model = knowtree.Model(
        course, Parameters(new_branch=priors.new_branch._replace(correlation=truth))
    )
    found = knowtree.fit(course=model, answers=knowtree.simulate(model, 1200).answers).model
    correlations = [found.parameters.branches[f"C{c}x"].correlation for c in range(8)]
    assert np.mean(correlations) == pytest.approx(truth, abs=0.04)


def sudden_learners(students=200):
    """Not drawn from knowtree's own model: each student gets the idea at some moment, or has it."""
    rng = np.random.default_rng(0)
    rows = []
    for student in range(students):
        for competency in "AB":
            moment = rng.geometric(0.08) - 1
            for turn, item in enumerate(rng.permutation(40)[:25]):
                rows.append(
                    (
                        f"p{student}",
                        f"{competency}{item}",
                        rng.random() < (0.9 if turn >= moment else 0.2),
                    )
                )
    return log(*rows)


@pytest.mark.parametrize("learners", ["sudden", "gradual"])
def test_twenty_wrong_answers_then_twenty_right_end_as_mastered(learners):
    pilot = (
        sudden_learners()
        if learners == "sudden"
        else knowtree.simulate(COURSE, 200, learning=0.05).answers
    )
    model = knowtree.fit(COURSE, pilot).model
    late = log(*[("s", f"A{n}", n >= 20) for n in range(40)])
    assert row_of(knowtree.diagnose(model, late), "T > A")["verdict"] == "mastered"
    assert row_of(knowtree.diagnose(model, late.head(20)), "T > A")["verdict"] == "not_mastered"


@pytest.mark.parametrize("seed", range(5))
def test_the_rates_stay_at_their_floors_where_nobody_learns(seed):
    pilot = knowtree.simulate(COURSE, 150, seed=seed).answers
    fitted, priors = knowtree.fit(COURSE, pilot).model.parameters, Parameters()
    assert fitted.ageing == priors.ageing
    assert (fitted.half_life, fitted.repeats) == (priors.half_life, priors.repeats)


def test_answers_age_faster_where_students_learn():
    assert (
        knowtree.fit(COURSE, sudden_learners()).model.parameters.ageing >= 2 * Parameters().ageing
    )


@pytest.mark.parametrize(("carried", "half_life"), [(0.1, 30), (1.0, 180)])
def test_the_half_life_follows_how_much_a_term_changes_students(carried, half_life):
    """Each student takes 8 items of each competency, and 8 others 100 days later."""
    rng, rows = np.random.default_rng(0), []
    for student, competency in product(range(500), "AB"):
        level, items = rng.normal(), rng.permutation(40)
        for term, date in enumerate(("2026-01-01", "2026-04-11")):
            for item in items[8 * term : 8 * term + 8]:
                right = rng.random() < 1 / (1 + np.exp(-2 * level))
                rows.append((f"p{student}", f"{competency}{item}", right, date))
            level = carried * level + np.sqrt(1 - carried**2) * rng.normal()
    pilot = log(*rows, columns=("student", "item", "correct", "answered_at"))
    assert knowtree.fit(COURSE, pilot).model.parameters.half_life == half_life


def test_a_cold_start_is_learned_for_predictions_and_kept_out_of_mastery():
    first = pl.int_range(pl.len()).over("student", pl.col("item").str.head(1)) == 0
    pilot = knowtree.simulate(COURSE, 300, answers=12).answers
    pilot = pilot.with_columns(correct=pl.when(first).then(0).otherwise("correct"))
    model = knowtree.fit(COURSE, pilot).model
    plain = knowtree.Model(
        model.course, model.parameters.model_copy(update={"context": Parameters().context})
    )
    assert believing(model, []).predict("A0") < 0.1 < 0.25 < believing(plain, []).predict("A0")
    assert knowtree.diagnose(model, pilot).equals(knowtree.diagnose(plain, pilot))


def test_labels_teach_the_model_a_lenient_teachers_bar():
    def labels_of(answers):
        right = answers.group_by("student", node="T > " + pl.col("item").str.head(1))
        return right.agg(mastered=pl.col("correct").mean() > 0.4)

    pilot, test = (knowtree.simulate(COURSE, 80, seed=seed).answers for seed in (0, 1))

    def agreement(labels):
        diagnosis = knowtree.diagnose(knowtree.fit(COURSE, pilot, labels=labels).model, test)
        both = diagnosis.join(labels_of(test), ["student", "node"])
        return ((both["probability"] > 0.5) == both["mastered"]).mean()

    some = labels_of(pilot).sort("student", "node").head(70)
    assert agreement(some) > 0.9 > 0.8 > agreement(None)


def test_a_whole_class_can_master_a_topic():
    rng = np.random.default_rng(0)
    strong = log(
        *[(f"p{s}", item, rng.random() < 0.93) for s in range(40) for item in COURSE["item"]]
    )
    for labels in (None, log(("p0", "T", True), columns=("student", "node", "mastered"))):
        model = knowtree.fit(COURSE, strong, labels=labels).model
        assert set(knowtree.diagnose(model, strong, items=False)["verdict"]) == {"mastered"}


@pytest.mark.parametrize("levels", [2, 9])
@pytest.mark.parametrize(
    "rates", [(0, 0.6), (1, 0.6), (0.03, 0.03)], ids=["all wrong", "all right", "very hard"]
)
def test_after_an_extreme_pilot_answers_still_move_mastery_their_own_way(rates, levels):
    rng = np.random.default_rng(1)
    rows = [
        (f"p{s}", item, rng.random() < rates[item[0] == "B"])
        for s in range(60)
        for item in COURSE["item"]
    ]
    model = knowtree.fit(COURSE, log(*rows), levels=levels).model
    belief = knowtree.Belief(model)
    for minute in range(150):
        before, correct = masteries(belief), bool(rng.random() < 0.5)
        belief.add(answer(str(rng.choice(COURSE["item"])), minute, correct=correct))
        moves = [
            (after - before[node]) * (1 if correct else -1)
            for node, after in masteries(belief).items()
        ]
        assert min(moves) > -1e-12
    if levels > 2:
        for correct, verdict in ((True, "mastered"), (False, "not_mastered")):
            events = [answer(item, correct=correct) for item in COURSE["item"]]
            profile = believing(model, events).profile(items=False)
            assert {n["verdict"] for n in profile if n["kind"] == "competency"} == {verdict}
            assert {n["verdict"] for n in profile} <= {verdict, "uncertain"}


def test_two_thousand_alternating_answers_stay_finite_and_right():
    model = with_rules(bank(2000), ageing=0, fade=(0, 0))
    alternating = log(*[("s", f"A{n}", n % 2) for n in range(2000)])
    right = np.exp(model.network.log_outcome[0, 1])
    likeliest = np.argmax(right * (1 - right))
    diagnosis = knowtree.diagnose(model, alternating)
    assert diagnosis["probability"].is_finite().all()
    assert row_of(diagnosis, "T > A")["probability"] == pytest.approx(
        model.network.mastery[2, likeliest]
    )
    assert knowtree.predict(model, alternating)["probability"][-1] == pytest.approx(
        right[likeliest]
    )
    aged = row_of(knowtree.diagnose(bank(2000), alternating), "T > A")
    assert 0.001 < aged["probability"] < 0.2


@pytest.mark.parametrize("students", [1, 8])
def test_a_tiny_pilot_gives_sensible_parameters(students):
    pilot = knowtree.simulate(COURSE, students, answers=10).answers
    assert {0, 1} <= {len(pilot.filter(item=item)) for item in COURSE["item"]}
    model = knowtree.fit(COURSE, pilot).model
    chances = [believing(model, []).predict(item) for item in COURSE["item"]]
    assert 0.1 < min(chances) <= max(chances) < 0.9
    assert 0.01 < model.network.element.min() < model.network.element.max() < 0.99
    assert all(0.3 < item.slope < 3 for item in model.parameters.items.values())


def test_a_blank_in_a_training_matrix_is_not_a_wrong_answer():
    long = knowtree.simulate(COURSE, 60, answers=50).answers.with_columns(attempt=pl.lit("exam"))
    matrix = long.pivot("item", index="student", values="correct")
    expected, found = (knowtree.fit(COURSE, table).model.network for table in (long, matrix))
    assert found.mastery == pytest.approx(expected.mastery, abs=1e-6)


def test_measures_on_a_case_worked_by_hand():
    found = measure(np.array([0, 0, 1, 1.0]), np.array([0.15, 0.45, 0.45, 0.85]))
    assert found == pytest.approx((0.875, -np.log(0.85**2 * 0.55 * 0.45) / 4, 0.1))
