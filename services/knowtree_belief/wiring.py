"""Adds belief's calls to a server, whether that is embedded or on Kafka."""

from typing import NamedTuple

from knowtree.contracts import calls
from knowtree.engine.cache import Cache
from knowtree.runtime.server import Server
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Log, Store
from knowtree_belief.arrivals import Arrivals
from knowtree_belief.asking import Asker
from knowtree_belief.classes import Classes
from knowtree_belief.drift import Drift
from knowtree_belief.loading import Loader
from knowtree_belief.rollups import Rollups
from knowtree_belief.students import LookUp, Students


class Engine(NamedTuple):
    """What queries, class views and the stream share. The loader is used only on the worker."""

    loader: Loader
    worker: Worker
    arrivals: Arrivals
    drift: Drift


def engine_on(
    catalog: Catalog,
    log: Log,
    store: Store,
    worker: Worker,
    cache_bytes: int,
    arrivals: Arrivals | None = None,
) -> Engine:
    loader = Loader(catalog, store, log.erasures, Cache(cache_bytes))
    return Engine(loader, worker, arrivals or Arrivals(), Drift(catalog, store, worker))


def add_calls(
    server: Server, engine: Engine, log: Log, reader: Worker, look_up: LookUp | None
) -> Students:
    """Reads of the store that pass the cache by are on `reader`."""
    students = Students(Asker(engine.loader, log, engine.worker, engine.arrivals), look_up)
    classes = Classes(engine.loader, log, engine.worker, reader)
    rollups = Rollups(classes.served, engine.loader.store, reader)
    server.add(
        {
            calls.GET_PROFILE: students.profile,
            calls.GET_PROFILES: students.profiles,
            calls.PREDICT_ITEM: students.predict,
            calls.PREDICT_ITEMS: students.predictions,
            calls.CHOOSE_NEXT_ITEM: students.next_item,
            calls.CHOOSE_NEXT_ITEMS: students.next_items,
            calls.EXPLAIN: students.explain,
            calls.RECOMMEND: students.recommend,
            calls.LIST_GROUPS: classes.groups,
            calls.GET_CLASS: classes.view,
            calls.LIST_JUDGING: classes.judging,
            calls.ANALYSE_ITEMS: classes.analysis,
            calls.FIND_BIAS: classes.bias,
            calls.LIST_REGRADED: classes.regraded,
            calls.GET_RESULT: students.result,
            calls.GET_PROGRESS: students.progress,
            calls.GET_SUMMARY: rollups.summary,
            calls.GET_GROUP_PROGRESS: rollups.progress,
            calls.MEASURE_COHORT: rollups.cohort,
            calls.PREDICT_PAPER: students.predict_paper,
            calls.PREDICT_CLASS_PAPER: classes.predict_paper,
            calls.MARK_PAPER: students.mark_paper,
        }
    )
    return students
