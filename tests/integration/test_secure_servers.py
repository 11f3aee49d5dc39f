"""Kafka with SASL over TLS, Redis with TLS, and Redis Cluster."""

import pytest

from knowtree import Answer
from tests.builders import EXAMPLE, event
from tests.stack.deployment import Deployment
from tests.stack.hosts import free_port, until
from tests.stack.servers import Redis


@pytest.fixture
def secure(servers):
    kafka, redis = servers
    return {
        "kafka": f"127.0.0.1:{kafka.secure_port}",
        "kafka_tls": True,
        "kafka_ca": kafka.authority,
        "kafka_username": "knowtree",
        "kafka_password": kafka.password,
        "redis": f"rediss://:{redis.password}@127.0.0.1:{redis.secure_port}",
        "redis_ca": redis.authority,
    }


def use(deployment):
    """Every Redis script, and both ways in. Returns each student's count of answers."""
    with deployment.scale(ingest=1, belief=1).client() as client:
        client.publish_course("course", EXAMPLE.read_bytes())
        client.submit(Answer(**event("bis-1", student=s, response=1.5)) for s in "abcdef")
        deployment.platform.produce(
            [Answer(**event("bis-2", student="a")).model_dump_json().encode()]
        )
        client.publish_course(
            "course", EXAMPLE.read_bytes().replace(b"y: 1.5", b"y: 2"), replaces=1, confirm=True
        )
        client.erase("f")
        deployment.settle()
        return [client.profile("course", s)["nodes"][0]["answers"] for s in "abcdef"]


def test_the_services_work_over_tls_with_passwords(servers, tmp_path, secure):
    with Deployment(servers, tmp_path, **secure) as deployment:
        assert use(deployment) == [2, 1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kafka_password": "wrong"}, "cannot connect to Kafka"),
        ({"kafka_ca": ""}, "certificate verify failed"),
        ({"redis_ca": ""}, "certificate verify failed"),
    ],
)
def test_a_wrong_password_or_an_unknown_certificate_is_refused(
    servers, tmp_path, secure, change, message
):
    with Deployment(servers, tmp_path, **secure) as deployment:
        said = deployment.run("status", check=False, **change).stderr
    assert message in said and servers.redis.password not in said


def test_the_keys_suit_a_cluster(servers, tmp_path):
    """One node holds every slot, and refuses a call across slots as any cluster does."""
    options = ["--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1"]
    with Redis(tmp_path / "redis", *options, "--cluster-port", str(free_port())) as cluster:
        cluster.client.execute_command("CLUSTER ADDSLOTSRANGE 0 16383")
        until(lambda: cluster.client.cluster("INFO")["cluster_state"] == "ok", "the cluster")
        with Deployment(servers, tmp_path, redis=cluster.url, redis_cluster=True) as deployment:
            assert use(deployment) == [2, 1, 1, 1, 1, 0]
            said = deployment.run("run", "belief", check=False, redis_cluster=False).stderr
        slots = {cluster.client.cluster("KEYSLOT", key) for key in cluster.client.scan_iter()}
    assert len(slots) == 4 and "KNOWTREE_REDIS_CLUSTER=true" in said
