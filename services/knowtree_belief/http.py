"""Belief's HTTP routes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from knowtree.contracts.queries import PredictionQuery, ProfileQuery
from knowtree.contracts.replies import Prediction, Profile
from knowtree.transport.http import reply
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

    return router
