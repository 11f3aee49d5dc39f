import gc
import os

import filelock
import pytest
from hypothesis import HealthCheck, settings

from knowtree import difficulty, points
from knowtree.runtime.access import OWNER, acting_as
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
# The workers keep every core busy, so more threads for torch would only spin.
os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(100_000)
_TRAINING_FILES = ("test_bank_facts", "test_difficulty", "test_onnx", "test_points")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The three long groups start at once, and the other files go to whichever worker is free."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))
    items.sort(key=_turn_of)


def _turn_of(item):
    """Unit tests are short, so they come last and keep every worker busy to the end."""
    if _group_of(item) in ("faults", "kafka", "torch"):
        return 0
    return 2 if item.path.parent.name == "unit" else 1


def _group_of(item):
    """A worker takes long to start Kafka, and to export its first model from torch."""
    needs = {*item.fixturenames, *item.keywords}
    if item.path.stem == "test_faults":
        return "faults"
    if needs & {"servers", "open_backend", "on_kafka"}:
        return "kafka"
    trains = needs & {"tiny_encoder", "points_file"} or item.path.stem in _TRAINING_FILES
    return "torch" if trains and "browser" not in needs else item.path.stem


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


def _made_once(name, make, tmp_path_factory):
    """Under xdist the workers' folders have one parent, and they share what the first one makes."""
    folder = tmp_path_factory.getbasetemp()
    path = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / name
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            make(path)
    return path


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return str(_made_once("encoder", save_tiny_encoder, tmp_path_factory))


@pytest.fixture(scope="session")
def difficulty_file(tiny_encoder, points_file, tmp_path_factory):
    """With an encoder and a textbook, whether or not they help.

    One worker makes both files, since a process takes long over its first export.
    """

    def train(path):
        from knowtree.training.candidates import Candidate
        from knowtree.training.difficulty import Study

        examples = difficulty.read_examples(questions(60))
        materials = difficulty.prepare(examples, TEXTBOOK, encoder=tiny_encoder)
        study = Study(examples, materials, "encoder")
        study.candidates = [Candidate("encoder", textbook=True)]
        difficulty.save(study.best(lambda _: None).model, path)

    return _made_once("difficulty.zip", train, tmp_path_factory)


@pytest.fixture(scope="session")
def points_file(tmp_path_factory):
    def train(path):
        points.save(points.train(smooth_rule(800)).model, path)

    return _made_once("points.zip", train, tmp_path_factory)
