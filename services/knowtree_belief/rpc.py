"""Belief's gRPC servicers."""

from types import SimpleNamespace
from typing import Any, cast

import grpc

from knowtree.contracts.classes import (
    ClassQuery,
    GroupQuery,
    GroupsQuery,
    JudgingQuery,
    RegradingQuery,
)
from knowtree.contracts.queries import PredictionQuery, ProfileQuery
from knowtree.contracts.tutoring import AdviceQuery, NextItemQuery
from knowtree.transport.rpc import unary
from knowtree.v1 import belief_pb2, belief_pb2_grpc, classes_pb2, classes_pb2_grpc
from knowtree_belief.classes import Classes
from knowtree_belief.students import Students


def add_servicers(server: grpc.aio.Server, students: Students, classes: Classes) -> list[str]:
    belief = SimpleNamespace(
        GetProfile=unary(students.profile, ProfileQuery, belief_pb2.Profile),
        PredictItem=unary(students.predict, PredictionQuery, belief_pb2.Prediction),
        ChooseNextItem=unary(students.next_item, NextItemQuery, belief_pb2.NextItem),
        Explain=unary(students.explain, AdviceQuery, belief_pb2.Explanation),
        Recommend=unary(students.recommend, AdviceQuery, belief_pb2.Recommendations),
    )
    groups = SimpleNamespace(
        ListGroups=unary(classes.groups, GroupsQuery, classes_pb2.Groups),
        GetClass=unary(classes.view, ClassQuery, classes_pb2.ClassView),
        ListJudging=unary(classes.judging, JudgingQuery, classes_pb2.Judging),
        AnalyseItems=unary(classes.analysis, GroupQuery, classes_pb2.Analysis),
        ListRegraded=unary(classes.regraded, RegradingQuery, classes_pb2.Regrading),
    )
    belief_pb2_grpc.add_BeliefServicer_to_server(cast(Any, belief), server)
    classes_pb2_grpc.add_ClassesServicer_to_server(cast(Any, groups), server)
    return ["knowtree.v1.Belief", "knowtree.v1.Classes"]
