"""Difficulty's gRPC servicer."""

import grpc

from knowtree import limits
from knowtree.contracts.items import Question
from knowtree.transport.rpc import Context, fields_of, filled
from knowtree.v1 import difficulty_pb2, difficulty_pb2_grpc
from knowtree_difficulty.predicting import Predictor


def add_servicers(server: grpc.aio.Server, predictor: Predictor) -> list[str]:
    difficulty_pb2_grpc.add_DifficultyServicer_to_server(_Difficulty(predictor), server)
    return ["knowtree.v1.Difficulty"]


class _Difficulty(difficulty_pb2_grpc.DifficultyServicer):
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    async def Predict(
        self, request: difficulty_pb2.Questions, context: Context
    ) -> difficulty_pb2.Difficulties:
        limits.check_items(len(request.items))
        limits.check_request(request.ByteSize())
        questions = [Question(**fields_of(item)) for item in request.items]
        predicted = self._predictor.ask(questions)
        return filled(difficulty_pb2.Difficulties, await predicted)

    async def ListSummaries(
        self, request: difficulty_pb2.SummariesRequest, context: Context
    ) -> difficulty_pb2.Summaries:
        summaries = self._predictor.summaries(request.chapter)
        return filled(difficulty_pb2.Summaries, await summaries)
