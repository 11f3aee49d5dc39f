"""The two networks, on simulated students."""

from itertools import product
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.inference import BeliefPropagation, VariableElimination
from scipy.stats import multivariate_normal, norm

from knowtree import KnowtreeError, forecast
from knowtree.formats.files.bif import STATES, to_pgmpy
from knowtree.formats.files.stored_grades import dump_grades, parse_grades
from knowtree.grades.gaussian import scores_of, scratch
from knowtree.grades.kernels.conditioning import add_slopes
from knowtree.grades.model import GradeModel
from knowtree.grades.network import Family, TwoClass
from knowtree.grades.scales import Scale
from knowtree.grades.structure import ordered
from tests.grade_builders import ORDER, SEVEN, marks, seven_courses, table


@pytest.fixture(scope="module")
def fitted():
    return forecast.fit(marks(400, 6, blank=0.3), threshold="median")


def edges(model):
    families = zip(model.courses, model.two_class.families, strict=True)
    return {(model.scales[p].course, name) for name, own in families for p in own.parents}


def test_the_sources_tables_give_what_its_junction_tree_does():
    model = forecast.import_bif(SEVEN, 1)
    found = forecast.predict(model, pl.DataFrame({"student": "s", "Pr": 1}), courses=["R"])
    tree = BeliefPropagation(to_pgmpy(model)).query(["R"], {"Pr": "reached"}, show_progress=False)
    assert found["probability"].item() == pytest.approx(tree.values[1], abs=1e-12)
    assert round(found["probability"].item(), 4) == 0.7441


def test_the_skeleton_is_recovered_and_the_right_model_is_chosen(fitted):
    found = forecast.fit(seven_courses(20_000), order=ORDER)
    assert edges(found.model) == {("A", "H"), *product("AH", ORDER[2:])}
    assert (found.model.method, fitted.model.method) == ("two-class", "gaussian")
    scores = {name: own.brier for name, own in fitted.comparison.items()}
    assert scores["gaussian"] < scores["logistic regression"] < scores["base rate"]
    row = found.model.two_class.families[found.model.courses["G"]].reached
    assert row == pytest.approx([0.11, 0.21, 0.39, 0.85], abs=0.02)


def test_a_table_counts_every_student_who_has_its_own_grades():
    rows = marks(600, 5, blank=0.4)
    model = forecast.fit(rows, threshold=75).model
    reached = rows.drop("student").to_numpy() - 74.5
    course, family = next((n, f) for n, f in enumerate(model.two_class.families) if f.parents)
    own = reached[(reached[:, list(family.parents)] > 0).all(axis=1), course]
    rate = ((reached[:, course] > 0).sum() + 0.5) / (np.isfinite(reached[:, course]).sum() + 1)
    assert family.reached[-1] == pytest.approx(
        ((own > 0).sum() + 2 * rate) / (np.isfinite(own).sum() + 2)
    )


@pytest.mark.parametrize("method", ["two-class", "gaussian", "given"])
def test_every_combination_of_grades_gives_a_probability(method):
    model = forecast.import_bif(SEVEN, 80)
    if method != "given":
        model = forecast.fit(seven_courses(78), order=ORDER, method=method).model
    every = table(np.array(list(product([60, 90, np.nan], repeat=7))), ORDER)
    chances = forecast.predict(model, every)["probability"].to_numpy()
    assert len(chances) == 7 * 3**6 and ((chances > 0) & (chances < 1)).all()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 9))
