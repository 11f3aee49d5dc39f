"""Whether mastery describes the student now, on real practice logs. Part of `make accuracy`.

A log is a folder with preprocessed_data_test.csv, q_mat.npz and no training file, from
github.com/theophilee/learner-performance-prediction. A quarter of its students are held out.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import knowtree

HEADER = ("log", "prediction", "regression", "mastery", "average", "improvers", "failed")
_TEMPLATE_LOGS = ("assistments15",)
"""Each of their items is a pool of generated problems."""
_RIGHT = pl.col("correct")


class Log(NamedTuple):
    name: str
    answers: pl.DataFrame
    """student, item, correct and held_out, in the order answered."""
    skills: pl.DataFrame
    """item and skill, with a row for each of an item's skills."""

    def course(self) -> pl.DataFrame:
        return self.skills.select("item", path="skill", template=self.name in _TEMPLATE_LOGS)

    def first_tags(self) -> Log:
        """The same log, with only the first skill of each item."""
        skills = self.skills.unique("item", keep="first", maintain_order=True)
        return Log(f"{self.name}, first tag only", self.answers, skills)

    def part(self, *, held_out: bool) -> pl.DataFrame:
        return self.answers.filter(held_out=held_out).drop("held_out")


def logs(folder: Path) -> Iterator[Log]:
    for matrix in sorted(folder.glob("*/q_mat.npz")):
        if matrix.with_name("preprocessed_data_train.csv").exists():
            continue
        rows = pl.read_csv(matrix.with_name("preprocessed_data_test.csv"), separator="\t")
        answers = rows.select("correct", student="user_id", item="item_id")
        students = answers["student"].unique(maintain_order=True).to_numpy()
        held = np.random.default_rng(0).choice(students, len(students) // 4, replace=False)
        answers = answers.with_columns(held_out=pl.col("student").is_in(held.tolist()))
        yield Log(matrix.parent.name, answers, skills_of(matrix.parent, answers["item"]))


def skills_of(folder: Path, items: pl.Series) -> pl.DataFrame:
    """item and skill, from the folder's q_mat.npz, for each of these items."""
    item, skill = sparse.load_npz(folder / "q_mat.npz").tocsr().nonzero()
    skills = pl.DataFrame({"item": item.astype(int), "skill": skill})
    asked = items.unique(maintain_order=True).to_frame("item")
    return asked.join(skills, "item", maintain_order="left_right")


def _earlier(*scope: str) -> list[pl.Expr]:
    """The log of one plus the earlier right answers, and the same for all earlier answers."""
    wins, tries = _RIGHT.cum_sum() - _RIGHT, pl.int_range(pl.len())
    return [
        count.over(scope).log1p().alias(f"{name} by {scope}")
        for name, count in (("wins", wins), ("tries", tries))
    ]


def regression_auc(log: Log) -> float:
    """On one-hot items and skills, with earlier wins and tries by skill, by item and in all."""
    answers = log.answers.with_row_index("row")
    by_skill = answers.join(log.skills, "item").sort("row")

    def spread(rows: pl.DataFrame, column: str, values: np.ndarray) -> sparse.csr_array:
        places = (rows["row"].to_numpy(), rows[column].to_numpy())
        return sparse.csr_array((values, places), (len(answers), rows[column].max() + 1))

    skill_values = [
        np.ones(len(by_skill)),
        *by_skill.select(_earlier("student", "skill")).to_numpy().T,
    ]
    inputs = sparse.hstack(
        [
            spread(answers, "item", np.ones(len(answers))),
            *(spread(by_skill, "skill", values) for values in skill_values),
            answers.select(*_earlier("student"), *_earlier("student", "item")).to_numpy(),
        ],
        format="csr",
    )
    held, right = answers["held_out"].to_numpy(), answers["correct"].to_numpy()
    model = LogisticRegression(max_iter=3000).fit(inputs[~held], right[~held])
    return roc_auc_score(right[held], model.decision_function(inputs[held]))


def compare(log: Log, model: knowtree.Model) -> tuple[str, ...]:
    """A row under HEADER.

    Mastery and the moving average are judged by the student's next answer in that first skill, from
    the tenth on. An improver had under half right, and then eight in a row.
    """
    test = log.part(held_out=True)
    rows = test.with_columns(
        predicted=knowtree.predict(model, test)["probability"],
        mastery=knowtree.trace(model, test)["mastery"].arr.first(),
    ).join(log.first_tags().course(), "item", maintain_order="left")
    running = {
        "seen": pl.int_range(pl.len()) + 1,
        "wins": _RIGHT.cum_sum(),
        "last_eight": _RIGHT.rolling_sum(8),
        "average": _RIGHT.ewm_mean(alpha=0.15),
        "following": _RIGHT.shift(-1),
    }
    rows = rows.with_columns(
        column.over("student", "path").alias(name) for name, column in running.items()
    )
    seen = pl.col("seen")
    judged = rows.drop_nulls("following").filter(seen >= 10)
    improvers = judged.filter(seen >= 16, 2 * (pl.col("wins") - 8) < seen - 8, last_eight=8)
    aucs = (
        roc_auc_score(rows["correct"], rows["predicted"]),
        regression_auc(log),
        roc_auc_score(judged["following"], judged["mastery"]),
        roc_auc_score(judged["following"], judged["average"]),
    )
    failed = (improvers["mastery"] < 0.2).sum()
    return log.name, *(f"{auc:.4f}" for auc in aucs), str(len(improvers)), str(failed)
