"""The faults that need three brokers, and a Redis with a replica."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from knowtree.errors import UnavailableError
from knowtree.storage.kafka import topics
from knowtree.storage.kafka.cluster import Cluster, answered
from tests.chaos import workload
from tests.stack.hosts import until
from tests.stack.platform import Platform

RECOVERY_SECONDS = 20


def pause_the_catalogs_leader(traffic):
    """A replica of each service starts meanwhile."""
    deployment = traffic.deployment
    brokers, ingests = deployment.servers.kafka.nodes, deployment.of("ingest")
    watcher = Platform(brokers[1].address, deployment.settings["prefix"])
    leader = _move_the_catalog_off_the_controller(watcher, brokers)
    with traffic.flowing(), brokers[leader].paused(), ThreadPoolExecutor(1) as pool:
        starting = pool.submit(deployment.scale, ingest=3, belief=3)
        until(lambda: _catalog(watcher)["leader"] not in (leader, -1, None), "a new leader")
        elected = time.monotonic()
        for replica in ingests:
            until(lambda replica=replica: _takes_events(replica), "submissions to recover")
        took = time.monotonic() - elected
        print(f"Both replicas took submissions {took:.1f} s after the new leader was named.")
        assert took < RECOVERY_SECONDS
        starting.result()
        assert _takes_events(deployment.of("ingest")[2])
        traffic.flow(10)
    watcher.close()
    deployment.scale(ingest=2, belief=2)


def fail_redis_over(traffic):
    """The old primary keeps its clients, and the new one lacks the last writes."""
    with traffic.flowing(), traffic.deployment.servers.redis.failing_over():
        traffic.flow(10)
    traffic.deployment.settle(600)


FAILOVERS = {fault.__name__: fault for fault in (pause_the_catalogs_leader, fail_redis_over)}


def check_set_up_with_a_broker_down(deployment):
    """Topics that are made meanwhile get three replicas, and `doctor` finds any with fewer."""

    async def brokers_listed():
        async with Cluster(deployment.parsed()) as cluster, answered():
            return len((await cluster.admin.describe_cluster())["brokers"])

    async def replicas(prefix):
        async with Cluster(deployment.parsed().model_copy(update={"prefix": prefix})) as cluster:
            return {topic.replicas for topic in (await topics.inspect(cluster)).values()}

    def has_two():
        with suppress(UnavailableError):
            return deployment.platform.wait(brokers_listed()) == 2

    deployment.servers.kafka.kill()
    until(has_two, "the broker to be missed")
    deployment.run("topics", "create", "--partitions", 1, prefix="whole")
    deployment.run("topics", "create", "--partitions", 1, "--replicas", 2, prefix="weak")
    assert deployment.platform.wait(replicas("whole")) == {3}
    assert "fewer than 3 replicas" in deployment.run("doctor", prefix="weak", check=False).stdout
    deployment.servers.kafka.start()


def _takes_events(ingest):
    """A grade, which changes no profile, for enough students to reach every partition."""
    grade = {"id": "1", "course": workload.COURSE, "grade": "A", "graded_at": 1_770_000_000}
    grades = [grade | {"student": f"graded{n}"} for n in range(30)]
    with suppress(httpx.TransportError):
        reply = ingest.http.post("grades", json=grades)
        return reply.is_success and {r["status"] for r in reply.json()["results"]} == {"accepted"}


def _catalog(platform):
    """Its leader and its in-sync replicas, as the controller's broker tells them."""

    async def describe(admin):
        [topic] = await admin.describe_topics([platform.topic("catalog")])
        return topic["partitions"][0]

    with suppress(Exception):  # aiokafka may ask the paused broker
        return platform.administer(describe, request_timeout_ms=500)
    return {"leader": None, "isr": []}


def _move_the_catalog_off_the_controller(platform, brokers):
    """Return its leader. If that is the controller's broker, a restart hands the lead on."""

    def in_sync():
        found = _catalog(platform)
        return len(found["isr"]) == 3 and found["leader"]

    while (leader := until(in_sync, "every replica to be in sync")) == 1:
        brokers[1].kill()
        brokers[1].start()
        time.sleep(2)
    return leader