def test_the_junction_tree_equals_pgmpy_on_any_network(seed, size):
    rng = np.random.default_rng(seed)
    order, families = rng.permutation(size).tolist(), {}
    for place, course in enumerate(order):
        parents = rng.permutation(order[:place])[: rng.integers(4)].tolist()
        families[course] = Family(
            parents=parents, reached=rng.uniform(0.01, 0.99, 2 ** len(parents))
        )
    network = TwoClass(families=[families[n] for n in range(size)], order=order)
    scales = [Scale(course=f"c{n}", threshold=1) for n in range(size)]
    model = GradeModel(scales=scales, method="two-class", two_class=network)
    values = rng.choice([0, 1, np.nan, np.nan], (4, size))
    asked, oracle = rng.permutation(size)[:5], VariableElimination(to_pgmpy(model))
    for own, chances in zip(values, model.forecast(values, asked), strict=True):
        known = {f"c{n}": STATES[int(v)] for n, v in enumerate(own) if v == v}
        for n, chance in zip(asked, chances, strict=True):
            if f"c{n}" in known:
                assert np.isnan(chance)
            else:
                exact = oracle.query([f"c{n}"], known, show_progress=False).values[1]
                assert chance == pytest.approx(exact, abs=1e-9)


def test_the_gaussian_kernels_equal_the_formulas(fitted):
    gaussian = fitted.model.gaussian
    values = marks(20, 6, blank=0.4, seed=1).drop("student").to_numpy()
    scores, mean = scores_of(gaussian.margins, values), np.array(gaussian.mean)
    covariance = np.array(gaussian.covariance)
    for own, chances in zip(scores, gaussian.forecast(values, np.arange(6)), strict=True):
        o = ~np.isnan(own)
        for t in np.flatnonzero(~o):
            slopes = np.linalg.solve(covariance[o][:, o], covariance[o, t])
            margin, centre = gaussian.margins[t], mean[t] + slopes @ (own - mean)[o]
            variance = (covariance[t, t] - slopes @ covariance[o, t]) * margin.doubt - margin.noise
            assert chances[t] == pytest.approx(norm.sf(margin.cut, centre, np.sqrt(variance)))

    def log_likelihood(shift, stretch):
        pairs = ((own, ~np.isnan(own)) for own in scores if not np.isnan(own).all())
        moved, wider = mean + shift, covariance + stretch
        return sum(multivariate_normal.logpdf(s[o], moved[o], wider[o][:, o]) for s, o in pairs)

    by_mean, by_covariance, step = np.zeros(6), np.zeros((6, 6)), 1e-6 * np.eye(6)
    add_slopes(scores, mean, covariance, *scratch(6), by_mean, by_covariance)
    pair = np.outer(step[4], np.eye(6)[1]) + np.outer(step[1], np.eye(6)[4])
    here = log_likelihood(0, 0)
    assert by_mean[2] == pytest.approx((log_likelihood(step[2], 0) - here) * 1e6, abs=1e-3)
    assert by_covariance[4, 1] == pytest.approx((log_likelihood(0, pair) - here) * 1e6, abs=1e-3)


def test_a_course_that_only_the_strong_take_is_forecast_fairly_for_the_weak():
    whole = marks(3000, 4)
    strong = pl.col("c00") + pl.col("c01") > (whole["c00"] + whole["c01"]).median()
    seen = whole.with_columns(pl.when(strong).then("c03").alias("c03"))
    found = forecast.predict(forecast.fit(seen, threshold=80, method="gaussian").model, seen)
    truth, takers = ((whole.filter(who)["c03"] >= 80).mean() for who in (~strong, strong))
    assert takers - truth > 0.15 and found["probability"].mean() == pytest.approx(truth, abs=0.05)


