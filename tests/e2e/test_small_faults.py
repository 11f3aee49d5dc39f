"""A fault in one course, one disk or one server stays there, and can be mended."""

import asyncio
import json
import resource

import psutil
import pytest
from aiokafka.conn import AIOKafkaConnection

import knowtree
from knowtree import Answer
from knowtree.errors import UnavailableError
from knowtree.runtime.backends import opened
from knowtree.storage.redis.connection import Connection
from knowtree.storage.settings import Settings
from tests.builders import EXAMPLE, event, statement
from tests.server import Server
from tests.stack.deployment import Deployment
from tests.stack.hosts import free_port, until
from tests.stack.replicated import RedisPair

TABLE = "item,path,key\nbis-1,sums,a\nbis-2,sums,b\n"


def artifact_of(course, folder):
    found = [f for f in (folder / "artifacts").iterdir() if f'"id":"{course}"' in f.read_text()]
    return max(found, key=lambda file: file.stat().st_mtime_ns)


def test_a_damaged_course_waits_alone_until_its_file_is_published_again(tmp_path):
    data, table = tmp_path / "data", tmp_path / "hurt.csv"
    with Server(data) as server:
        server.put("course", EXAMPLE.read_bytes(), course="course").raise_for_status()
        server.put(
            "course", b"pass_mark: 0.6\ncompetencies: [{name: sums, items: [bis-1]}]", course="hurt"
        )
        unused = artifact_of("hurt", data)
        table.write_text(TABLE)
        server.run("publish", table)
    artifact_of("hurt", data).write_text("damaged")
    with Server(data) as server:
        mixed = [event("bis-1", course="hurt"), event("bis-1")]
        waiting, kept = server.submit(mixed)
        assert waiting["retry"] and waiting["status"] == "rejected" and kept["status"] == "accepted"
        assert server.http.post("answers", json=mixed[0]).status_code == 503
        statements = [statement("hurt", "bis-2"), statement("course", "bis-2")]
        assert server.http.post("xapi/statements", json=statements).status_code == 503
        assert server.profile("course")["(course)"]["answers"] == 2
        assert "artifacts: course 'hurt'" in server.run("doctor", check=False).stdout
        assert "nothing was saved" in server.run("backup", tmp_path / "b.zip", check=False).stderr
        other = server.put(
            "course", TABLE.replace(",b", ",c").encode(), course="hurt", format="csv"
        )
        assert other.status_code == 428
        assert "is repaired" in server.run("publish", table).stderr
        assert server.submit(mixed)[0]["status"] == "accepted"
        unused.write_text("damaged")
        (tmp_path / "backups").mkdir()
        older = [tmp_path / "backups" / f"knowtree-2020010{day}T000000Z.zip" for day in (1, 2)]
        for file in older:
            file.touch()
        assert "is left out" in server.run("backup", tmp_path / "backups", "--keep", 2).stderr
        assert [file.exists() for file in older] == [False, True]


def test_on_kafka_a_damaged_courses_answers_wait_and_then_reach_mastery(servers, tmp_path):
    def verdicts():
        fold = knowtree.Verdicts()
        deployment.platform.read("mastery", lambda record: fold.add(record.key, record.value))
        return set(fold.standings())

    with Deployment(servers, tmp_path, partitions=1) as deployment:
        with deployment.scale(ingest=1, belief=1).client() as client:
            for course in ("course", "hurt"):
                client.publish_course(course, EXAMPLE.read_bytes())
            deployment.settle()
            deployment.scale(belief=0)
            client.submit([Answer(**event("bis-1", course="hurt", student="logged"))])
        artifact_of("hurt", tmp_path).unlink()
        deployment.scale(ingest=0).scale(ingest=1, belief=1)
        sent = [event("bis-1", course="hurt"), statement("hurt", "bis-1", "xapi"), event("bis-1")]
        deployment.platform.produce([json.dumps(each).encode() for each in sent])
        until(lambda: verdicts() == {("course", "s")}, "the other course's answer", 30)
        until(lambda: deployment.survey().partitions[0].state == "waiting", "the state", 30)
        with deployment.scale(belief=0).scale(belief=1).client() as client:
            assert client.publish_course("hurt", EXAMPLE.read_bytes())["course_version"] == 1
        everyone = {("course", "s"), ("hurt", "s"), ("hurt", "logged"), ("hurt", "xapi")}
        until(lambda: verdicts() == everyone, "the answers that waited", 30)
        deployment.settle()
        assert "hurt" not in deployment.run("rejected", "list").stdout


