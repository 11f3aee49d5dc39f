"""What one student knows, kept current as evidence comes."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from typing import TYPE_CHECKING

import numpy as np

from knowtree.contracts.events import Event, When
from knowtree.contracts.papers import Marking, PaperForecast, PaperItem, PaperTerms
from knowtree.contracts.replies import NodeBelief
from knowtree.contracts.results import Report, Sittings
from knowtree.contracts.tutoring import Advice, Choice, OutsideEvidence, Plan, Reasons
from knowtree.engine import attempts
from knowtree.engine.profiles import profile_of
from knowtree.engine.student import Student
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.ledger import hint_row
from knowtree.evidence.marking import Marked, Marks, rows_of
from knowtree.evidence.rules import checked
from knowtree.exams.predicting import PaperModel
from knowtree.exams.scheme import Scheme
from knowtree.network import inference
from knowtree.network.kernels import queries
from knowtree.network.kernels.layout import ANSWER, HINT, Histories, State
from knowtree.network.model import Model
from knowtree.reporting import student as reports
from knowtree.teaching.choosing import choose
from knowtree.teaching.explaining import Facts, explain
from knowtree.teaching.recommending import add_passages, lookups, recommend

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel


class Belief:
    """A pure function of the model and the set of events added. Not safe across threads.

    A query describes the student at their latest answer, or else `at` a time with a zone. Answers
    after that time are then left out, and the time since the one before it counts.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._student = Student(Marks(model.course), model=model)

    @classmethod
    def of(cls, student: Student, model: Model) -> Belief:
        """The belief of a student whom the engine holds under this model."""
        belief = cls(model)
        belief._student = student
        return belief

    def add(self, event: Event) -> None:
        """Take an answer, label or indirect evidence, in any order and any number of times."""
        student = self._student
        owner, named = (student.course, student.id), (event.course, event.student)
        if student.id and owner != named:
            raise KnowtreeError(f"this belief is about {quoted(owner)}, not {quoted(named)}")
        student.add(checked(event, self.model.course))
        student.course, student.id = named

    @property
    def set_aside(self) -> dict[str, str]:
        """The item of each answer, by id, that a corrected key has left uncounted."""
        return {entry.id: mark.outcome.node for entry, mark in self._student.set_aside()}

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        student = self._student
        return 2000 + 600 * student.count + (student.kept.size if student.kept else 0)

    def predict(self, item: str, *, at: When = None) -> float:
        """The probability that a try at the item would be wholly right."""
        node = self.model.course.find_item(item)
        return queries.chance(self.model.network, self._current(at), node)

    def path(self, item: str, *, at: When = None) -> dict[str, float]:
        """The mastery of each competency that an item tests, and of each topic above them."""
        nodes = self.model.course.nodes
        state, path, masteries = self._current(at), {}, np.empty(self.model.depth)
        for n in nodes[self.model.course.find_item(item)].competencies:
            depth = queries.read_path(self.model.network, state, n, masteries)
            for mastery in masteries[:depth].tolist():
                path[nodes[n].id], n = mastery, nodes[n].parent
        return path

    def profile(
        self, node: str | None = None, *, items: bool = True, at: When = None
    ) -> list[NodeBelief]:
        """Every node, or `node` and those beneath it, in the order of a table of contents.

        An item is listed under each competency that it tests.
        """
        return profile_of(self.model, self._current(at), self._find(node), items=items)

    def next_item(self, plan: Plan | None = None, *, student: str = "", at: When = None) -> Choice:
        """An exposure cap needs the `student`, whom a belief with no events does not yet know."""
        plan = plan or Plan()
        student = student or self._student.id
        if plan.exposure < 1 and not student:
            raise KnowtreeError("an exposure cap needs the student's id; pass student=")
        state = self._current(at)
        test = attempts.so_far(
            self.model, self._student, student, plan, state, inference.moment(at)
        )
        return choose(self.model, state, test, plan)

    def result(
        self,
        attempt: str | None = None,
        *,
        node: str | None = None,
        cohort: str | None = None,
        at: When = None,
    ) -> Report:
        """Verdicts and scores, from all the evidence or from one attempt's answers alone.

        Percentiles are in the named reference `cohort`, or else in the model's first.
        """
        history = self._history(at)
        if attempt is not None:
            history = inference.alone(attempts.answers_in(self._student, attempt), at=history.at)
        return reports.report(self.model, history, attempt, node, cohort)

    def progress(
        self, node: str | None = None, *, cohort: str | None = None, at: When = None
    ) -> Sittings:
        """The node and those directly beneath it after each sitting, from answers alone."""
        history = self._history(at)
        return reports.progress(self.model, history, self._student.attempts, node, cohort)

    def predict_paper(
        self,
        paper: Sequence[PaperItem],
        *,
        cut: float | None = None,
        skipping: float = 0,
        at: When = None,
    ) -> PaperForecast:
        """The marks to expect. `skipping` is the chance of a blank where the student cannot."""
        terms = PaperTerms(paper=list(paper), cut=cut, skipping=skipping)
        predictor = PaperModel(self.model, terms)
        [forecast] = predictor.forecasts(self._history(at)).rows()
        return {**forecast, "out_of": predictor.scheme.out_of}

    def mark_paper(
        self, paper: Sequence[PaperItem], attempt: str | None = None, *, at: When = None
    ) -> Marking:
        """The marks that the last answer to each item earns, in one attempt or in any."""
        scheme = Scheme.of(self.model.course, paper)
        return attempts.marks_on(self._student, scheme, attempt, inference.moment(at))

    def explain(self, node: str | None = None, *, limit: int = 10, at: When = None) -> Reasons:
        """What moved a node's probability, with the `limit` answers that weigh most."""
        student = self._student
        student.settle()
        counted = student.counted()
        indirect = {
            node: [(entry, mark) for entry, mark in hints if mark.kind == "indirect"]
            for node, hints in student.hinted().items()
        }
        without_labels = bytearray().join(starmap(hint_row, indirect.items()))
        facts = Facts(
            np.frombuffer(bytearray(rows_of(counted, {})), ANSWER),
            [entry.id for entry, _ in counted],
            np.frombuffer(without_labels, HINT),
            student.hint_array(),
            _strongest_first(chain.from_iterable(indirect.values())),
            inference.moment(at),
        )
        return explain(self.model, facts, self._find(node), limit)

    def recommend(
        self,
        node: str | None = None,
        *,
        limit: int = 10,
        textbook: DifficultyModel | None = None,
        at: When = None,
    ) -> Advice:
        """Passages come from a difficulty model that was trained with a `textbook`."""
        advice = recommend(self.model, self._current(at, 2 * limit), self._find(node), limit)
        if textbook is not None:
            asked = lookups(self.model.course, advice)
            add_passages(asked, textbook.predict([question for _, question in asked]))
        return advice

    def _find(self, node: str | None) -> int:
        return 0 if node is None else self.model.course.find(node)

    def _history(self, at: When) -> Histories:
        self._student.settle()
        answers, hints = self._student.answer_array(), self._student.hint_array()
        return inference.alone(answers, hints, inference.moment(at))

    def _current(self, at: When, paths: int = 1) -> State:
        """The state for a query that may add so many `paths` of rows."""
        student, time = self._student, inference.moment(at)
        student.settle()
        if time < student.latest_time:
            answers, hints = student.answer_array(), student.hint_array()
            return inference.loaded(self.model.network, answers, hints, paths, time)
        kept = student.current_state(self.model, paths)
        kept.move_to(time)
        return kept.state


def _strongest_first(indirect: Iterable[Marked]) -> list[OutsideEvidence]:
    def order(hint: Marked) -> tuple[float, str]:
        return -abs(math.log(hint[1].outcome.number)), hint[0].id

    outcomes = [mark.outcome for _, mark in sorted(indirect, key=order)]
    return [
        {"source": outcome.detail, "node": outcome.node, "likelihood_ratio": outcome.number}
        for outcome in outcomes
    ]