def test_letters_and_passes_give_calibrated_forecasts():
    def lettered(rows):
        letters = {mark: "DCBA"[max(mark - 40, 0) // 16] for mark in range(101)}
        passed = (pl.col("c02") > 60).replace_strict({True: "pass", False: "fail"})
        return rows.with_columns(pl.col("c00", "c01").cast(int).replace_strict(letters), passed)

    model = forecast.fit(lettered(marks(2000, 4)), threshold="B", method="gaussian").model
    new = lettered(marks(4000, 4, seed=1))
    for course, reached in (("c00", new["c00"] <= "B"), ("c02", new["c02"] == "pass")):
        chance = forecast.predict(model, new.drop(course))["probability"].to_numpy()
        for part in np.array_split(np.argsort(chance), 4):
            assert chance[part].mean() == pytest.approx(reached.to_numpy()[part].mean(), abs=0.06)


def test_strong_correlations_order_the_courses_within_the_curriculum():
    rng = np.random.default_rng(0)
    base = rng.normal(size=(2000, 1))
    values = np.hstack([base + rng.normal(0, 0.6, (2000, 3)), base])
    reached = (values > 0) * 1.0
    assert ordered(values, reached, [])[0] == 3
    order = ordered(values, reached, [2, 3])
    assert order[:2] == [2, 3]


def test_drivers_are_what_the_forecast_would_lose_without_each_grade(fitted):
    values, asked = np.array([[30, 95, np.nan, 70, np.nan, np.nan]]), np.array([2])
    [[drivers]] = fitted.model.drivers(values, asked)
    own = next(driver for driver in drivers if driver["course"] == "c00")
    without = np.where(np.arange(6) == 0, np.nan, values)
    change = fitted.model.forecast(values, asked) - fitted.model.forecast(without, asked)
    assert (own["grade"], own["effect"]) == ("30", pytest.approx(change.item())) and change < 0


def test_odd_names_survive_bif_and_stay_text_in_the_picture(tmp_path):
    names = ["C++ (intro)", "c intro", "数学", "<b>&", "007", "probability"]
    rows = table(marks(300, 6).drop("student").to_numpy(), names)
    model = forecast.fit(rows, method="two-class").model
    forecast.export_bif(model, tmp_path / "n.bif")
    asked = rows.with_columns(pl.lit(None).alias(name) for name in names[::2])
    back, own = (
        forecast.predict(m, asked) for m in (forecast.import_bif(tmp_path / "n.bif"), model)
    )
    assert back["course"].equals(own["course"])
    assert back["probability"].to_numpy() == pytest.approx(own["probability"].to_numpy())
    forecast.draw(model, tmp_path / "n.svg")
    picture = ElementTree.parse(tmp_path / "n.svg").getroot()
    assert {each.text for each in picture.findall("{*}text")} >= set(names)
    assert len(picture.findall("{*}path")) == len(edges(model)) > 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version":1', b'"version":2', "upgrade"),
        (b'"mean":[', b'"mean":[0,', "does not match"),
        (b'"covariance":[[', b'"covariance":[[-', "positive definite"),
        (b'"parents":[]', b'"parents":[9]', "parents"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(fitted, old, new, message):
    stored = dump_grades(fitted.model)
    assert dump_grades(parse_grades(stored, "m")) == stored
    with pytest.raises(KnowtreeError, match=message):
        parse_grades(stored.replace(old, new, 1), "m")


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.5, 0.8]), st.sampled_from([2, 5, 90]))
def test_tiny_sparse_or_tied_tables_give_probabilities_from_both_models(seed, blank, kinds):
    rng = np.random.default_rng(seed)
    values = 100.0 - rng.integers(kinds, size=(rng.integers(5, 16), 4))
    values[:, 3] = values[:, 2]
    values[rng.random(values.shape) < blank] = np.nan
    values[:, 0], values[0, 1] = rng.integers(kinds, size=len(values)), 90
    model = forecast.fit(rows := table(values, list("abcd")), threshold="median").model
    for method in ("gaussian", "two-class"):
        own = parse_grades(dump_grades(model.model_copy(update={"method": method})), "m")
        found = forecast.predict(own, rows, explain=True)
        assert found["probability"].is_between(0, 1).all()
        assert forecast.predict(own, rows, courses=["a"], explain=True).is_empty()
        none, blanks = np.empty((0, len(own.scales))), np.full((1, len(own.scales)), np.nan)
        assert (own.drivers(none, np.arange(1)), own.drivers(blanks, np.arange(0))) == ([], [[]])
