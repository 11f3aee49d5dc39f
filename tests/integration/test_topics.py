"""Setting up, and the settings that the services refuse to start with."""

import json

import pytest
from aiokafka.admin import NewPartitions, RecordsToDelete

from knowtree import Answer, Verdicts
from tests.builders import EXAMPLE, event
from tests.stack.deployment import Deployment
from tests.stack.hosts import until


@pytest.fixture
def deployment(servers, tmp_path):
    with Deployment(servers, tmp_path, partitions=2) as created:
        yield created


def refusal(deployment, service="belief", **settings):
    return deployment.run(
        "run", service, "--port", 0, "--grpc-port", 0, check=False, **settings
    ).stderr


def test_creating_twice_changes_nothing(deployment):
    assert "run `knowtree topics create`" in refusal(deployment, prefix="twice")
    first = deployment.run("topics", "create", "--partitions", 3, prefix="twice")
    again = deployment.run("topics", "create", prefix="twice")
    assert "twice.answers, twice.catalog, twice.evidence, twice.grades" in first.stdout
    assert "there already" in again.stdout and "keeps its 3 partitions" in again.stderr
    assert len(deployment.run("status", prefix="twice").stdout.splitlines()) == 1 + 3


@pytest.mark.parametrize(
    ("service", "topic", "setting", "value"),
    [
        ("ingest", "evidence", "cleanup.policy", "delete"),
        ("belief", "evidence", "cleanup.policy", "compact,delete"),
        ("belief", "catalog", "retention.ms", "86400000"),
        ("ingest", "answers", "cleanup.policy", "compact"),
    ],
)
def test_a_topic_that_would_drop_records_is_refused(deployment, service, topic, setting, value):
    deployment.platform.configure(topic, {setting: value})
    assert f"{topic} has {setting}={value}, which would" in refusal(deployment, service)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"secret": "another secret, of enough length."}, "not the one that the topics"),
        ({"secret": "hunter2"}, "KNOWTREE_SECRET: Value should have at least 32"),
        ({"token": ""}, "set KNOWTREE_TOKEN"),
        ({"artifacts": ""}, "set KNOWTREE_ARTIFACTS"),
        ({"redis": "hunter2@localhost"}, "redis:// or rediss://"),
        ({"kafka": "127.0.0.1:port"}, "KNOWTREE_KAFKA"),
        ({"kafka_username": "u", "kafka_password": "hunter2", "kafka_mechanism": "PLAIN"}, "TLS"),
    ],
)
def test_a_bad_setting_is_named_and_not_shown(deployment, settings, message):
    said = refusal(deployment, **settings)
    assert message in said and "hunter2" not in said


def test_a_redis_that_evicts_is_refused(deployment, servers):
    servers.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        assert "set it to noeviction" in refusal(deployment)
    finally:
        servers.redis.client.config_set("maxmemory-policy", "noeviction")


def test_replicas_beyond_the_partitions_stand_by_and_answer_queries(servers, tmp_path):
    with Deployment(servers, tmp_path, partitions=1) as crowded:
        with crowded.scale(ingest=2, belief=2).client() as client:
            client.publish_course("course", EXAMPLE.read_bytes())
        crowded.platform.produce([json.dumps(event("bis-1")).encode()])
        for replica in crowded.replicas[::2]:
            logs = [each.log for each in crowded.of(replica.service)]
            until(lambda logs=logs: any("partitions []" in log.read_text() for log in logs), "it")
        crowded.settle()
        for replica in crowded.of("belief"):
            reply = replica.http.get("profile", params={"course": "course", "student": "s"})
            assert reply.json()["nodes"][0]["answers"] == 1
        crowded.scale(ingest=0, belief=0)


def test_answers_that_expired_unread_are_reported(deployment):
    platform = deployment.platform
    platform.produce([b"{}"] * 3, partition=1)
    expired = {platform.place("answers", 1): RecordsToDelete(2)}
    platform.administer(lambda admin: admin.delete_records(expired))
    [ingest] = deployment.scale(ingest=1).replicas
    until(lambda: "2 records of answers partition 1 expired" in ingest.log.read_text(), "it", 20)


def test_rewinding_belief_publishes_every_student_again(deployment):
    def standings(records):
        fold = Verdicts()
        for record in records:
            fold.add(record.key, record.value)
        return fold.standings()

    with deployment.scale(ingest=1, belief=1).client() as client:
        client.publish_course("course", EXAMPLE.read_bytes())
        for item in ("bis-1", "rk-1"):
            client.submit(Answer(**event(item, student=s)) for s in "abcd")
            deployment.settle()
    before = deployment.scale(belief=0).platform.read("mastery")
    deployment.platform.rewind("belief", "evidence", 2)
    deployment.scale(belief=1).settle()
    seen = {(record.partition, record.offset) for record in before}
    after = [r for r in deployment.platform.read("mastery") if (r.partition, r.offset) not in seen]
    assert standings(after) == standings(before) and len(standings(before)) == 4


def test_added_partitions_are_refused_and_a_copy_grows_the_log(deployment, servers, tmp_path):
    students = [f"s{n}" for n in range(20)]

    def profiles(services):
        services.scale(ingest=1, belief=1).settle()
        with services.client() as client:
            return [client.profile("course", s) | {"position": 0} for s in students]

    with deployment.scale(ingest=1, belief=1).client() as client:
        client.publish_course("course", EXAMPLE.read_bytes())
        client.submit(Answer(**event(f"bis-{n}", student=s)) for s in students for n in (1, 2))
        client.publish_course(
            "course", EXAMPLE.read_bytes().replace(b"y: 1.5", b"y: 2"), replaces=1, confirm=True
        )
        client.erase("s0")
    before = profiles(deployment)
    deployment.scale(ingest=0, belief=0)
    more = {deployment.platform.topic("evidence"): NewPartitions(5)}
    deployment.platform.administer(lambda admin: admin.create_partitions(more))
    for service in ("ingest", "belief"):
        assert "has 5 partitions, but was created with 2" in refusal(deployment, service)
    for _ in range(2):
        assert "38 events" in deployment.run("topics", "copy", "grown", "--partitions", 5).stdout
    with Deployment(servers, tmp_path, **deployment.settings | {"prefix": "grown"}) as grown:
        assert profiles(grown) == before and len(grown.survey().partitions) == 5
        fold = Verdicts()
        grown.platform.read("mastery", lambda record: fold.add(record.key, record.value))
        assert sorted(student for _, student in fold.standings()) == sorted(students[1:])
    deployment.platform.produce([json.dumps(event()).encode()])
    assert "has not read" in deployment.run("topics", "copy", "late", check=False).stderr
