"""Forecast's HTTP routes. Both are POST, so that no proxy logs a student's grades."""

from fastapi import APIRouter, Request, Response

from knowtree.contracts.grades import ForecastQuery, Forecasts, RiskQuery, Risks
from knowtree.transport.http import one_item, reply, takes_one
from knowtree_forecast.forecasting import Forecaster


def forecast_routes(forecaster: Forecaster) -> APIRouter:
    router = APIRouter(tags=["forecast"])

    @router.post("/forecast", response_model=Forecasts, openapi_extra=takes_one(ForecastQuery))
    async def forecast_grades(request: Request) -> Response:
        """From a student's logged grades, from given ones, or from both."""
        return reply(await forecaster.forecast(await one_item(request, ForecastQuery)))

    @router.post("/at-risk", response_model=Risks, openapi_extra=takes_one(RiskQuery))
    async def list_at_risk(request: Request) -> Response:
        """The students who are likeliest to fall short in a coming course."""
        return reply(await forecaster.at_risk(await one_item(request, RiskQuery)))

    return router
