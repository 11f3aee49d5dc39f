"""Two replicas of each service under simulated answers. Each test checks every student so far."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.builders import event
from tests.chaos.faults import FAULTS
from tests.chaos.traffic import Traffic, problems_in
from tests.stack.deployment import Deployment


@pytest.fixture(scope="module")
def traffic(servers, tmp_path_factory):
    with (
        Deployment(servers, tmp_path_factory.mktemp("faults"), cache_mb=1) as deployment,
        Traffic(deployment.scale(ingest=2, belief=2), 1, 30, 30, rate=250) as flowing,
    ):
        with flowing.flowing():
            flowing.flow(10)
        yield flowing


@pytest.mark.parametrize("fault", FAULTS)
def test_profiles_and_mastery_equal_an_offline_diagnosis_after(traffic, fault):
    reads = traffic.reads
    FAULTS[fault](traffic)
    traffic.deployment.settle()
    assert not problems_in(traffic.deployment)
    traffic.check()
    assert traffic.reads > reads and traffic.steps


def check_that_queries_pass_those_that_wait_for_kafka(belief):
    student = {"course": "chaos", "student": "class0-student0"}
    with ThreadPoolExecutor() as pool:
        waiting = [
            pool.submit(belief.http.get, path, params=query, timeout=3)
            for path, query in (
                ("class", {"course": "chaos"}),
                ("prediction", student | {"item": "?"}),
            )
        ]
        for _ in range(10):
            assert belief.http.get("profile", params=student, timeout=2).status_code == 200
            time.sleep(0.1)
        for call in waiting:
            assert (
                isinstance(call.exception(), httpx.ReadTimeout) or call.result().status_code == 503
            )


def test_the_services_stop_cleanly_while_the_broker_is_away(traffic):
    deployment = traffic.deployment
    with traffic.flowing():
        deployment.servers.kafka.kill()
        try:
            check_that_queries_pass_those_that_wait_for_kafka(deployment.of("belief")[0])
            stopping = [deployment.of(service)[1] for service in ("ingest", "belief")]
            for replica in stopping:
                replica.process.terminate()
                deployment.replicas.remove(replica)
            assert [replica.process.wait(30) for replica in stopping] == [0, 0]
        finally:
            deployment.servers.kafka.start()
    deployment.settle()
    assert not problems_in(deployment)


def test_the_verifier_notices_a_lost_answer(traffic):
    lost = event("q0", 10**5, course="chaos", student="class0-student0", response="d")
    journal = traffic.deployment.folder / "acknowledged.jsonl"
    kept = journal.read_bytes()
    journal.write_bytes(kept + json.dumps(lost).encode())
    found = problems_in(traffic.deployment)
    journal.write_bytes(kept)
    assert any(problem.startswith("class0-student0: the profile has") for problem in found)
