"""The services that are wired alike in the embedded server and on Kafka.

Each call adds one to the front, and returns what must run beside it. A registry is used on the
worker that comes with it.
"""

from typing import TYPE_CHECKING

from knowtree.backends.interfaces import Board, Log, Store
from knowtree.catalog import Catalog
from knowtree.grades.model import GradeModel
from knowtree.registry import Registry
from knowtree.transport.live import Live
from knowtree.transport.worker import Worker
from knowtree_belief.classes import Classes
from knowtree_belief.drift import Drift
from knowtree_belief.students import Students
from knowtree_cli.resources import Background, Resources
from knowtree_cli.serving import Front
from knowtree_difficulty.predicting import Predictor
from knowtree_difficulty.priors import Priors
from knowtree_forecast.forecasting import Forecaster
from knowtree_scoring.suggesting import Scorer
from knowtree_training.brief import Place
from knowtree_training.claims import Claims
from knowtree_training.jobs import Queue
from knowtree_training.runner import Runner
from knowtree_training.schedule import Schedule
from knowtree_training.versions import Versions

if TYPE_CHECKING:
    from knowtree.items.points import PointsModel


def belief(
    front: Front,
    catalog: Catalog,
    log: Log,
    store: Store,
    worker: Worker,
    reader: Worker,
    cache_bytes: int,
) -> tuple[Students, Drift]:
    """Classes are read on `reader`, and have a third of the cache."""
    students = Students(catalog, log, store, worker, cache_bytes * 2 // 3)
    front.add_belief(students, Classes(catalog, log, store, worker, reader, cache_bytes // 3))
    return students, Drift(catalog, store, worker)


def difficulty(
    front: Front, registry: Registry, worker: Worker, given: Resources
) -> tuple[list[Background], Predictor]:
    models = Live("difficulty", registry, worker, given.difficulty_model(), given.threads)
    front.add_difficulty(predictor := Predictor(models))
    return [models, Priors(registry.catalog, worker, predictor)], predictor


def scoring(
    front: Front, registry: Registry, worker: Worker, given: Resources
) -> tuple[Live[PointsModel], Scorer]:
    models = Live("points", registry, worker, given.points_model())
    front.add_scoring(scorer := Scorer(models, registry.catalog, worker))
    return models, scorer


def forecast(
    front: Front, registry: Registry, worker: Worker, given: Resources, log: Log, store: Store
) -> Background:
    models = Live[GradeModel]("forecast", registry, worker)
    front.add_forecast(Forecaster(models, log, store, worker, given.cache_bytes // 2))
    return models


def training(
    front: Front,
    registry: Registry,
    worker: Worker,
    given: Resources,
    board: Board,
    place: Place,
    lease_seconds: float,
) -> list[Background]:
    queue = Queue(board, registry.catalog, worker)
    front.add_training(queue, Versions(registry, worker))
    runner = Runner(Claims(board, lease_seconds), registry, worker, place)
    return [runner, Schedule(given.schedule, queue, board, registry, worker)]
