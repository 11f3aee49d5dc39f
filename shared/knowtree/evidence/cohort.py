"""The evidence of many students, from tables, in the kernels' arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtree import limits
from knowtree.contracts.events import When
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, LimitError, NotFoundError, quoted
from knowtree.evidence.rules import LABEL_LOG_RATIO
from knowtree.network.inference import keeping, moment, select
from knowtree.network.kernels.layout import ANSWER, HINT, Histories
from knowtree.numerics.arrays import Array


class Cohort(NamedTuple):
    students: pl.Series
    """Sorted by id."""
    histories: Histories
    rows: Array
    """The table row of each answer in `histories`."""
    seconds: dict[int, float]
    """The median duration of the answers to each node that has some."""
    attempts: Sequence[str] = ()
    """The name of each attempt in `histories`, from number 1 on."""

    def only(self, student: str | None) -> tuple[pl.Series, Histories]:
        """This one student and their evidence, or with None everyone."""
        if student is None:
            return self.students, self.histories
        if student not in self.students:
            raise NotFoundError(f"there is no student {quoted(student)} in the answers")
        is_chosen = self.students == student
        return self.students.filter(is_chosen), select(self.histories, is_chosen.to_numpy())


def gather(
    students: pl.Series,
    answers: pl.DataFrame,
    labels: pl.DataFrame | None = None,
    *,
    questions: bool = True,
    at: When = None,
) -> Cohort:
    """Order each student's evidence.

    `answers` has student, node, time, marks (null: not evidence), pattern, attempt and practice,
    and perhaps id. `labels` has student, node and mastered; the last row on a node counts.
    Without `questions`, the answers that are not evidence are left out. Beliefs will be read `at` a
    time only if the answers have times of their own, in `answered_at`.
    """
    if at is not None and "answered_at" not in answers.columns:
        raise KnowtreeError("the answers have no answered_at, so they cannot be read at a time")
    if labels is None:
        labels = pl.DataFrame(
            schema={"student": pl.String, "node": pl.Int32, "mastered": pl.Boolean}
        )
    students = pl.concat([students, labels["student"]]).unique().sort()
    number = pl.col("student").cast(pl.Enum(students)).to_physical().cast(pl.UInt32)

    owner = answers.select(number).to_series()
    counts = answers["marks"].is_not_null()
    _check_sizes(students, owner.filter(counts))
    first_answer = _offsets(owner if questions else owner.filter(counts), len(students))
    rows = _order(owner, answers)
    rows = rows if questions else rows[counts.to_numpy()[rows]]
    attempt = pl.col("attempt")
    named = answers.select(
        attempt.gather(rows).drop_nulls().unique(maintain_order=True)
    ).to_series()
    fields = {
        "time": pl.col("time"),
        "score": pl.col("marks").fill_null(np.nan),
        "pattern": pl.col("pattern"),
        "item": pl.col("node"),
        "attempt": (
            attempt.cast(pl.Enum(named), strict=False).to_physical().cast(pl.Int32) + 1
        ).fill_null(0),
        "practice": pl.col("practice"),
    }
    records = np.empty(len(rows), ANSWER)
    for name, column in fields.items():
        records[name] = answers.select(column).to_series().to_numpy()[rows]

    labels = (
        labels.with_columns(number).unique(["student", "node"], keep="last").sort("student", "node")
    )
    hints = np.ones(len(labels), HINT)
    hints["node"] = labels["node"]
    hints["log_ratio"] = np.where(labels["mastered"].to_numpy(), LABEL_LOG_RATIO, -LABEL_LOG_RATIO)
    first_hint = _offsets(labels["student"], len(students))
    histories = Histories(records, first_answer, hints, first_hint, moment(at))
    seconds = {}
    if not questions and "duration" in answers.columns:
        seconds = median_seconds(answers.select("node", "duration", "marks").drop_nulls())
    return Cohort(students, histories, rows, seconds, named.to_list())


def without_field_tests(course: Course, histories: Histories) -> Histories:
    """From the answers that calibration takes, those that count in verdicts."""
    if not course.uncounted:
        return histories
    counts = ~np.isin(histories.answers["item"], [course.items[i] for i in course.uncounted])
    return keeping(histories, counts)


def median_seconds(timed: pl.DataFrame) -> dict[int, float]:
    return dict(timed.group_by("node").agg(pl.col("duration").median()).rows())


def _order(owner: pl.Series, answers: pl.DataFrame) -> Array:
    """By student and time; then by id, which matters only between tries at one item."""
    keys = answers.select(owner, "time")
    if "id" in answers.columns:
        tries = keys.with_columns(answers["node"]).hash_rows()
        if tries.n_unique() < len(tries):
            tied = tries.is_duplicated().arg_true()
            rank = pl.zeros(len(tries), pl.UInt32, eager=True)
            keys = keys.with_columns(
                rank=rank.scatter(tied, answers["id"].gather(tied).rank("min").fill_null(0))
            )
    return keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series().to_numpy()


def _offsets(owner: pl.Series, students: int) -> Array:
    offsets: Array = np.r_[0, np.cumsum(np.bincount(owner.to_numpy(), minlength=students))]
    return offsets


def _check_sizes(students: pl.Series, owner: pl.Series) -> None:
    sizes = np.bincount(owner.to_numpy())
    if sizes.max(initial=0) > limits.STUDENT_ANSWERS:
        raise LimitError(
            f"student {quoted(students[int(sizes.argmax())])} has {sizes.max():,} answers; "
            f"the limit is {limits.STUDENT_ANSWERS:,}"
        )
