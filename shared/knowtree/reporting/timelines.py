"""Each student's results in the whole course, by sitting and by attempt, for many at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from knowtree.contracts.results import NodeResult, Report, Sitting
from knowtree.network import loading
from knowtree.network.kernels.layout import Histories
from knowtree.network.kernels.review import Stops
from knowtree.network.model import Model
from knowtree.network.scale import cohort_named
from knowtree.reporting import moments, readings
from knowtree.reporting.student import written


class Timeline(NamedTuple):
    """Its `nodes` have the course alone. Labels and indirect evidence do not count in them."""

    sittings: list[Sitting]
    """Oldest first."""
    attempts: list[Report]
    """Newest first, each from its own answers alone."""


def timelines(model: Model, histories: Histories, attempts: Sequence[str]) -> Iterator[Timeline]:
    """One for each student. `attempts` has the name of each attempt, from number 1 on."""
    histories = moments.as_it_went(histories)
    cells = np.diff(histories.first_answer)
    for _, part in readings.in_parts(histories, 10 * cells):
        sittings, reports = _sittings(model, part), _attempts(model, part, attempts)
        for student in range(len(part.first_answer) - 1):
            yield Timeline(sittings[student], reports[student])


def _sittings(model: Model, histories: Histories) -> dict[int, list[Sitting]]:
    stops, times = moments.sittings(histories), histories.answers["time"]
    spans = zip(stops.student.tolist(), moments.starts_of(stops), stops.end, strict=True)
    found = defaultdict(list)
    for (student, start, end), nodes in zip(spans, _results(model, histories, stops), strict=True):
        started, finished = written(times[start]), written(times[end - 1])
        found[student].append(
            Sitting(
                started=started,
                finished=finished,
                answers=int(end - start),
                attempts=[],
                nodes=nodes,
            )
        )
    return found


def _attempts(model: Model, histories: Histories, names: Sequence[str]) -> dict[int, list[Report]]:
    """Each attempt's answers are put together, and read as if they were one student's."""
    is_named = histories.answers["attempt"] > 0
    answers, owners = histories.answers[is_named], loading.owners(histories.first_answer)[is_named]
    keys = owners * (len(names) + 1) + answers["attempt"]
    order = np.argsort(keys, kind="stable")
    answers, owners = answers[order], owners[order]
    first = np.append(np.unique(keys[order], return_index=True)[1], len(answers))
    apart = histories._replace(answers=answers, first_answer=first, first_hint=np.zeros_like(first))
    results, cohort = _results(model, apart, None), cohort_named(model, None)
    found = defaultdict(list)
    for n in np.argsort(-answers["time"][first[1:] - 1], kind="stable").tolist():
        start, last = first[n], first[n + 1] - 1
        found[int(owners[start])].append(
            Report(
                attempt=names[answers["attempt"][start] - 1],
                cohort=cohort,
                started=written(answers["time"][start]),
                finished=written(answers["time"][last]),
                nodes=results[n],
            )
        )
    return found


def _results(model: Model, histories: Histories, stops: Stops | None) -> list[list[NodeResult]]:
    if not len(histories.answers):
        return []
    found = readings.read(model, histories, [0], stops, cohort_named(model, None))
    return readings.as_results(model.course, [0], found)
