"""Forecast's gRPC servicer."""

from types import SimpleNamespace
from typing import Any, cast

import grpc

from knowtree.contracts.grades import ForecastQuery, RiskQuery
from knowtree.transport.rpc import unary
from knowtree.v1 import forecast_pb2, forecast_pb2_grpc
from knowtree_forecast.forecasting import Forecaster


def add_servicers(server: grpc.aio.Server, forecaster: Forecaster) -> list[str]:
    methods = SimpleNamespace(
        Predict=unary(forecaster.forecast, ForecastQuery, forecast_pb2.Forecasts),
        ListAtRisk=unary(forecaster.at_risk, RiskQuery, forecast_pb2.Risks),
    )
    forecast_pb2_grpc.add_ForecastServicer_to_server(cast(Any, methods), server)
    return ["knowtree.v1.Forecast"]
