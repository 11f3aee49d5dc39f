import pytest
from hypothesis import HealthCheck, settings

from tests.server import Server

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
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
