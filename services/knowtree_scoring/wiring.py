"""Adds scoring's calls to a server, whether that is embedded or on Kafka."""

from typing import Any

from knowtree.contracts import calls
from knowtree.runtime.live import Live
from knowtree.runtime.options import Options
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.registry import Registry
from knowtree_scoring.suggesting import Scorer


def add_calls(
    server: Server, registry: Registry, worker: Worker, options: Options
) -> tuple[Scorer, list[Background]]:
    """The registry is used on `worker`. The list is of work that must run beside the calls."""
    models: Live[Any] = Live("points", registry, worker, options.points)
    scorer = Scorer(models, registry.catalog, worker)
    server.add(
        {
            calls.SUGGEST_POINTS: lambda asked: scorer.suggest(asked.items, asked.total),
            calls.LIST_ITEMS: lambda asked: scorer.items(asked.course),
            calls.ASSEMBLE_PAPERS: scorer.assemble,
        }
    )
    return scorer, [models]
