"""The handler for queries on one student, alone or in batches."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from knowtree import limits
from knowtree.contracts.items import Difficulties, Question
from knowtree.contracts.papers import MarkingQuery, PaperMarks, PaperPrediction, PaperQuery
from knowtree.contracts.queries import PredictionQuery, ProfileQuery, StudentQuery
from knowtree.contracts.replies import Basis, Prediction, Profile
from knowtree.contracts.results import Progress, ProgressQuery, Result, ResultQuery
from knowtree.contracts.tutoring import (
    AdviceQuery,
    Explanation,
    NextItem,
    NextItemQuery,
    Recommendations,
)
from knowtree.course.tree import Course
from knowtree.engine.belief import Belief
from knowtree.errors import ForbiddenError, KnowtreeError, NotFoundError, UnavailableError
from knowtree.runtime.access import caller
from knowtree.runtime.documents import failure_of, validated
from knowtree.teaching.recommending import add_passages, lookups
from knowtree_belief.asking import Asker

LookUp = Callable[[Sequence[Question]], Awaitable[Difficulties]]
"""Asks the difficulty model, which holds the textbook."""


class Students:
    """A method for many queries gives a result for each, and one that fails fails alone."""

    def __init__(self, asker: Asker, look_up: LookUp | None = None) -> None:
        self._asker, self._look_up = asker, look_up

    async def profile(self, query: ProfileQuery) -> Profile:
        return await self._one(query, _profile)

    async def profiles(self, documents: Sequence[object]) -> list[dict[str, Any]]:
        limits.check_items(len(documents), limits.REQUEST_PROFILES)
        return await self._each(documents, ProfileQuery, _profile, "profile")

    async def predict(self, query: PredictionQuery) -> Prediction:
        return await self._one(query, _prediction)

    async def predictions(self, documents: Sequence[object]) -> list[dict[str, Any]]:
        return await self._each(documents, PredictionQuery, _prediction, "prediction")

    async def next_item(self, query: NextItemQuery) -> NextItem:
        return await self._one(query, _next_item)

    async def next_items(self, documents: Sequence[object]) -> list[dict[str, Any]]:
        return await self._each(documents, NextItemQuery, _next_item, "next")

    async def explain(self, query: AdviceQuery) -> Explanation:
        return await self._one(query, _explanation)

    async def recommend(self, query: AdviceQuery) -> Recommendations:
        """Without the textbook, the rest still stands."""
        reply, course = await self._one(query, _recommendations)
        asked = lookups(course, reply) if self._look_up else []
        if self._look_up and asked:
            with suppress(NotFoundError, UnavailableError):
                found = await self._look_up([question for _, question in asked])
                add_passages(asked, found["results"])
        return reply

    async def result(self, query: ResultQuery) -> Result:
        return await self._one(query, _result)

    async def progress(self, query: ProgressQuery) -> Progress:
        return await self._one(query, _progress)

    async def predict_paper(self, query: PaperQuery) -> PaperPrediction:
        return await self._one(query, _paper_prediction)

    async def mark_paper(self, query: MarkingQuery) -> PaperMarks:
        return await self._one(query, _paper_marks)

    async def _one[Query: StudentQuery, Reply](
        self, query: Query, read: Callable[[Query, Basis, Belief], Reply]
    ) -> Reply:
        [outcome] = await self._asker.ask([query], read)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _each[Query: StudentQuery](
        self,
        documents: Sequence[object],
        kind: type[Query],
        read: Callable[[Query, Basis, Belief], object],
        field: str,
    ) -> list[dict[str, Any]]:
        """Each reply is under the name `field`. Raises if the caller may ask none of them."""
        caller().require("read")
        limits.check_items(len(documents))
        outcomes: list[object] = []
        queries: dict[int, Query] = {}
        for place, document in enumerate(documents):
            outcomes.append(None)
            try:
                queries[place] = validated(kind, document)
            except KnowtreeError as error:
                outcomes[place] = error
        replies = await self._asker.ask(list(queries.values()), read)
        for place, reply in zip(queries, replies, strict=True):
            outcomes[place] = reply
        refusals = [outcome for outcome in outcomes if isinstance(outcome, ForbiddenError)]
        if refusals and len(refusals) == len(outcomes):
            raise refusals[0]
        return [
            dict(failure_of(outcome)) if isinstance(outcome, Exception) else {field: outcome}
            for outcome in outcomes
        ]


def _profile(query: ProfileQuery, basis: Basis, belief: Belief) -> Profile:
    nodes = belief.profile(query.node, items=query.items, at=query.at)
    return {**basis, "nodes": nodes, "set_aside": belief.set_aside}


def _prediction(query: PredictionQuery, basis: Basis, belief: Belief) -> Prediction:
    return {**basis, "item": query.item, "probability": belief.predict(query.item, at=query.at)}


def _next_item(query: NextItemQuery, basis: Basis, belief: Belief) -> NextItem:
    return {**basis, **belief.next_item(query, student=query.student, at=query.at)}


def _explanation(query: AdviceQuery, basis: Basis, belief: Belief) -> Explanation:
    return {**basis, **belief.explain(query.node, limit=query.limit, at=query.at)}


def _recommendations(
    query: AdviceQuery, basis: Basis, belief: Belief
) -> tuple[Recommendations, Course]:
    advice = belief.recommend(query.node, limit=query.limit, at=query.at)
    return {**basis, **advice}, belief.model.course


def _result(query: ResultQuery, basis: Basis, belief: Belief) -> Result:
    report = belief.result(query.attempt, node=query.node, cohort=query.cohort, at=query.at)
    return {**basis, **report}


def _progress(query: ProgressQuery, basis: Basis, belief: Belief) -> Progress:
    return {**basis, **belief.progress(query.node, cohort=query.cohort, at=query.at)}


def _paper_prediction(query: PaperQuery, basis: Basis, belief: Belief) -> PaperPrediction:
    forecast = belief.predict_paper(
        query.paper, cut=query.cut, skipping=query.skipping, at=query.at
    )
    return {**basis, **forecast}


def _paper_marks(query: MarkingQuery, basis: Basis, belief: Belief) -> PaperMarks:
    return {**basis, **belief.mark_paper(query.paper, query.attempt, at=query.at)}
