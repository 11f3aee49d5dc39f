"""Under more work than they can hold, the services keep their memory and lose nothing."""

import asyncio
import json
import random
import threading
from contextlib import closing
from statistics import median

import pytest

import knowtree
from knowtree import Answer, limits
from knowtree.errors import UnavailableError
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_ingest.evidence import Ingest
from tests.builders import EXAMPLE, bank, event
from tests.stack.deployment import Deployment
from tests.stack.hosts import until
from tests.stack.load import cost_of, pour

CACHE_MB = 16


def test_memory_is_flat_under_a_backlog_of_ten_times_the_cache(servers, tmp_path):
    """A cached student takes over 1 KB, so 170,000 of them are ten times the cache."""

    def answers(students):
        return [json.dumps(event(i, student=f"s{n}")).encode() for i in items for n in students]

    items = ("bis-1", "rk-1")
    with (
        Deployment(servers, tmp_path, cache_mb=CACHE_MB) as deployment,
        deployment.scale(ingest=1, belief=1).client() as client,
    ):
        client.publish_course("course", EXAMPLE.read_bytes())
        filling, backlog = answers(range(-30_000, 0)), answers(range(170_000))
        full = cost_of(deployment, lambda: pour(deployment, filling)).memory
        later = cost_of(deployment, lambda: pour(deployment, backlog)).memory
        assert {client.profile("course", s)["nodes"][0]["answers"] for s in ("s0", "s169999")} == {
            2
        }
    for service, sizes in later.items():
        growth = [(size - max(full[service])) / (CACHE_MB * 2**20) for size in sizes]
        assert median(growth[len(growth) // 2 :]) < 1, service
        # A step's records and events come and go, and how many they are depends on timing.
        assert max(growth) < 4, service
    servers.redis.client.flushall()


def test_events_that_wait_on_a_backlog_are_published_after_a_crash(servers, tmp_path):
    rng, items = random.Random(0), list(knowtree.load(EXAMPLE).course.items)
    students = [f"s{n}" for n in range(2000)]
    answers = [
        json.dumps(event(item, student=student, correct=rng.random() < 0.6)).encode()
        for item in items[:30]
        for student in students
    ]
    with Deployment(servers, tmp_path, session_seconds=2) as deployment:
        with deployment.scale(ingest=1, belief=1).client() as client:
            client.publish_course("course", EXAMPLE.read_bytes())
        deployment.settle()
        deployment.scale(belief=0)
        pour(deployment, answers)
        until(lambda: not deployment.survey().unread, "ingest")

        def applied():
            keys = servers.redis.client.keys(f"{deployment.settings['prefix']}:*:state")
            return sum(int(servers.redis.client.hget(key, "applied") or 0) for key in keys)

        [belief] = deployment.scale(belief=1).of("belief")
        until(lambda: applied() > 5000, "the first steps")
        deployment.kill(belief)
        published = sum(row.published for row in deployment.survey().partitions)
        assert published < applied()
        deployment.scale(belief=1).settle()
        fold = knowtree.Verdicts()
        deployment.platform.read("mastery", lambda record: fold.add(record.key, record.value))
        standings = fold.standings()
        with deployment.client() as client:
            for student, found in zip(
                students[::10], client.profiles("course", students[::10]), strict=True
            ):
                tested = [node for node in found["profile"]["nodes"] if node["answers"]]
                verdicts = {(node["kind"], node["node"]): node["verdict"] for node in tested}
                assert standings["course", student].verdicts == verdicts
    servers.redis.client.flushall()


def test_a_full_redis_holds_the_stream_until_it_has_room(servers, tmp_path):
    redis = servers.redis.client
    with (
        Deployment(servers, tmp_path) as deployment,
        deployment.scale(ingest=1, belief=1).client() as client,
    ):
        client.publish_course("course", EXAMPLE.read_bytes())
        deployment.settle()
        redis.config_set("maxmemory", 1)
        try:
            [receipt] = client.submit([Answer(**event("bis-1", student="private"))])
            log = deployment.of("belief")[0].log
            until(lambda: "maxmemory" in log.read_text(), "Redis to refuse", 20)
        finally:
            redis.config_set("maxmemory", 0)
        profile = client.profile("course", "private", after=receipt["position"])
    assert profile["nodes"][0]["answers"] == 1 and "private" not in log.read_text()


def test_ingest_refuses_more_than_may_wait_for_the_log(tmp_path, monkeypatch, as_owner):
    monkeypatch.setattr(limits, "WAITING_EVENTS", 3)

    async def crowd():
        worker.submit((busy := threading.Event()).wait)
        waiting = asyncio.create_task(ingest.submit(Answer, [event("A0"), event("A1")]))
        await asyncio.sleep(0)
        with pytest.raises(UnavailableError, match="too many"):
            await ingest.submit(Answer, [event("B0"), event("B1")])
        busy.set()
        return await waiting + await ingest.submit(Answer, [event("B0"), event("B1")])

    with closing(SqliteBackend(tmp_path / "log")) as log, Worker() as worker:
        catalog = Catalog(log, Artifacts(tmp_path))
        catalog.create(knowtree.load(bank(2)).course, None, 0)
        ingest = Ingest(catalog, log, log, worker)
        assert [receipt["position"] for receipt in asyncio.run(crowd())] == [1, 2, 3, 4]
