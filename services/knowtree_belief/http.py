"""Belief's HTTP routes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from knowtree.contracts.classes import (
    Analysis,
    ClassQuery,
    ClassView,
    GroupQuery,
    Groups,
    GroupsQuery,
    Judging,
    JudgingQuery,
    Regrading,
    RegradingQuery,
)
from knowtree.contracts.queries import PredictionQuery, ProfileQuery
from knowtree.contracts.replies import Prediction, Profile
from knowtree.contracts.tutoring import (
    AdviceQuery,
    Explanation,
    NextItem,
    NextItemQuery,
    Recommendations,
)
from knowtree.transport.http import one_item, reply, takes_one
from knowtree_belief.classes import Classes
from knowtree_belief.students import Students


def belief_routes(students: Students) -> APIRouter:
    router = APIRouter(tags=["belief"])

    @router.get("/profile", response_model=Profile)
    async def get_profile(query: Annotated[ProfileQuery, Query()]) -> Response:
        """A student's whole tree, or one topic's slice of it."""
        return reply(await students.profile(query))

    @router.get("/prediction", response_model=Prediction)
    async def predict_item(query: Annotated[PredictionQuery, Query()]) -> Response:
        """The probability that the student would get an item wholly right."""
        return reply(await students.predict(query))

    @router.post("/next-item", response_model=NextItem, openapi_extra=takes_one(NextItemQuery))
    async def choose_next_item(request: Request) -> Response:
        """The item that would tell most, or a reason to stop. It changes nothing."""
        return reply(await students.next_item(await one_item(request, NextItemQuery)))

    @router.get("/explanation", response_model=Explanation)
    async def explain_verdict(query: Annotated[AdviceQuery, Query()]) -> Response:
        """What moved a node's probability."""
        return reply(await students.explain(query))

    @router.get("/recommendations", response_model=Recommendations)
    async def recommend_study(query: Annotated[AdviceQuery, Query()]) -> Response:
        """The student's gaps, with items to practise."""
        return reply(await students.recommend(query))

    return router


def class_routes(classes: Classes) -> APIRouter:
    router = APIRouter(tags=["classes"])

    @router.get("/groups", response_model=Groups)
    async def list_groups(query: Annotated[GroupsQuery, Query()]) -> Response:
        return reply(await classes.groups(query))

    @router.get("/class", response_model=ClassView)
    async def get_class(query: Annotated[ClassQuery, Query()]) -> Response:
        """Students by topic, and who needs help with each."""
        return reply(await classes.view(query))

    @router.get("/judging", response_model=Judging)
    async def list_judging(query: Annotated[JudgingQuery, Query()]) -> Response:
        """Where a teacher's labels would tell most."""
        return reply(await classes.judging(query))

    @router.get("/analysis", response_model=Analysis)
    async def analyse_items(query: Annotated[GroupQuery, Query()]) -> Response:
        """The statistics of each item, and of the whole test."""
        return reply(await classes.analysis(query))

    @router.get("/regraded", response_model=Regrading)
    async def list_regraded(query: Annotated[RegradingQuery, Query()]) -> Response:
        """The answers to an item whose scores have changed since a version of the course."""
        return reply(await classes.regraded(query))

    return router
