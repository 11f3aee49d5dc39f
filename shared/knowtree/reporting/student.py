"""One student's result and progress."""

from collections.abc import Mapping

import numpy as np

from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.contracts.results import Report, Sitting, Sittings
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model
from knowtree.network.scale import cohort_named
from knowtree.reporting import moments, readings


def report(
    model: Model, history: Histories, attempt: str | None, node: str | None, cohort: str | None
) -> Report:
    """On a node and every topic and competency beneath it. `history` is all that is to count."""
    course, cohort = model.course, cohort_named(model, cohort)
    nodes = [n for n, _ in course.contents(readings.top_of(course, node), items=False)]
    [results] = readings.as_results(
        course, nodes, readings.read(model, history, nodes, None, cohort)
    )
    times = moments.as_it_went(history).answers["time"]
    return Report(
        attempt=attempt,
        cohort=cohort,
        started=written(times[0]) if len(times) else None,
        finished=written(times[-1]) if len(times) else None,
        nodes=results,
    )


def progress(
    model: Model,
    history: Histories,
    attempts: Mapping[str, int],
    node: str | None,
    cohort: str | None,
) -> Sittings:
    """After each sitting, in one pass. `attempts` has the number of each name in the history."""
    course, cohort = model.course, cohort_named(model, cohort)
    nodes, history = readings.with_children(course, node), moments.as_it_went(history)
    stops = moments.sittings(history)
    readings.check_size(len(stops.end), len(nodes))
    results = readings.as_results(
        course, nodes, readings.read(model, history, nodes, stops, cohort)
    )
    names = {number: name for name, number in attempts.items()}
    sittings = []
    for start, end, found in zip(moments.starts_of(stops), stops.end, results, strict=True):
        answers = history.answers[start:end]
        numbers = dict.fromkeys(answers["attempt"].tolist())
        sittings.append(
            Sitting(
                started=written(answers["time"][0]),
                finished=written(answers["time"][-1]),
                answers=len(answers),
                attempts=[names[number] for number in numbers if number],
                nodes=found,
            )
        )
    return Sittings(cohort=cohort, sittings=sittings)


def written(microseconds: np.int64) -> str:
    """A time as replies have it."""
    return (EPOCH + int(microseconds) * MICROSECOND).isoformat().replace("+00:00", "Z")
