import grpc
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from knowtree import limits
from knowtree.v1 import (
    belief_pb2,
    belief_pb2_grpc,
    catalog_pb2,
    catalog_pb2_grpc,
    ingest_pb2,
    ingest_pb2_grpc,
)
from tests.builders import EXAMPLE

SERVICES = [
    s for m in (belief_pb2, catalog_pb2, ingest_pb2) for s in m.DESCRIPTOR.services_by_name.values()
]


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server.address["grpc"], [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


def batch(*events):
    return ParseDict({"answers": list(events)}, ingest_pb2.Answers())


def refusal(call, request, metadata):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, metadata=metadata, timeout=30)
    return caught.value.code().name, caught.value.details()


def test_every_call_but_health_needs_the_token(channel):
    for service in SERVICES:
        request = health_pb2.HealthCheckRequest(service=service.full_name)
        assert (
            health_pb2_grpc.HealthStub(channel).Check(request).status
            == health_pb2.HealthCheckResponse.SERVING
        )
        for method in service.methods:
            call = channel.unary_unary(f"/{service.full_name}/{method.name}")
            for metadata in ([], [("authorization", "Bearer wrong")]):
                assert refusal(call, b"", metadata)[0] == "UNAUTHENTICATED"


def test_reflection_lists_the_services(server, channel):
    requests = iter([reflection_pb2.ServerReflectionRequest(list_services="")])
    [reply] = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(
        requests, metadata=server.metadata
    )
    assert {s.name for s in reply.list_services_response.service} > {s.full_name for s in SERVICES}


def test_an_event_is_the_same_over_grpc_and_http(server, channel, course, answer):
    events = [
        answer("bis-1", correct=False),
        answer("bis-6", response={"right": 2, "left": "1"}, attempt="mock", duration=12),
        answer("fp-2", response=["0.25", "0.5"], mode="practice"),
        answer("rk-1", score=0.0, manual=True, revision=2),
    ]
    ingest = ingest_pb2_grpc.IngestStub(channel)
    assert (
        ingest.SubmitAnswer(batch(events[0]).answers[0], metadata=server.metadata).status
        == "accepted"
    )
    replies = ingest.StreamAnswers(
        iter([batch(*events[:2]), batch(answer("nope"), *events[2:])]), metadata=server.metadata
    )
    assert [[r.status for r in reply.results] for reply in replies] == [
        ["duplicate", "accepted"],
        ["rejected", "accepted", "accepted"],
    ]
    assert {r["status"] for r in server.submit(events)} == {"duplicate"}

    about = {"id": "1", "course": course, "student": "s", "node": "Calculus"}
    labels = ParseDict(
        {"labels": [about | {"mastered": False, "judged_at": "2026-03-02T09:00:00Z"}]},
        ingest_pb2.Labels(),
    )
    hints = ingest_pb2.IndirectBatch(indirect=[about | {"source": "tutor", "likelihood_ratio": 2}])
    assert ingest.SubmitLabels(labels, metadata=server.metadata).results[0].status == "accepted"
    assert ingest.SubmitIndirect(hints, metadata=server.metadata).results[0].status == "accepted"

    belief, who = belief_pb2_grpc.BeliefStub(channel), {"course": course, "student": "s"}
    profile = belief.GetProfile(
        belief_pb2.ProfileRequest(**who, node="Calculus"), metadata=server.metadata
    )
    assert profile == ParseDict(server.get("profile", **who, node="Calculus"), belief_pb2.Profile())
    prediction = belief.PredictItem(
        belief_pb2.PredictionRequest(**who, item="rk-2"), metadata=server.metadata
    )
    assert prediction.probability == server.get("prediction", **who, item="rk-2")["probability"]


def test_values_that_json_cannot_hold_are_rejected_one_by_one(server, channel, answer):
    request = batch(*(answer("bis-1", n) for n in range(4)))
    request.answers[0].answered_at.seconds = 2**60
    request.answers[1].response.number_value = float("inf")
    request.answers[2].ClearField("answered_at")
    results = (
        ingest_pb2_grpc.IngestStub(channel).SubmitAnswers(request, metadata=server.metadata).results
    )
    assert [r.reason.split(":")[0].split(".")[0] for r in results] == [
        "answered_at",
        "response",
        "answered_at",
        "",
    ]


def test_the_catalog(server, channel, course):
    catalog, auth = catalog_pb2_grpc.CatalogStub(channel), {"metadata": server.metadata}
    catalog.ResetMastery(catalog_pb2.ResetMasteryRequest(course=course), **auth)
    file = catalog.GetModel(catalog_pb2.GetModelRequest(course=course), **auth).file
    copy = catalog.PublishModel(
        catalog_pb2.PublishModelRequest(course=f"{course}2", file=file), **auth
    )
    assert (copy.course_version, copy.parameter_version) == (1, 1)
    assert copy in catalog.ListCourses(catalog_pb2.ListCoursesRequest(), **auth).courses
    assert catalog.Pin(catalog_pb2.PinRequest(course=course, pinned=True), **auth).pinned
    change = catalog_pb2.PublishCourseRequest(
        course=course, file=EXAMPLE.read_bytes().replace(b"0.7\n", b"0.6\n"), replaces=1
    )
    assert refusal(catalog.PublishCourse, change, server.metadata)[0] == "FAILED_PRECONDITION"
    assert (
        MessageToDict(
            catalog.ListSetAside(
                catalog_pb2.ListSetAsideRequest(course=course, item="rk-1"), **auth
            )
        )
        == {}
    )


def test_refusals_have_fitting_codes(server, channel):
    profile = belief_pb2_grpc.BeliefStub(channel).GetProfile
    assert refusal(
        profile, belief_pb2.ProfileRequest(course="nope", student="s"), server.metadata
    ) == ("NOT_FOUND", "unknown course 'nope'")
    assert (
        refusal(profile, belief_pb2.ProfileRequest(course="c"), server.metadata)[0]
        == "INVALID_ARGUMENT"
    )
    submit = ingest_pb2_grpc.IngestStub(channel).SubmitAnswers
    for answers in ([{}] * (limits.REQUEST_EVENTS + 1), [{"id": "x" * limits.REQUEST_BYTES}]):
        assert (
            refusal(submit, ingest_pb2.Answers(answers=answers), server.metadata)[0]
            == "RESOURCE_EXHAUSTED"
        )
