"""An erased student's id leaves every disk, and nothing brings it back."""

import json
import signal
import time
from contextlib import suppress

import grpc

from knowtree import Answer, Client, Enrolment, Label, Verdicts
from knowtree.v1 import privacy_pb2, privacy_pb2_grpc
from tests.builders import EXAMPLE, START, event
from tests.chaos.faults import refusing
from tests.server import Server
from tests.stack.deployment import Deployment
from tests.stack.hosts import until

GONE, KEPT = "erasable-7f3a9c", "staying-41be02"


def holders(text, *folders):
    found = []
    for file in (file for folder in folders for file in folder.rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):
            found += [file] * (text.encode() in file.read_bytes())
    return found


def fill(client):
    for course in ("one", "two"):
        client.publish_course(course, EXAMPLE.read_bytes())
        for student in (GONE, KEPT):
            own = {"course": course, "student": student}
            label = Label(id="l", node="Calculus", mastered=True, judged_at=START, **own)
            seat = Enrolment(id="e", groups=["g"], name=student, enrolled_at=START, **own)
            client.submit([seat, *(Answer(**event(f"bis-{n}", **own)) for n in range(1, 7)), label])


def assert_erased(client):
    [receipt] = client.submit([Answer(**event("rk-1", course="one", student=GONE))])
    assert receipt == {"status": "rejected", "reason": "the student has been erased"}
    assert client.export(GONE)["events"] == [] and len(client.export(KEPT)["events"]) == 16
    for course in ("one", "two"):
        assert {node["verdict"] for node in client.profile(course, GONE)["nodes"]} == {"untested"}
        assert [row["name"] for row in client.class_view(course, "g")["rows"]] == [KEPT]


def test_on_the_embedded_server(tmp_path):
    with Server(data := tmp_path / "data") as server:
        with Client(server.address["http"], server.token) as client:
            fill(client)
            assert client.profile("one", GONE)["nodes"][0]["answers"] == 6
            assert client.class_view("one", "g")["students"] == 2
            server.run("export", GONE, "--out", out := tmp_path / "export.json")
            assert json.loads(out.read_text()) == client.export(GONE) and holders(GONE, data)
            refused = server.run("erase", GONE, check=False, input="")
            assert "--yes" in refused.stderr and len(client.export(GONE)["events"]) == 16
            server.run("erase", GONE, "--yes")
            assert_erased(client)
        with grpc.insecure_channel(server.address["grpc"]) as channel:
            privacy = privacy_pb2_grpc.PrivacyStub(channel)
            request = privacy_pb2.StudentRequest(student=KEPT)
            export = privacy.ExportStudent(request, metadata=server.metadata)
            assert len(json.loads(export.file)["events"]) == 16 and holders(KEPT, data)
            assert privacy.EraseStudent(request, metadata=server.metadata).done
        assert holders(GONE, data) == holders(KEPT, data) == []


def test_on_kafka_and_redis(servers, tmp_path):
    kafka, redis = servers
    with Deployment(servers, tmp_path, partitions=2) as deployment:
        platform = deployment.platform
        with deployment.scale(ingest=1, belief=2).client() as client:
            fill(client)
            assert len(client.export(GONE)["events"]) == 16
            own = {"course": "one", "student": GONE}
            sent = [json.dumps(event(item, **own)).encode() for item in ("rk-1", "late")]
            platform.produce([*sent, sent[0][:-9]])
            deployment.settle()
            redis.client.save()
            snapshot = redis.snapshot.read_bytes()
            logged = [r for r in platform.read("evidence") if GONE.encode() in r.value]
            assert GONE.encode() in snapshot and len(logged) == 17

            # A belief worker stalls with this student's answers in hand.
            stalled = deployment.of("belief")[1].process
            with refusing(deployment, "mastery"):
                client.submit(
                    Answer(**event("rk-2", course=c, student=GONE)) for c in ("one", "two")
                )
                time.sleep(0.3)
                stalled.send_signal(signal.SIGSTOP)
            deployment.run("erase", GONE, "--yes")
            stalled.send_signal(signal.SIGCONT)
            assert_erased(client)

            # A replay, a redrive, a stalled ingest's late write, and a restore.
            platform.produce([*sent, sent[0][:-9]])
            client.publish_course(
                "one", EXAMPLE.read_bytes().replace(b"rk-6", b"late"), replaces=1, confirm=True
            )
            assert GONE not in deployment.run("rejected", "list").stdout
            assert "0 still rejected" in deployment.run("rejected", "redrive").stdout
            for record in logged[:3]:
                platform.produce(
                    [record.value], "evidence", key=record.key, partition=record.partition
                )
            deployment.settle()
            redis.kill()
            redis.snapshot.write_bytes(snapshot)
            redis.start()
            deployment.settle()
            assert_erased(client)
            fold = Verdicts()
            platform.read("mastery", lambda record: fold.add(record.key, record.value))
            assert {student for _, student in fold.standings()} == {KEPT}
            redis.client.save()
            assert holders(KEPT, redis.folder) and not holders(GONE, redis.folder)
        assert not holders(GONE, tmp_path) and holders(GONE, kafka.folder)


def test_the_bytes_leave_kafka_within_its_stated_retention_though_nothing_else_comes(
    servers, tmp_path
):
    gone = "short-lived-95d0e1"
    with (
        Deployment(servers, tmp_path, partitions=2, keep_days=7 / 86_400) as deployment,
        deployment.scale(ingest=1, belief=1).client() as client,
    ):
        client.publish_course("course", EXAMPLE.read_bytes())
        sent = [event(item, student=s) for item in ("bis-1", "nope") for s in (gone, KEPT)]
        deployment.platform.produce([json.dumps(each).encode() for each in sent])
        deployment.settle()
        topics = {file.parent.name.split(".")[1] for file in holders(gone, servers.kafka.folder)}
        assert {topic[:-2] for topic in topics} == {
            "answers",
            "evidence",
            "mastery",
            "rejected",
        }
        client.erase(gone)
        until(lambda: not holders(gone, servers.kafka.folder), "the bytes to go", 60)
        servers.redis.client.flushall()
        deployment.settle()
        assert [len(client.export(student)["events"]) for student in (gone, KEPT)] == [0, 1]
