"""Microseconds for an in-order answer, as the student's history and the item bank grow."""

import numpy as np
import polars as pl

import knowtree
from benchmarks import trial
from knowtree.api.network import read_cohort
from knowtree.network import inference
from knowtree_cli.display import show_table

_DAY = 86_400 * 10**6


def cost(items: int, history: int, repeats: bool, per_sitting: int, competencies: int) -> float:
    """One competency is the worst case for an answer, and many for a new sitting."""
    paths = [f"topic > competency {item % competencies}" for item in range(items)]
    model = knowtree.load(pl.DataFrame({"item": range(items), "path": paths}))
    course, rng = model.course, np.random.default_rng(0)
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
    turn = np.tile(np.arange(history), students)
    histories.answers["time"] = turn + turn // per_sitting * _DAY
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
            cost(items, history, repeats, history, 1),
            cost(items, history, repeats, 20, 1),
            cost(items, history, repeats, 20, min(items, 100)),
        )
        for repeats, sizes in ((False, new), (True, repeated))
        for items, history in sizes
    ]
    header = ["items are", "bank", "history", "one sitting", "20 a day", "in 100 competencies"]
    show_table(header, rows)
