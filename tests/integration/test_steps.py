"""Answer-and-next and the batched queries, on the embedded server and on Kafka."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

import knowtree
from knowtree import Client, Plan
from knowtree.errors import KnowtreeError, NotFoundError
from knowtree.v1 import belief_pb2, belief_pb2_grpc, ingest_pb2, ingest_pb2_grpc
from tests.builders import EXAMPLE, answer, believing, event

MODEL = knowtree.load(EXAMPLE)


class System(NamedTuple):
    client: Client
    course: str
    ingest: ingest_pb2_grpc.IngestStub
    belief: belief_pb2_grpc.BeliefStub
    metadata: list


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.on_kafka)])
def system(request):
    if request.param == "embedded":
        server = request.getfixturevalue("server")
        client, metadata = Client(server.address["http"], server.token), server.metadata
        addresses = [server.address["grpc"]] * 2
    else:
        services = request.getfixturevalue("services").scale(belief=2)
        client, metadata = services.client(), services.replicas[0].metadata
        addresses = [services.of(name)[0].grpc for name in ("ingest", "belief")]
        services.settle()
    course = request.node.name[-200:]
    ingest, belief = map(grpc.insecure_channel, addresses)
    with client, ingest, belief:
        client.publish_course(course, EXAMPLE.read_bytes())
        stubs = ingest_pb2_grpc.IngestStub(ingest), belief_pb2_grpc.BeliefStub(belief)
        yield System(client, course, *stubs, metadata)


def step(course, item="bis-1", minute=0, plan=None, **fields):
    given = {"answer": event(item, minute, course=course, **fields), "plan": plan or {}}
    return ParseDict(given, ingest_pb2.Step())


def test_concurrent_tests_each_get_the_librarys_items(system):
    plan = Plan(attempt="final", budget=6, exposure=0.8)

    def take(student):
        belief, item = knowtree.Belief(MODEL), "bis-1"
        for minute in range(6):
            who = {"course": system.course, "student": student, "attempt": "final"}
            given = answer(item, minute, correct=hash((student, minute)) % 3 > 0, **who)
            belief.add(given)
            reply, expected = system.client.answer_and_next(given, plan), belief.next_item(plan)
            assert {name: reply[name] for name in expected} == pytest.approx(expected)
            item = reply["item"]
        return reply["stop"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(take, [f"s{n}" for n in range(16)])) == {"budget"}


def test_a_step_takes_in_answers_that_came_another_way_and_is_safe_to_repeat(system):
    earlier, last = (answer(item, course=system.course) for item in ("rk-1", "bis-1"))
    system.client.submit([earlier])
    replies = [system.client.answer_and_next(last) for _ in range(2)]
    assert [reply["answered"] for reply in replies] == [2, 2]
    assert {reply["item"] for reply in replies} == {
        believing(MODEL, [earlier, last]).next_item()["item"]
    }


def test_in_a_batch_a_bad_answer_and_a_bad_plan_each_fail_alone(system):
    def of(student, item="bis-1"):
        return answer(item, course=system.course, student=student)

    steps = [(of("a", "nope"), None), (of("b"), Plan(nodes=["nowhere"])), (of("c"), None)]
    unknown_item, unknown_node, good = system.client.steps(steps)
    assert (unknown_item["receipt"]["status"], unknown_item["code"]) == ("rejected", 422)
    assert (unknown_node["receipt"]["status"], unknown_node["code"]) == ("accepted", 404)
    assert "'nope'" in unknown_item["error"] and "'nowhere'" in unknown_node["error"]
    assert good["next"]["position"] >= good["receipt"]["position"] and "error" not in good
    after = unknown_node["receipt"]["position"]
    assert system.client.profile(system.course, "b", after=after)["nodes"][0]["answers"] == 1
    with pytest.raises(NotFoundError, match="nowhere"):
        system.client.answer_and_next(*steps[1])
    with pytest.raises(KnowtreeError, match="nope"):
        system.client.answer_and_next(*steps[0])


def test_grpc_takes_one_step_a_batch_or_a_stream(system):
    course, metadata = system.course, system.metadata
    one = system.ingest.AnswerAndNext(step(course, plan={"among": ["rk-2"]}), metadata=metadata)
    assert (one.receipt.status, one.next.item, one.HasField("error")) == ("accepted", "rk-2", False)
    batches = [ingest_pb2.Steps(steps=[step(course, f"rk-{n}", n)]) for n in (1, 2, 3)]
    replies = [system.ingest.AnswerAndNextBatch(batches[0], metadata=metadata)]
    replies += system.ingest.StreamAnswerAndNext(iter(batches[1:]), metadata=metadata)
    assert [reply.results[0].next.answered for reply in replies] == [2, 3, 4]


def test_an_empty_among_allows_no_item_at_every_door(system):
    who, metadata = {"course": system.course, "student": "s"}, system.metadata

    def over_grpc(**fields):
        request = ParseDict(who | fields, belief_pb2.NextItemRequest())
        return MessageToDict(system.belief.ChooseNextItem(request, metadata=metadata))

    stepped = system.ingest.AnswerAndNext(
        step(who["course"], plan={"among": []}), metadata=metadata
    )
    over_http = system.client.next_item(*who.values(), Plan(among=[]))
    assert stepped.next.stop == over_http["stop"] == over_grpc(among=[])["stop"] == "exhausted"
    assert "item" in over_grpc()
    assert over_grpc(among=["rk-2"])["item"] == over_grpc(among_if_any=["rk-2"])["item"] == "rk-2"


def test_batched_queries_equal_single_ones_and_fail_one_by_one(system):
    client, course = system.client, system.course
    client.steps([(answer(course=course, item="bis-1", student=s), None) for s in "ab"])
    students = ["a", "b", "a", "nobody"]
    assert [result["profile"]["nodes"] for result in client.profiles(course, students)] == [
        client.profile(course, student)["nodes"] for student in students
    ]
    good, unknown, blank = client.predictions(course, [("a", "rk-1"), ("a", "nope"), ("", "rk-1")])
    assert good["prediction"]["probability"] == client.predict(course, "a", "rk-1")["probability"]
    assert (unknown["code"], blank["code"]) == (404, 422)
    asked = [{"course": course, "student": "a", "item": item} for item in ("rk-1", "nope")]
    batch = belief_pb2.PredictionRequests(requests=asked)
    first, second = system.belief.PredictItems(batch, metadata=system.metadata).results
    assert (first.prediction.probability, second.code) == (good["prediction"]["probability"], 404)


def test_a_query_parameter_with_two_values_is_refused(server, course):
    def status(query):
        return server.http.get("profile", params=[("course", course), *query]).status_code

    assert status([("student", "a"), ("student", "b")]) == 422
    assert status([("student", "a"), ("student", "a")]) == 200
    pinning = server.http.put("pin", params=[("course", course), ("course", "other")])
    assert "'course' more than once" in pinning.json()["error"]


def test_a_consumer_that_starts_late_can_ask_for_every_verdict(services):
    with services.client() as client:
        client.publish_course("late", EXAMPLE.read_bytes())
        client.submit([answer("bis-1", course="late", student=f"s{n}") for n in range(20)])
        services.settle()
        missed = {(r.partition, r.offset) for r in services.platform.read("mastery")}
        before = client.courses()["late"]
        assert client.resend_mastery("late") == before
        services.settle()
    everything, late = knowtree.Verdicts(), knowtree.Verdicts()
    for record in services.platform.read("mastery"):
        everything.add(record.key, record.value)
        if (record.partition, record.offset) not in missed:
            late.add(record.key, record.value)
    expected = {who: found for who, found in everything.standings().items() if who[0] == "late"}
    assert late.standings() == expected and len(expected) == 20


def test_scoring_runs_with_neither_numba_nor_another_service(services):
    variables = services.variables(PYTHONPROFILEIMPORTTIME=1)
    command = [sys.executable, "-m", "knowtree_cli", "run", "scoring", "--grpc-port", "0"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as scoring:
        loaded = set()
        for line in scoring.stderr:
            if "HTTP on" in line:
                scoring.terminate()
            loaded.add(line.rpartition("|")[2].strip().partition(".")[0])
    assert {name for name in loaded if name.startswith(("knowtree_", "numba"))} == {
        "knowtree_cli",
        "knowtree_scoring",
    }
