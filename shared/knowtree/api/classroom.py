"""A class from files: the views that a server gives of a group, with no server."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from knowtree.api import network as api
from knowtree.api.results import check_dated
from knowtree.contracts.classes import BiasFindings, Findings, Grid, Questions, Window
from knowtree.contracts.events import Enrolment, When
from knowtree.contracts.replies import NodeBelief
from knowtree.contracts.results import Period, Periods, Standings
from knowtree.contracts.tutoring import Advice, Reasons
from knowtree.engine.profiles import profile_of
from knowtree.errors import NotFoundError, listed, quoted
from knowtree.evidence.cohort import gather
from knowtree.evidence.entries import entry_of
from knowtree.evidence.rules import enrolled
from knowtree.formats.files import outgoing, rosters
from knowtree.formats.files.answer_rows import response_of
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading
from knowtree.network import inference, loading
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array
from knowtree.reporting.cohorts import CohortCounts, with_measured
from knowtree.reporting.rollups import Rollup, RollupOverTime
from knowtree.reporting.timelines import Timeline, timelines
from knowtree.teaching import grids
from knowtree.teaching.analysis import analyse
from knowtree.teaching.bias import check_apart, item_bias
from knowtree.teaching.classwork import Classwork, Person
from knowtree.teaching.explaining import Facts, explain
from knowtree.teaching.recommending import recommend


class StudentView(NamedTuple):
    person: Person
    nodes: list[NodeBelief]
    advice: Advice
    reasons: Reasons
    """For the first gap, or else for the whole course. An answer's id is its line in the table."""


class Classroom:
    """A student who is on the roster and has not answered is shown as untested.

    With an `attempt`, every view is from that attempt's answers alone.
    """

    def __init__(
        self,
        model: api.ModelLike,
        answers: TableLike,
        *,
        labels: TableLike | None = None,
        roster: TableLike | None = None,
        attempt: str | None = None,
        at: When = None,
        reading: Reading | None = None,
    ) -> None:
        self.model = api.load(model, reading=reading)
        course = self.model.course
        students, rows, judged = api.read_evidence(course, answers, labels, reading, attempt)
        self._columns = rows.clear()
        enrolments: dict[str, list[Enrolment]] = {}
        if roster is not None:
            table = read_table(source_of(roster, reading), rosters.FIELDS, reading)
            for _, event in outgoing.enrolments(table, course).events():
                enrolments.setdefault(event["student"], []).append(Enrolment(**event))
            table.raise_problems()
        everyone = pl.concat([students, pl.Series(list(enrolments), dtype=pl.String)])
        cohort = gather(everyone, rows, judged, questions=False, at=at)
        absent = {"duration": pl.Float64, "response": pl.String, "omitted": pl.Boolean}
        ordered = rows.with_columns(
            pl.lit(None, kind).alias(name)
            for name, kind in absent.items()
            if name not in rows.columns
        ).select(LINE, "node", *absent)[cohort.rows]
        self._attempts = cohort.attempts
        self._lines = ordered[LINE].to_numpy()
        self._work = Classwork(
            [Person(s, *enrolled(map(entry_of, enrolments.get(s, ())))) for s in cohort.students],
            cohort.histories,
            ordered["duration"].to_numpy(),
            [
                "" if omitted else text and response_of(text, course.nodes[node].elements)
                for node, text, omitted in ordered.select("node", "response", "omitted").iter_rows()
            ],
            cohort.histories.hints["log_ratio"] > 0,
        )

    def __len__(self) -> int:
        return len(self._work.people)

    @property
    def is_dated(self) -> bool:
        """Whether the answers have times, without which they show no progress."""
        return "answered_at" in self._columns.columns

    def groups(self) -> dict[str, int]:
        """Each one's size."""
        return dict(
            sorted(Counter(g for person in self._work.people for g in person.groups).items())
        )

    def group(self, name: str) -> Self:
        if name not in self.groups():
            raise NotFoundError(
                f"unknown group {quoted(name)}; the roster has {listed(self.groups()) or 'none'}"
            )
        return self._only(np.array([name in person.groups for person in self._work.people]))

    def part(self, places: range) -> Self:
        """The students at these places in the order of `students`."""
        return self._only(np.isin(np.arange(len(self)), places))

    def _only(self, chosen: Array) -> Self:
        people, histories, seconds, responses, labels = self._work
        answers, hints = (chosen[loading.owners(first)] for first in histories[1:4:2])
        part = copy(self)
        part._lines = self._lines[answers]
        part._work = Classwork(
            list(compress(people, chosen)),
            inference.select(histories, chosen),
            seconds[answers],
            list(compress(responses, answers.tolist())),
            labels[hints],
        )
        return part

    def view(self, node: str | None = None, **window: Any) -> Grid:
        """A node and those directly beneath it. `window` has the other fields of `Window`."""
        return next(self.views([Window(node=node, **window)]))

    def views(self, windows: Sequence[Window]) -> Iterator[Grid]:
        """Many at once cost little more than one."""
        return grids.class_grids(self.model, self._work, windows)

    def judging(self, node: str | None = None, *, limit: int = 25, columns: int = 8) -> Questions:
        return grids.questions(self.model, self._work, node, limit, columns)

    def analysis(self) -> Findings:
        return analyse(self.model, self._work)

    def bias(self, group: str, reference: str) -> BiasFindings:
        """Whether each item is harder for the group than for the reference, at equal scores."""
        works = [self.group(name)._work for name in (group, reference)]
        check_apart(*([person.student for person in work.people] for work in works))
        return item_bias(self.model, *(work.histories for work in works))

    def summary(self, node: str | None = None) -> Standings:
        """Counts of verdicts and mean scores, for a node and those directly beneath it."""
        rollup = Rollup(self.model, node)
        rollup.add(self._work.histories)
        return rollup.result()

    def progress(self, node: str | None = None, *, every: Period = "week") -> Periods:
        """The `summary` at the end of each period in which anyone answered, from answers alone."""
        check_dated(self._columns)
        rollup = RollupOverTime(self.model, node, every)
        rollup.add(self._work.histories)
        return rollup.result()

    def timelines(self) -> Iterator[Timeline]:
        """Each student's results by sitting and by attempt, in the order of `students`."""
        return timelines(self.model, self._work.histories, self._attempts)

    def as_cohort(self, name: str) -> Model:
        """The model, with these students as the reference cohort of this name."""
        counts = CohortCounts(self.model)
        counts.add(self._work.histories)
        return with_measured(self.model, name, counts.result())

    def students(self, *, limit: int = 5) -> Iterator[StudentView]:
        model, (answers, first_answer, hints, first_hint, at) = self.model, self._work.histories
        for s, person in enumerate(self._work.people):
            span, told = slice(*first_answer[s : s + 2]), hints[first_hint[s] : first_hint[s + 1]]
            state = inference.loaded(model.network, answers[span], told, 2 * limit, at)
            advice = recommend(model, state, 0, limit)
            node = model.course.branches[advice["gaps"][0]["node"]] if advice["gaps"] else 0
            lines = list(map(str, self._lines[span].tolist()))
            facts = Facts(answers[span], lines, told[:0], told, at=at)
            nodes = profile_of(model, state, 0, items=False)
            yield StudentView(person, nodes, advice, explain(model, facts, node, limit))