@pytest.mark.parametrize("fault", ["a full disk", "a stop"])
def test_a_stream_that_is_cut_short_gets_its_receipts(tmp_path, fault):
    def lines():
        yield json.dumps(event("bis-1")).encode() + b"\n"
        until(lambda: server.profile("course")["bis-1"]["answers"], "the first answer")
        if fault == "a stop":
            server.process.terminate()
            assert server.process.wait(20) == 0
        else:
            process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            yield json.dumps(event("bis-2")).encode() + b"\n"

    def is_ready():
        return server.http.get(f"{server.address['http']}/healthz").is_success

    with Server(tmp_path) as server:
        process = psutil.Process(server.process.pid)
        server.put("course", EXAMPLE.read_bytes(), course="course").raise_for_status()
        reply = server.http.post("answers/stream", content=lines())
        receipt, ending = map(json.loads, reply.text.splitlines())
        assert (reply.status_code, receipt["status"], list(ending)) == (503, "accepted", ["error"])
        if fault == "a full disk":
            assert not is_ready()
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            until(is_ready, "the server to find room", 10)


def test_a_demoted_redis_is_left_by_a_writer_and_by_a_reader(tmp_path):
    with RedisPair(tmp_path) as pair:
        writer, reader = (Connection(Settings(secret="s" * 32, redis=pair.url)) for _ in "ab")
        writer.run([("SET", "key", 1)])
        reader.run([("GET", "key")])
        with pair.failing_over():
            pass
        with pytest.raises(UnavailableError, match="read only"):
            writer.run([("SET", "key", 2)])
        reader.leave_if_demoted()
        assert writer.run([("SET", "key", 2)]) == [True] and reader.run([("GET", "key")]) == [b"2"]
        assert writer.changes == reader.changes == 2


def test_answers_are_taken_while_redis_cluster_and_a_listed_broker_are_away(servers, tmp_path):
    away = {"redis": f"redis://127.0.0.1:{free_port()}", "redis_cluster": "true"}
    away["kafka"] = f"127.0.0.1:{free_port()}, {servers.kafka.address}"
    with Deployment(servers, tmp_path, partitions=1, **away) as deployment:
        ingest, _ = deployment.scale(ingest=1, scoring=1).replicas
        ingest.http.put("course", params={"course": "course"}, content=EXAMPLE.read_bytes())
        assert ingest.http.post("answers", json=event("bis-1")).json()["status"] == "accepted"
        deployment.platform.produce([json.dumps(event("bis-2")).encode()])
        until(lambda: len(deployment.platform.read("evidence")) == 2, "the topic to be read", 30)


def test_a_short_use_of_the_backends_closes_every_connection(servers, tmp_path, monkeypatch):
    """As `doctor` may, it ends just as the catalog's follower has made its first connection."""
    made, connect, has_connected = [], AIOKafkaConnection.connect, asyncio.Event()

    async def noting(connection):
        streams = await connect(connection)
        made.append(connection)
        has_connected.set()
        return streams

    async def left_open():
        async with opened(deployment.parsed(), with_redis=False):
            has_connected.clear()
            await has_connected.wait()
        return [connection for connection in made if connection.connected()]

    with Deployment(servers, tmp_path, partitions=1) as deployment:
        monkeypatch.setattr(AIOKafkaConnection, "connect", noting)
        assert asyncio.run(left_open()) == []
