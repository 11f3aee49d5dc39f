"""Scoring's gRPC servicer."""

import grpc

from knowtree import limits
from knowtree.contracts.items import Attributes
from knowtree.transport.rpc import Context, fields_of, filled
from knowtree.v1 import scoring_pb2, scoring_pb2_grpc
from knowtree_scoring.suggesting import Scorer


def add_servicers(server: grpc.aio.Server, scorer: Scorer) -> list[str]:
    scoring_pb2_grpc.add_ScoringServicer_to_server(_Scoring(scorer), server)
    return ["knowtree.v1.Scoring"]


class _Scoring(scoring_pb2_grpc.ScoringServicer):
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    async def Suggest(
        self, request: scoring_pb2.SuggestRequest, context: Context
    ) -> scoring_pb2.Suggestions:
        limits.check_items(len(request.items))
        items = [Attributes(**fields_of(item)) for item in request.items]
        total = request.total if request.HasField("total") else None
        return filled(scoring_pb2.Suggestions, await self._scorer.suggest(items, total))

    async def ListItems(
        self, request: scoring_pb2.ItemsRequest, context: Context
    ) -> scoring_pb2.ItemEstimates:
        return filled(scoring_pb2.ItemEstimates, await self._scorer.items(request.course))
