"""A cohort's beliefs and predictions, as tables."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from knowtree.evidence.cohort import Cohort
from knowtree.network import inference
from knowtree.network.kernels.layout import MEAN, VARIANCE
from knowtree.network.model import VERDICTS, Model
from knowtree.numerics.arrays import Array


def diagnoses(
    model: Model, cohort: Cohort, *, items: bool, student: str | None
) -> Iterator[pl.DataFrame]:
    """Yield the rows of a few students at a time."""
    course, (ids, histories) = model.course, cohort.only(student)
    order = np.array([n for n in course.walk() if items or n < len(course.branches)])
    nodes = pl.DataFrame(
        {"node": [course.nodes[n].id for n in order], "kind": [course.nodes[n].kind for n in order]}
    )
    branches = len(course.branches)
    for first, beliefs, moments in inference.profiles(model.network, histories, model.scores.table):
        students = len(beliefs.mastery)
        scores = model.scores.of_nodes(moments[:, MEAN], moments[:, VARIANCE], np.arange(branches))
        places = (np.arange(students)[:, None] * branches + order).ravel()
        of_branches = pl.Series(places).set(pl.Series(np.tile(order >= branches, students)), None)
        verdicts = model.verdicts(beliefs.mastery, beliefs.support)
        yield pl.DataFrame(
            {
                "student": ids.gather(np.repeat(np.arange(students) + first, len(order))),
                **nodes[np.tile(np.arange(len(order)), students)].to_dict(),
                "probability": beliefs.mastery.take(order, axis=1).ravel(),
                "verdict": pl.Series(VERDICTS).gather(verdicts.take(order, axis=1).ravel()),
                "answers": beliefs.answers.take(order, axis=1).ravel(),
                **{
                    name: pl.Series(values.ravel(), nan_to_null=True).gather(of_branches)
                    for name, values in scores._asdict().items()
                },
            }
        )


def predictions(model: Model, cohort: Cohort) -> Array:
    """P(right) for each row of the answers table, in its order."""
    return _in_row_order(cohort, inference.predict(model.network, cohort.histories))


def paths(model: Model, cohort: Cohort) -> Array:
    """The mastery along each row's path once that answer is in, in the table's order."""
    return _in_row_order(cohort, inference.trace(model.network, cohort.histories, model.depth))


def _in_row_order(cohort: Cohort, values: Array) -> Array:
    ordered = np.empty_like(values)
    ordered[cohort.rows] = values
    return ordered
