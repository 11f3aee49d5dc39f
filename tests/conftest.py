import gc
import os

import filelock
import pytest
import torch
from hypothesis import HealthCheck, settings

from knowtree import difficulty, points
from knowtree.runtime.access import OWNER, acting_as
from knowtree.training.candidates import Candidate
from knowtree.training.difficulty import Study
from tests.browser import chromium
from tests.item_builders import TEXTBOOK, questions, save_tiny_encoder, smooth_rule
from tests.peers import Issuer
from tests.server import Server
from tests.stack.deployment import Deployment
from tests.stack.servers import running

# Such as those of `. .stack/env`, which would lead every command to another server.
for name in [name for name in os.environ if name.startswith("KNOWTREE_")]:
    del os.environ[name]

settings.register_profile(
    "knowtree",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("knowtree")
torch.set_num_threads(1)
gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each group has a worker. Those on Kafka spend much of their time waiting."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))


def _group_of(item):
    """The faults have a Kafka of their own, and share a worker with most of the training."""
    if item.path.stem in ("test_faults", "test_onnx", "test_difficulty", "test_demo"):
        return "faults"
    on_kafka = {"servers", "open_backend"} & {*item.fixturenames} or "on_kafka" in item.keywords
    return "kafka" if on_kafka else "local"


@pytest.fixture(scope="session")
def issuer():
    with Issuer() as started:
        yield started


@pytest.fixture(scope="session")
def server(tmp_path_factory, issuer):
    with Server(tmp_path_factory.mktemp("server") / "data", KNOWTREE_ISSUER=issuer.url) as started:
        yield started


@pytest.fixture
def as_owner():
    """For a test that calls handlers itself."""
    with acting_as(OWNER):
        yield


@pytest.fixture(scope="module")
def browser():
    """Playwright holds this thread's event loop, so it must not outlive the module."""
    with chromium() as started:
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


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def difficulty_file(tiny_encoder, tmp_path_factory):
    """With an encoder and a textbook, whether or not they help."""
    # Under xdist, the workers' folders have one parent, and they share what the first one trains.
    folder = tmp_path_factory.getbasetemp()
    path = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "difficulty.zip"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            examples = difficulty.read_examples(questions(60))
            materials = difficulty.prepare(examples, TEXTBOOK, encoder=tiny_encoder)
            study = Study(examples, materials, "encoder")
            study.candidates = [Candidate("encoder", textbook=True)]
            difficulty.save(study.best(lambda _: None).model, path)
    return path


@pytest.fixture(scope="session")
def points_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("points") / "model.zip"
    points.save(points.train(smooth_rule(800)).model, path)
    return path
