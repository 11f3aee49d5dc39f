"""Microseconds for an in-order answer, as the student's history and the item bank grow."""

import numpy as np
import polars as pl

import knowtree
from benchmarks import trial
from knowtree.api import read_cohort
from knowtree.network import inference
from knowtree.network.parameters import Parameters
from knowtree_cli.display import show_table


def cost(items: int, history: int, fade: tuple[float, float], repeats: bool) -> float:
    """All in one competency, which is the worst case."""
    course = knowtree.load(
        pl.DataFrame({"item": range(items), "path": "topic > competency"})
    ).course
    model, rng = knowtree.Model(course, Parameters(fade=fade)), np.random.default_rng(0)
    students = 100_000 // history
    asked = [rng.choice(items, history, replace=repeats) for _ in range(students)]
    answers = pl.DataFrame(
        {
            "student": np.repeat(np.arange(students), history),
            "item": np.concatenate(asked),
            "correct": rng.random(students * history) < 0.6,
        }
    )
    histories = read_cohort(course, answers).histories
    return (
        trial.seconds(lambda: inference.trace(model.network, histories, model.depth, 1))
        / len(answers)
        * 1e6
    )


def main() -> None:
    new = [(1000, 100), (1000, 1000), (400_000, 100), (400_000, 1000), (400_000, 100_000)]
    repeated = [(10, 1000), (10, 100_000), (100, 100_000), (1000, 100_000)]
    rows = [
        (
            "repeated" if repeats else "new",
            f"{items:,}",
            f"{history:,}",
            *(cost(items, history, fade, repeats) for fade in ((0.0, 0.0), (0.2, 0.1))),
        )
        for repeats, sizes in ((False, new), (True, repeated))
        for items, history in sizes
    ]
    show_table(["items are", "bank", "history", "no fading", "fading"], rows)
