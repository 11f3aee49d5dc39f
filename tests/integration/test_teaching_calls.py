"""Next items, advice and class views give the library's replies over HTTP and gRPC."""

from datetime import timedelta

import grpc
import pytest
from google.protobuf.json_format import MessageToDict

import knowtree
from knowtree import Classroom, Client, Enrolment, Plan
from knowtree.errors import KnowtreeError, NotFoundError
from knowtree.v1 import (
    belief_pb2,
    belief_pb2_grpc,
    classes_pb2,
    classes_pb2_grpc,
    ingest_pb2,
    ingest_pb2_grpc,
)
from tests.builders import EXAMPLE, START, believing, log
from tests.builders import answer as answer_to
from tests.shared_builders import tagged

DRAWN = knowtree.simulate(EXAMPLE, 30, answers=25, responses=True)
ROSTER = log(
    *((f"sim0-{n:02}", "AB"[n % 2], f"N{n}") for n in range(1, 33)),
    columns=("student", "group", "name"),
)


def near(value):
    """Without what protobuf leaves out, and with room for rounding."""
    if isinstance(value, dict):
        return {name: near(own) for name, own in value.items() if own is not None}
    if isinstance(value, list):
        return list(map(near, value))
    return round(value, 7) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def client(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teaching")
    with Client(server.address["http"], server.token) as own:
        own.publish_course("teaching", EXAMPLE.read_bytes())
        for table, *options in (
            (DRAWN.answers,),
            (ROSTER, "--roster"),
            (DRAWN.labels[::9], "--labels"),
        ):
            table.write_csv(folder / "table.csv")
            server.run("send", folder / "table.csv", "--course", "teaching", *options)
        yield own


@pytest.fixture
def call(server):
    with grpc.insecure_channel(server.address["grpc"]) as channel:
        stubs = (
            belief_pb2_grpc.BeliefStub,
            classes_pb2_grpc.ClassesStub,
            ingest_pb2_grpc.IngestStub,
        )
        methods = {name: own for stub in stubs for name, own in vars(stub(channel)).items()}

        def called(name, request):
            reply = methods[name](request, metadata=server.metadata)
            return MessageToDict(
                reply, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
            )

        yield called


def assert_alike(expected, *replies):
    for reply in replies:
        assert near({name: reply.get(name) for name in expected}) == near(expected)


def test_a_students_next_item_and_advice(client, call):
    who, plan = (
        {"course": "teaching", "student": "sim0-03"},
        {"nodes": ["Calculus", "Linear systems"], "exposure": 0.6, "cover": 20},
    )
    events = client.export("sim0-03")["events"]
    kinds = {"answer": knowtree.Answer, "label": knowtree.Label, "enrolment": Enrolment}
    belief = believing(
        knowtree.load(EXAMPLE),
        [kinds[e["kind"]](**e["event"]) for e in events if e["event"]["course"] == "teaching"],
    )
    assert belief.next_item(Plan(**plan))["item"]
    assert_alike(
        belief.next_item(Plan(**plan)),
        client.next_item(**who, plan=Plan(**plan)),
        call("ChooseNextItem", belief_pb2.NextItemRequest(**who, **plan)),
    )
    asked = {"node": "Calculus", "limit": 3}
    for name in ("explain", "recommend"):
        assert_alike(
            getattr(belief, name)(**asked),
            getattr(client, name)(**who, **asked),
            call(name.capitalize(), belief_pb2.AdviceRequest(**who, **asked)),
        )


def test_a_shared_item_is_under_each_of_its_competencies_in_every_reply(client, call, course):
    table = tagged(A=2, AB=2, CD=1)
    model, who = knowtree.load(table), {"course": f"{course}-shared", "student": "s"}
    client.publish_course(who["course"], table.write_csv().encode(), format="csv")
    events = [answer_to(item, n, course=who["course"]) for n, item in enumerate(["A0", "AB0"])]
    client.submit(events)
    belief = believing(model, events)
    assert_alike(
        {"nodes": belief.profile("T")},
        client.profile(**who, node="T"),
        call("GetProfile", belief_pb2.ProfileRequest(**who, node="T")),
    )
    assert_alike(
        belief.explain("T > B"),
        client.explain(**who, node="T > B"),
        call("Explain", belief_pb2.AdviceRequest(**who, node="T > B")),
    )
    view = client.class_view(who["course"], node="T > B")
    assert [column["node"] for column in view["columns"]] == ["T > B", "AB0", "AB1"]
    assert [cell["answers"] for cell in view["rows"][0]["cells"]] == [1, 1, 0]
    for found in (
        client.analysis(who["course"]),
        call("AnalyseItems", classes_pb2.AnalysisRequest(course=who["course"])),
    ):
        assert found["answers"] == 2
        assert found["alike"] == [{"competencies": ["T > C", "T > D"]}]
        tags = found["items"][2]["competencies"]
        assert [(tag["name"], tag["importance"]) for tag in tags] == [("A", 0.5), ("B", 0.5)]


def test_every_query_takes_a_time(client, call, server, course):
    model, who = knowtree.load(EXAMPLE), {"course": course, "student": "s"}
    events = [answer_to(f"bis-{n}", n, course=course) for n in range(1, 7)]
    client.submit(events)
    belief, at = believing(model, events), START + timedelta(days=400)
    advice = belief.recommend(at=at)
    assert [gap["name"] for gap in advice["review"]] == ["Bisection"]
    for expected, name, rpc, request, fields in (
        (advice, "recommend", "Recommend", belief_pb2.AdviceRequest, {}),
        (belief.explain(at=at), "explain", "Explain", belief_pb2.AdviceRequest, {}),
        (belief.next_item(at=at), "next_item", "ChooseNextItem", belief_pb2.NextItemRequest, {}),
        ({"nodes": belief.profile(at=at)}, "profile", "GetProfile", belief_pb2.ProfileRequest, {}),
        (
            {"probability": belief.predict("bis-1", at=at)},
            "predict",
            "PredictItem",
            belief_pb2.PredictionRequest,
            {"item": "bis-1"},
        ),
    ):
        asked = {**who, **fields, "at": at}
        assert_alike(expected, getattr(client, name)(**asked), call(rpc, request(**asked)))
    for view in (
        client.class_view(course, at=at),
        call("GetClass", classes_pb2.ClassRequest(course=course, at=at)),
    ):
        shown = view["rows"][0]["cells"][0]["probability"]
        assert shown == pytest.approx(belief.profile(at=at)[0]["probability"])
    assert_alike({"nodes": belief.profile()}, client.profile(**who))
    shown = server.run("profile", "s", "--course", course, "--at", at.isoformat()).stdout
    assert "uncertain" in shown and " mastered" not in shown
    with pytest.raises(KnowtreeError, match="at: a time needs a zone"):
        client.profile(**who, at="2027-01-01T00:00:00")


def test_a_lopsided_pass_mark_is_in_the_class_view(client, call, course):
    wrong = [
        answer_to(f"bis-{n}", n, course=course, student=f"s{student}", correct=n == 1)
        for student in range(12)
        for n in range(1, 7)
    ]
    client.submit(wrong)
    found = client.class_view(course)["lopsided"]
    assert (found["pass_mark"], found["students"], found["above"]) == (0.7, 12, 0)
    assert_alike({"lopsided": found}, call("GetClass", classes_pb2.ClassRequest(course=course)))


def test_a_groups_views(client, call):
    room = Classroom(EXAMPLE, DRAWN.answers, roster=ROSTER, labels=DRAWN.labels[::9])
    who, group = {"course": "teaching", "group": "B"}, room.group("B")
    assert_alike(
        {"groups": [{"group": "A", "students": 16}], "more": True},
        client.groups("teaching", limit=1),
        call("ListGroups", classes_pb2.GroupsRequest(course="teaching", limit=1)),
    )
    window = {"node": "Calculus", "sort": "Calculus", "limit": 20}
    assert_alike(
        group.view(**window),
        client.class_view(**who, **window),
        call("GetClass", classes_pb2.ClassRequest(**who, **window)),
    )
    assert_alike(
        group.judging(),
        client.judging(**who),
        call("ListJudging", classes_pb2.JudgingRequest(**who)),
    )
    assert_alike(
        group.analysis(),
        client.analysis(**who),
        call("AnalyseItems", classes_pb2.AnalysisRequest(**who)),
    )
    assert_alike(room.view(), client.class_view("teaching"))
    assert (
        client.analysis("teaching", "nobody")["students"]
        == len(client.judging("teaching", "nobody")["rows"])
        == 0
    )
    with pytest.raises(NotFoundError, match="unknown node 'nope'"):
        client.class_view(**who, node="nope")


def test_a_live_class_follows_answers_transfers_and_a_corrected_key(
    client, call, server, course, answer
):
    def shown(group):
        rows = client.class_view(course, group)["rows"]
        return {row["name"]: (row["cells"][0]["answers"], row["cells"][0]["score"]) for row in rows}

    first = ingest_pb2.Enrolment(
        id="1", course=course, student="s", groups=["A"], name="Name", enrolled_at=START
    )
    call("SubmitEnrolments", ingest_pb2.Enrolments(enrolments=[first]))
    assert shown("A") == {"Name": (0, 0)}
    given = [
        ("s", {"response": "cubic"}),
        ("t", {"response": "linear"}),
        ("u", {}),
        ("v", {"response": "none"}),
    ]
    server.submit([answer("newton-4", student=student, **outcome) for student, outcome in given])
    assert shown("A") == {"Name": (1, 0)}
    client.submit(
        [
            Enrolment(
                id="2", course=course, student="s", groups=["B"], enrolled_at=START + timedelta(1)
            )
        ]
    )
    client.publish_course(
        course,
        EXAMPLE.read_bytes().replace(b"key: linear}", b"key: cubic}"),
        replaces=1,
        confirm=True,
    )
    assert (shown("A"), shown("B")) == ({}, {"Name": (1, 1)})
    rows = [("s", "Name", 0, 1), ("t", "t", 1, 0), ("u", "u", 1, None)]
    answers = [
        {"student": s, "name": name, "id": "newton-4@0", "before": a, "after": b}
        for s, name, a, b in rows
    ]
    assert_alike(
        {"raised": 1, "lowered": 1, "set_aside": 1, "answers": answers},
        client.regraded(course, "newton-4", 1),
        call("ListRegraded", classes_pb2.RegradingRequest(course=course, item="newton-4", since=1)),
    )
