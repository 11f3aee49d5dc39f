"""The standing of a group of any size. Students are added a few at a time, and none is kept."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from knowtree.contracts.results import GroupPeriod, GroupStanding, Period, Periods, Standings
from knowtree.course.tree import Course
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import MASTERED, NOT_MASTERED, UNCERTAIN, Model
from knowtree.numerics.arrays import Array
from knowtree.reporting import moments, readings
from knowtree.reporting.readings import Readings

_TERMS = 7
"""How many sums `_terms` gives for each node."""


class Rollup:
    """A node and those directly beneath it, with each student at their latest answer."""

    def __init__(self, model: Model, node: str | None) -> None:
        self._model, self._nodes = model, readings.with_children(model.course, node)
        self._students, self._sums = 0, np.zeros((len(self._nodes), _TERMS))

    def add(self, histories: Histories) -> None:
        self._students += len(histories.first_answer) - 1
        for _, part in readings.in_parts(histories, len(self._nodes)):
            found = readings.read(self._model, part, self._nodes)
            self._sums += _terms(self._model.course, found).sum(axis=0)

    def result(self) -> Standings:
        nodes = _standings(self._model.course, self._nodes, self._students, self._sums)
        return Standings(students=self._students, nodes=nodes)


class RollupOverTime:
    """As `Rollup`, at the end of each period in which anyone answered. It is from answers alone."""

    def __init__(self, model: Model, node: str | None, every: Period) -> None:
        self._model, self._nodes = model, readings.with_children(model.course, node)
        self._every, self._students = every, 0
        self._changes: dict[str, Array] = {}
        """By a period's first day, what its answers did to the sums."""
        self._active: Counter[str] = Counter()

    def add(self, histories: Histories) -> None:
        histories = moments.as_it_went(histories)
        students = len(histories.first_answer) - 1
        self._students += students
        stops_each = np.bincount(moments.periods(histories, self._every)[0].student, None, students)
        for _, part in readings.in_parts(histories, stops_each * len(self._nodes)):
            self._add_part(part)

    def result(self) -> Periods:
        sums, periods = np.zeros((len(self._nodes), _TERMS)), []
        for day in sorted(self._changes):
            sums += self._changes[day]
            nodes = _standings(self._model.course, self._nodes, self._students, sums)
            periods.append(GroupPeriod(start=day, active=self._active[day], nodes=nodes))
        return Periods(students=self._students, periods=periods)

    def _add_part(self, histories: Histories) -> None:
        stops, days = moments.periods(histories, self._every)
        readings.check_size(len({*self._changes, *map(str, np.unique(days))}), len(self._nodes))
        found = readings.read(self._model, histories, self._nodes, stops)
        changes = _terms(self._model.course, found)
        again = np.flatnonzero(np.diff(stops.student) == 0) + 1
        changes[again] -= changes[again - 1]
        order = np.argsort(days, kind="stable")
        distinct, first, counts = np.unique(days[order], return_index=True, return_counts=True)
        for day, start, count in zip(map(str, distinct), first, counts.tolist(), strict=True):
            change = changes[order[start : start + count]].sum(axis=0)
            self._changes[day] = self._changes.get(day, 0) + change
            self._active[day] += count


def _terms(course: Course, found: Readings) -> Array:
    """[stops, nodes, _TERMS], in the order in which `_standings` reads them."""
    has_answers = found.answers > 0
    gap = np.nan_to_num(found.scaled - course.scoring.scale_mean)
    verdicts = [found.verdict == verdict for verdict in (MASTERED, UNCERTAIN, NOT_MASTERED)]
    score = np.where(has_answers, found.score, 0)
    return np.stack([*verdicts, has_answers, score, gap, gap**2], axis=-1)


def _standings(
    course: Course, nodes: Sequence[int], students: int, sums: Array
) -> list[GroupStanding]:
    standings = []
    for n, terms in zip(nodes, sums.tolist(), strict=True):
        mastered, uncertain, not_mastered, tested = map(round, terms[:4])
        score, gap, square = (total / max(tested, 1) for total in terms[4:])
        id_, name, kind, parent = course.nodes[n][:4]
        is_scaled = tested > 0 and kind == "topic"
        standings.append(
            GroupStanding(
                node=id_,
                name=name,
                kind=kind,
                above=course.nodes[parent].name if n else "",
                mastered=mastered,
                uncertain=uncertain,
                not_mastered=not_mastered,
                untested=students - mastered - uncertain - not_mastered,
                score=score if tested else None,
                scaled=course.scoring.scale_mean + gap if is_scaled else None,
                spread=max(square - gap**2, 0) ** 0.5 if is_scaled else None,
            )
        )
    return standings
