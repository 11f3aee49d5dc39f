import pytest
from hypothesis import HealthCheck, settings

from tests.server import Server
from tests.stack.deployment import Deployment
from tests.stack.servers import running

settings.register_profile(
    "knowtree",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("knowtree")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server") / "data") as started:
        yield started


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Kafka and Redis: containers where a Docker engine answers, and else local processes."""
    with running(tmp_path_factory.mktemp("servers")) as both:
        yield both


@pytest.fixture(scope="module")
def services(servers, tmp_path_factory):
    """Two replicas of ingest and one of belief, on the servers."""
    with Deployment(servers, tmp_path_factory.mktemp("services"), partitions=3) as deployment:
        yield deployment.scale(ingest=2, belief=1)
