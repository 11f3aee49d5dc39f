"""The calls on what students and groups know."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, cast

from pydantic_core import to_json

from knowtree import limits
from knowtree.client.session import Session
from knowtree.contracts.classes import Analysis, Bias, ClassView, Groups, Judging, Regrading
from knowtree.contracts.events import When
from knowtree.contracts.replies import Prediction, PredictionResult, Profile, ProfileResult
from knowtree.contracts.tutoring import Explanation, NextItem, Plan, Recommendations


class BeliefCalls(Session):
    """`after` is the position in a receipt of the student's, which the reply must include.

    A reply describes the student at their latest answer, or else `at` a time with a zone.
    """

    def profile(
        self,
        course: str,
        student: str,
        *,
        after: int = 0,
        node: str | None = None,
        items: bool = True,
        at: When = None,
    ) -> Profile:
        query = {"student": student, "after": after, "node": node, "items": items, "at": at}
        return cast(Profile, self._get("profile", course, **query))

    def predict(
        self, course: str, student: str, item: str, *, after: int = 0, at: When = None
    ) -> Prediction:
        query = {"student": student, "after": after, "item": item, "at": at}
        return cast(Prediction, self._get("prediction", course, **query))

    def profiles(
        self, course: str, students: Iterable[str], *, node: str | None = None, items: bool = True
    ) -> list[ProfileResult]:
        """A result for each student, with either a `profile` or an `error`."""
        asked = {"course": course, "node": node, "items": items}
        queries = (to_json(asked | {"student": student}) for student in students)
        return self._each("belief", "profiles", queries, limits.REQUEST_PROFILES)

    def predictions(self, course: str, pairs: Iterable[tuple[str, str]]) -> list[PredictionResult]:
        """A result for each student and item, with either a `prediction` or an `error`."""
        queries = (to_json({"course": course, "student": s, "item": item}) for s, item in pairs)
        return self._each("belief", "predictions", queries, limits.REQUEST_ITEMS)

    def next_item(
        self,
        course: str,
        student: str,
        plan: Plan | None = None,
        *,
        after: int = 0,
        at: When = None,
    ) -> NextItem:
        query = dict(plan or ()) | {"course": course, "student": student, "after": after, "at": at}
        return cast(NextItem, self._call("belief", "POST", "next-item", to_json(query)))

    def explain(
        self,
        course: str,
        student: str,
        node: str | None = None,
        *,
        limit: int = 10,
        after: int = 0,
        at: When = None,
    ) -> Explanation:
        query = {"student": student, "node": node, "limit": limit, "after": after, "at": at}
        return cast(Explanation, self._get("explanation", course, **query))

    def recommend(
        self,
        course: str,
        student: str,
        node: str | None = None,
        *,
        limit: int = 10,
        after: int = 0,
        at: When = None,
    ) -> Recommendations:
        query = {"student": student, "node": node, "limit": limit, "after": after, "at": at}
        return cast(Recommendations, self._get("recommendations", course, **query))

    def groups(self, course: str, *, start: str = "", limit: int = 200) -> Groups:
        return cast(Groups, self._get("groups", course, start=start, limit=limit))

    def class_view(self, course: str, group: str | None = None, **window: Any) -> ClassView:
        """`window` has the other fields of `ClassQuery`."""
        return cast(ClassView, self._get("class", course, group=group, **window))

    def judging(
        self,
        course: str,
        group: str | None = None,
        *,
        node: str | None = None,
        limit: int = 25,
        columns: int = 8,
    ) -> Judging:
        return cast(
            Judging,
            self._get("judging", course, group=group, node=node, limit=limit, columns=columns),
        )

    def analysis(self, course: str, group: str | None = None) -> Analysis:
        return cast(Analysis, self._get("analysis", course, group=group))

    def bias(self, course: str, group: str, reference: str) -> Bias:
        return cast(Bias, self._get("bias", course, group=group, reference=reference))

    def regraded(self, course: str, item: str, since: int, *, limit: int = 1000) -> Regrading:
        return cast(Regrading, self._get("regraded", course, item=item, since=since, limit=limit))

    def _get(self, path: str, course: str, **query: Any) -> Any:
        if isinstance(query.get("at"), datetime):
            query["at"] = query["at"].isoformat()
        return self._call("belief", "GET", path, course=course, **query)
