"""Belief's gRPC servicer."""

import grpc

from knowtree.contracts.queries import PredictionQuery, ProfileQuery
from knowtree.transport.rpc import Context, fields_of, refusals, replied
from knowtree.v1 import belief_pb2, belief_pb2_grpc
from knowtree_belief.students import Students


def add_servicers(server: grpc.aio.Server, students: Students) -> list[str]:
    belief_pb2_grpc.add_BeliefServicer_to_server(_Belief(students), server)
    return ["knowtree.v1.Belief"]


class _Belief(belief_pb2_grpc.BeliefServicer):
    def __init__(self, students: Students) -> None:
        self._students = students

    async def GetProfile(
        self, request: belief_pb2.ProfileRequest, context: Context
    ) -> belief_pb2.Profile:
        async with refusals(context):
            query = ProfileQuery(**fields_of(request))
        return await replied(belief_pb2.Profile, self._students.profile(query), context)

    async def PredictItem(
        self, request: belief_pb2.PredictionRequest, context: Context
    ) -> belief_pb2.Prediction:
        async with refusals(context):
            query = PredictionQuery(**fields_of(request))
        return await replied(belief_pb2.Prediction, self._students.predict(query), context)
