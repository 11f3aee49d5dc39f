"""The calls on scores, progress and papers."""

from collections.abc import Sequence
from typing import Any, cast

from pydantic_core import to_json

from knowtree.client.belief import BeliefCalls
from knowtree.contracts.events import When
from knowtree.contracts.papers import (
    Assembly,
    Blueprint,
    ClassPaperPrediction,
    PaperItem,
    PaperMarks,
    PaperPrediction,
)
from knowtree.contracts.replies import Publication
from knowtree.contracts.results import (
    GroupProgress,
    GroupSummary,
    MeasuredCohort,
    Period,
    Progress,
    Result,
)


class ExamCalls(BeliefCalls):
    """A `group` of None is all of the course's students."""

    def result(
        self,
        course: str,
        student: str,
        attempt: str | None = None,
        *,
        node: str | None = None,
        cohort: str | None = None,
        after: int = 0,
        at: When = None,
    ) -> Result:
        query = {"student": student, "attempt": attempt, "node": node, "cohort": cohort}
        return cast(Result, self._get("result", course, after=after, at=at, **query))

    def progress(
        self,
        course: str,
        student: str,
        node: str | None = None,
        *,
        cohort: str | None = None,
        after: int = 0,
        at: When = None,
    ) -> Progress:
        query = {"student": student, "node": node, "cohort": cohort}
        return cast(Progress, self._get("progress", course, after=after, at=at, **query))

    def summary(
        self,
        course: str,
        group: str | None = None,
        *,
        node: str | None = None,
        attempt: str | None = None,
        at: When = None,
    ) -> GroupSummary:
        query = {"group": group, "node": node, "attempt": attempt, "at": at}
        return cast(GroupSummary, self._get("summary", course, **query))

    def group_progress(
        self,
        course: str,
        group: str | None = None,
        *,
        node: str | None = None,
        every: Period = "week",
        at: When = None,
    ) -> GroupProgress:
        query = {"group": group, "node": node, "every": every, "at": at}
        return cast(GroupProgress, self._get("group-progress", course, **query))

    def add_cohort(self, course: str, name: str, group: str | None = None) -> Publication:
        """Keep the group's present scores as the reference cohort of this name."""
        measured: MeasuredCohort = self._get("cohort", course, group=group)
        change = {"course": course, "name": name, "topics": measured["topics"]}
        body = to_json(change | {"replaces": measured["parameter_version"]})
        return cast(Publication, self._call("ingest", "PUT", "cohort", body))

    def predict_paper(
        self,
        course: str,
        student: str,
        paper: Sequence[PaperItem],
        *,
        cut: float | None = None,
        skipping: float = 0,
        after: int = 0,
        at: When = None,
    ) -> PaperPrediction:
        query = {"student": student, "cut": cut, "skipping": skipping, "after": after, "at": at}
        return cast(PaperPrediction, self._on_paper("paper-prediction", course, paper, query))

    def predict_class(
        self,
        course: str,
        group: str | None,
        paper: Sequence[PaperItem],
        *,
        cut: float | None = None,
        skipping: float = 0,
        at: When = None,
    ) -> ClassPaperPrediction:
        query = {"group": group, "cut": cut, "skipping": skipping, "at": at}
        return cast(ClassPaperPrediction, self._on_paper("class-prediction", course, paper, query))

    def mark_paper(
        self,
        course: str,
        student: str,
        paper: Sequence[PaperItem],
        attempt: str | None = None,
        *,
        after: int = 0,
    ) -> PaperMarks:
        query = {"student": student, "attempt": attempt, "after": after}
        return cast(PaperMarks, self._on_paper("paper-marks", course, paper, query))

    def assemble(self, course: str, blueprint: Blueprint) -> Assembly:
        body = to_json({"course": course, "blueprint": blueprint})
        return cast(Assembly, self._call("scoring", "POST", "papers", body))

    def _on_paper(
        self, path: str, course: str, paper: Sequence[PaperItem], query: dict[str, Any]
    ) -> Any:
        return self._call(
            "belief", "POST", path, to_json(query | {"course": course, "paper": paper})
        )
