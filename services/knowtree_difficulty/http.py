"""Difficulty's HTTP routes."""

from fastapi import APIRouter, Request, Response

from knowtree.contracts.items import Difficulties, Question, Summaries
from knowtree.transport.http import listed_items, reply, takes_items
from knowtree_difficulty.predicting import Predictor


def difficulty_routes(predictor: Predictor) -> APIRouter:
    router = APIRouter(tags=["difficulty"])

    @router.post("/difficulty", response_model=Difficulties, openapi_extra=takes_items(Question))
    async def predict_difficulty(request: Request) -> Response:
        """A result for each question, in order. One that cannot be read is refused alone."""
        return reply(await predictor.ask(await listed_items(request, Question)))

    @router.get("/summaries", response_model=Summaries)
    async def list_summaries(chapter: str = "") -> Response:
        """The summary of one chapter of the model's textbook, or of each."""
        return reply(await predictor.summaries(chapter))

    return router
