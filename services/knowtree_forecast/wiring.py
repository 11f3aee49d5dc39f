"""Adds forecast's calls to a server, whether that is embedded or on Kafka."""

from knowtree.contracts import calls
from knowtree.grades.model import GradeModel
from knowtree.runtime.live import Live
from knowtree.runtime.options import Options
from knowtree.runtime.server import Background, Server
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Log, Store
from knowtree.storage.registry import Registry
from knowtree_forecast.forecasting import Forecaster


def add_calls(
    server: Server, registry: Registry, log: Log, store: Store, worker: Worker, options: Options
) -> list[Background]:
    """The registry and the store are used on `worker`. Returns what must run beside the calls."""
    models = Live[GradeModel]("forecast", registry, worker)
    forecaster = Forecaster(models, log, store, worker, options.cache_bytes // 2)
    server.add({calls.FORECAST_GRADES: forecaster.forecast, calls.LIST_AT_RISK: forecaster.at_risk})
    return [models]
