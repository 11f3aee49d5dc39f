"""Assembly, adaptive tests under a blueprint, and the scale across a refit; all simulated."""

import statistics
import time
from unittest.mock import patch

import numpy as np
from scipy import optimize

import knowtree
from knowtree import Blueprint, Plan, papers
from knowtree_cli.display import show_table
from tests.exam_builders import Truth, breaches, described_bank, sit

SHARES = {
    "topics": {"T0": 0.15, "T1": 0.15, "T2": 0.2, "T3": 0.25, "T4": 0.25},
    "types": {"choice": 0.5, "number": 0.35, "essay": 0.15},
}


def timed(function, spent):
    def call(*arguments, **options):
        start = time.perf_counter()
        found = function(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return found

    return call


def assembly(items, seed):
    """Seconds in all and in scipy's solvers, and how far apart the papers' expected marks are."""
    model, spent = described_bank(items, seed=seed), []
    apart = [[f"q{n}", f"q{n + 1}"] for n in range(0, 200, 2)]
    totals = {"points": 120, "minutes": 90, "p_correct": 0.6}
    blueprint = Blueprint(papers=4, length=60, include=["q0"], apart=apart, **SHARES, **totals)
    with (
        patch.object(optimize, "milp", timed(optimize.milp, spent)),
        patch.object(optimize, "linprog", timed(optimize.linprog, spent)),
    ):
        start = time.perf_counter()
        built = papers.assemble(model, blueprint)
        seconds = time.perf_counter() - start
    for paper in built.items.partition_by("paper"):
        assert not breaches(model, blueprint, paper["item"].to_list())
    marks = built.papers["marks"]
    return seconds, sum(spent), seconds / sum(spent), f"{marks.max() / marks.min() - 1:.2%}"


def adaptive(items, students=200):
    """The root mean square standard error of each kind of test, and the median step's time."""
    model = described_bank(items)
    answers = knowtree.simulate(model, students, seed=1).answers
    random = answers.group_by("student", maintain_order=True).head(60)
    scores = knowtree.results(model, random.with_columns(attempt=1)).filter(node="(course)")
    rows = [
        (f"{items:,}", "60 at random", float((scores["standard_error"] ** 2).mean() ** 0.5), "")
    ]
    blueprints = {
        "shares": SHARES,
        "shares, points and time": SHARES | {"points": 60, "minutes": 45},
    }
    for name, fields in blueprints.items():
        plan, errors, seconds = Plan(blueprint=Blueprint(length=30, **fields)), [], []
        for (student,), sat in answers.partition_by("student", as_dict=True).items():
            outcomes, start = dict(sat.select("item", "correct").rows()), time.perf_counter()
            asked, last = sit(model, plan, student, lambda item: bool(outcomes[item]))  # noqa: B023
            seconds.append((time.perf_counter() - start) / (len(asked) + 1))
            assert len(asked) == 30 and not breaches(model, plan.blueprint, asked)
            errors.append(last["standard_error"])
        error = float(np.sqrt(np.mean(np.square(errors))))
        rows.append((f"{items:,}", f"30 under {name}", error, 1000 * statistics.median(seconds)))
    return rows


def recalibration(pilot, seed):
    """How far the scores of 500 students' 40 answers move, in their standard errors."""
    truth = Truth(90, seed=seed)
    first = knowtree.fit(truth.course, truth.answers(pilot, 40, seed=seed + 1)).model
    stronger = truth.answers(2000, 40, ability=1, seed=seed + 2)
    same = truth.answers(500, 40, seed=seed + 3)
    before, linked, unlinked = (
        knowtree.results(model, same).filter(node="(course)")
        for model in (
            first,
            knowtree.fit(first, stronger).model,
            knowtree.fit(truth.course, stronger).model,
        )
    )
    move, jump = (
        (after["scaled"] - before["scaled"]) / before["standard_error"]
        for after in (linked, unlinked)
    )
    return move.mean(), (move**2).mean() ** 0.5, f"{(move.abs() < 0.25).mean():.0%}", jump.mean()


def main() -> None:
    rows = [
        (f"{items:,}", seed, *assembly(items, seed))
        for items in (1000, 20_000)
        for seed in (11, 12, 13)
    ]
    show_table(["bank", "seed", "seconds", "in the solver", "ratio", "marks apart"], rows)
    rows = [*adaptive(1000), *adaptive(20_000, students=50)]
    show_table(["bank", "test", "standard error", "ms a step"], rows, texts=2)
    rows = [
        (f"{pilot:,}", seed, *recalibration(pilot, seed))
        for pilot in (300, 2000)
        for seed in (10, 20, 30)
    ]
    show_table(["pilot", "seed", "mean move", "RMS", "under 0.25", "with no link"], rows)
