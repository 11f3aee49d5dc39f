"""Measures a reference cohort: how its students' scaled scores are spread in each topic."""

from collections.abc import Iterable

import numpy as np

from knowtree.contracts.results import MeasuredTopic, TopicNorms
from knowtree.errors import KnowtreeError
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model
from knowtree.network.scale import COHORT_STEP, check_scale, with_cohort
from knowtree.reporting import readings

FEWEST_STUDENTS = 30
"""Fewer give no fair percentile, and their quantiles would show single students' scores."""
FIRST_COHORT = "calibration"
_SHARES = (np.arange(100) + 0.5) / 100
_REACH = 1200
"""In steps to each side of the scale's mean."""


class CohortCounts:
    """Students are added a few at a time, and none is kept."""

    def __init__(self, model: Model) -> None:
        check_scale(model)
        self._model = model
        self._topics = np.flatnonzero([node.kind == "topic" for node in model.course.nodes])
        self._counts = np.zeros((len(self._topics), 2 * _REACH + 1), np.int32)

    def add(self, histories: Histories) -> None:
        for _, part in readings.in_parts(histories, len(self._topics)):
            scores, _ = readings.standardised(self._model, part, self._topics)
            student, topic = np.nonzero(~np.isnan(scores))
            steps = np.round(scores[student, topic] / COHORT_STEP).clip(-_REACH, _REACH)
            np.add.at(self._counts, (topic, steps.astype(int) + _REACH), 1)

    @property
    def is_enough(self) -> bool:
        return bool(self._counts[0].sum() >= FEWEST_STUDENTS)

    def result(self) -> list[MeasuredTopic]:
        """The topics in which enough students have answers."""
        if not self.is_enough:
            raise KnowtreeError(
                f"a reference cohort needs {FEWEST_STUDENTS} students with answers, and this has "
                f"{self._counts[0].sum()}"
            )
        course, topics = self._model.course, []
        for n, below in zip(self._topics.tolist(), self._counts.cumsum(axis=1), strict=True):
            if below[-1] >= FEWEST_STUDENTS:
                scores = (np.searchsorted(below, _SHARES * below[-1]) - _REACH) * COHORT_STEP
                scaled = course.scoring.scale_mean + course.scoring.scale_sd * scores
                topics.append(MeasuredTopic(node=course.nodes[n].id, scaled=scaled.tolist()))
        return topics


def with_measured(model: Model, name: str, topics: Iterable[MeasuredTopic]) -> Model:
    return with_cohort(model, name, [TopicNorms(**topic) for topic in topics])


def with_first_cohort(model: Model, histories: Histories) -> Model:
    """A fitted model that has no reference cohort takes these students, if they are enough."""
    if model.parameters.cohorts:
        return model
    counts = CohortCounts(model)
    counts.add(histories)
    return with_measured(model, FIRST_COHORT, counts.result()) if counts.is_enough else model
