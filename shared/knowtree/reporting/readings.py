"""Verdicts and scores of some topics and competencies, for many students or moments at once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from knowtree import limits
from knowtree.contracts.results import NodeResult
from knowtree.course.tree import Course
from knowtree.errors import LimitError
from knowtree.network import inference
from knowtree.network.kernels.layout import Histories
from knowtree.network.kernels.review import Stops
from knowtree.network.model import VERDICTS, Model
from knowtree.network.scale import percentiles, scale_of
from knowtree.numerics.arrays import Array, with_nones

_CELLS_A_PART = 500_000


class Readings(NamedTuple):
    """Arrays over stops and nodes, named as in `NodeResult`. What is not given is NaN."""

    probability: Array
    verdict: Array
    """Indices into VERDICTS."""
    answers: Array
    score: Array
    low: Array
    high: Array
    marks: Array
    scaled: Array
    standard_error: Array
    percentile: Array


def read(
    model: Model,
    histories: Histories,
    nodes: Sequence[int],
    stops: Stops | None = None,
    cohort: str | None = None,
) -> Readings:
    """At each stop, or else once for each student. Scaled scores are from answers alone."""
    course, numbers = model.course, np.array(nodes, np.intp)
    found = inference.view(model.network, histories, nodes, model.scores.table, stops=stops)
    topics = np.flatnonzero([course.nodes[n].kind == "topic" for n in nodes])
    standard, error, percentile = np.full((3, *found.mastery.shape), np.nan)
    standard[:, topics], error[:, topics] = standardised(model, histories, numbers[topics], stops)
    norms = model.parameters.cohorts[cohort] if cohort else {}
    for column in topics.tolist():
        quantiles = norms.get(course.nodes[nodes[column]].id)
        if quantiles:
            percentile[:, column] = percentiles(quantiles, standard[:, column])
    return Readings(
        found.mastery,
        model.verdicts(found.mastery, found.support),
        found.answers,
        *model.scores.of_nodes(found.mean, found.variance, numbers),
        found.marks,
        course.scoring.scale_mean + course.scoring.scale_sd * standard,
        course.scoring.scale_sd * error,
        percentile,
    )


def standardised(
    model: Model, histories: Histories, topics: Array, stops: Stops | None = None
) -> tuple[Array, Array]:
    """[stops, topics]: scaled scores and their errors, in the scale's standard deviations.

    They are NaN where the student has no answer in the topic.
    """
    scale, answers = scale_of(model), inference.unhinted(histories)
    found = inference.view(scale.network, answers, topics.tolist(), scale.totals.table, stops=stops)
    score, error = scale.standardised(found.mean, found.variance, topics)
    is_untested = found.answers == 0
    score[is_untested] = error[is_untested] = np.nan
    return score, error


def as_results(course: Course, nodes: Sequence[int], readings: Readings) -> list[list[NodeResult]]:
    """The nodes of each stop."""
    names = [
        {
            "node": course.nodes[n].id,
            "name": course.nodes[n].name,
            "kind": course.nodes[n].kind,
            "parent": course.nodes[course.nodes[n].parent].id if n else None,
        }
        for n in nodes
    ]
    stops: list[Any] = []
    for columns in zip(*map(with_nones, readings), strict=True):
        results = []
        for name, *values in zip(names, *columns, strict=True):
            fields = name | dict(zip(Readings._fields, values, strict=True))
            fields["verdict"] = VERDICTS[fields["verdict"]]
            fields["percentile"] = fields["percentile"] and int(fields["percentile"])
            results.append(fields)
        stops.append(results)
    return stops


def top_of(course: Course, node: str | None) -> int:
    """A topic or competency by name, or else the whole course."""
    return 0 if node is None else course.find_branch(node)


def with_children(course: Course, node: str | None) -> list[int]:
    """A topic and those directly beneath it, or a competency alone."""
    top = top_of(course, node)
    return [top, *(n for n in course.children[top] if n < len(course.branches))]


def check_size(moments: int, nodes: int) -> None:
    if moments * nodes > limits.PROGRESS_CELLS:
        raise LimitError(
            f"progress has at most {limits.PROGRESS_CELLS:,} results, and {moments:,} times by "
            f"{nodes:,} nodes is more; ask about a smaller topic"
        )


def in_parts(histories: Histories, cells: Array | int) -> Iterator[tuple[int, Histories]]:
    """Yield (first student, histories) in parts whose results are small enough to hold.

    `cells` is how many results each student has.
    """
    students = len(histories.first_answer) - 1
    part = np.cumsum(np.broadcast_to(cells, students)) // _CELLS_A_PART
    cuts = [0, *(np.flatnonzero(np.diff(part)) + 1).tolist(), students]
    for start, end in pairwise(cuts):
        yield start, inference.between(histories, start, end)
