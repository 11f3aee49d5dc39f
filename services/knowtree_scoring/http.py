"""Scoring's HTTP routes."""

from fastapi import APIRouter, Request, Response

from knowtree.contracts.items import Attributes, ItemEstimates, Suggestions
from knowtree.transport.http import listed_items, reply, takes_items
from knowtree_scoring.suggesting import Scorer


def scoring_routes(scorer: Scorer) -> APIRouter:
    router = APIRouter(tags=["scoring"])

    @router.post("/points", response_model=Suggestions, openapi_extra=takes_items(Attributes))
    async def suggest_points(request: Request, total: float | None = None) -> Response:
        """With a `total`, the items are one paper, and their points sum to it."""
        return reply(await scorer.suggest(await listed_items(request, Attributes), total))

    @router.get("/items", response_model=ItemEstimates)
    async def list_items(course: str) -> Response:
        """Each item's difficulty, what that rests on, and its suggested points."""
        return reply(await scorer.items(course))

    return router
