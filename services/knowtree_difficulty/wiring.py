"""Adds difficulty's calls to a server, whether that is embedded or on Kafka."""

from typing import Any

from knowtree.contracts import calls
from knowtree.runtime.live import Live
from knowtree.runtime.options import Options
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.registry import Registry
from knowtree_difficulty.predicting import Predictor
from knowtree_difficulty.priors import Priors


def add_calls(
    server: Server, registry: Registry, worker: Worker, options: Options
) -> tuple[Predictor, list[Background]]:
    """The registry is used on `worker`. The list is of work that must run beside the calls."""
    models: Live[Any] = Live("difficulty", registry, worker, options.difficulty, options.threads)
    predictor = Predictor(models)
    server.add(
        {
            calls.PREDICT_DIFFICULTY: lambda asked: predictor.ask(asked.items),
            calls.LIST_SUMMARIES: lambda asked: predictor.summaries(asked.chapter),
        }
    )
    return predictor, [models, Priors(registry.catalog, worker, predictor)]
