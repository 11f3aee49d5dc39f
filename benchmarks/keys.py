"""Wrong keys found, and right ones doubted, in simulated four-option tests of 40 items."""

import numpy as np
import polars as pl

import knowtree
from knowtree.network import simulation
from knowtree.network.parameters import Parameters
from knowtree_cli.display import show_table

ITEMS, SWAPPED = 40, 2


def flags(students, seed, responses=True):
    """How many of the swapped keys are flagged, with the true key named where there are responses,
    and how many of the others. Each seed has its own items, some of which barely discriminate."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {"item": [f"q{n}" for n in range(ITEMS)], "path": [f"T > c{n % 5}" for n in range(ITEMS)]}
    ).with_columns(key=pl.lit("A"), options=pl.lit("A;B;C;D"))
    course = knowtree.load(table).course
    usual = simulation.invent(course).parameters
    items = {
        item: own._replace(slope=rng.uniform(0.3, 2.4), intercept=rng.normal(0.3, 1.2))
        for item, own in usual.items.items()
    }
    truth = knowtree.Model(course, Parameters(branches=usual.branches, items=items))
    answers = knowtree.simulate(truth, students, seed=seed, responses=True).answers
    swapped = {f"q{n}" for n in range(SWAPPED)}
    table = table.with_columns(
        key=pl.when(pl.col("item").is_in(swapped)).then(pl.lit("B")).otherwise("key")
    )
    answers = answers.drop("correct")
    if not responses:
        answers = answers.join(table, "item").select(
            "student", "item", correct=pl.col("response") == pl.col("key")
        )
    found = {
        own["item"]: own["wrong_key"]
        for own in knowtree.Classroom(table, answers).analysis()["items"]
    }
    hits = sum(bool(found[item]) and found[item]["response"] in ("A", None) for item in swapped)
    return hits, sum(bool(doubt) for item, doubt in found.items() if item not in swapped)


def main(seeds=range(1000, 1200)) -> None:
    rows = []
    for students in (15, 30, 60, 150, 500):
        row = [str(students)]
        for responses in (True, False):
            hits, false = np.mean([flags(students, seed, responses) for seed in seeds], axis=0)
            row += [f"{hits / SWAPPED:.0%}", f"{false / (ITEMS - SWAPPED):.2%}"]
        rows.append(row)
    show_table(["students", "found", "false", "found, no responses", "false, no responses"], rows)
