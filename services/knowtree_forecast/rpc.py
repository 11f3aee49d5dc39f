"""Forecast's gRPC servicer."""

import grpc

from knowtree.contracts.grades import ForecastQuery, RiskQuery
from knowtree.transport.rpc import Context, fields_of, refusals, replied
from knowtree.v1 import forecast_pb2, forecast_pb2_grpc
from knowtree_forecast.forecasting import Forecaster


def add_servicers(server: grpc.aio.Server, forecaster: Forecaster) -> list[str]:
    forecast_pb2_grpc.add_ForecastServicer_to_server(_Forecast(forecaster), server)
    return ["knowtree.v1.Forecast"]


class _Forecast(forecast_pb2_grpc.ForecastServicer):
    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster = forecaster

    async def Predict(
        self, request: forecast_pb2.ForecastRequest, context: Context
    ) -> forecast_pb2.Forecasts:
        async with refusals(context):
            query = ForecastQuery(**fields_of(request))
        return await replied(forecast_pb2.Forecasts, self._forecaster.forecast(query), context)

    async def ListAtRisk(
        self, request: forecast_pb2.RiskRequest, context: Context
    ) -> forecast_pb2.Risks:
        async with refusals(context):
            query = RiskQuery(**fields_of(request))
        return await replied(forecast_pb2.Risks, self._forecaster.at_risk(query), context)
