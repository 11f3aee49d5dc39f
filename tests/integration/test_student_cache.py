"""The engine's one cache, behind the handlers that share it."""

import asyncio
import gc
import tracemalloc
from contextlib import closing

import pytest

import knowtree
from knowtree.contracts.classes import ClassQuery
from knowtree.contracts.queries import PredictionQuery, ProfileQuery
from knowtree.errors import NotFoundError, UnavailableError
from knowtree.evidence import copies
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_belief.asking import Asker
from knowtree_belief.classes import Classes
from knowtree_belief.students import Students
from knowtree_belief.wiring import engine_on
from knowtree_ingest.losses import losses
from tests.builders import answer, bank, logged

LIMIT = 400_000


class Replica:
    def __init__(self, log, catalog, worker):
        self.log, self.catalog, self.worker = log, catalog, worker
        engine = engine_on(catalog, log, log, worker, LIMIT)
        self.cache = engine.loader.cache
        self.students = Students(Asker(engine.loader, log, worker, engine.arrivals))
        self.classes = Classes(engine.loader, log, worker, worker)

    def profile(self, student="s"):
        return self.students.profile(ProfileQuery(course="course", student=student))


@pytest.fixture
def replica(tmp_path, as_owner):
    with closing(SqliteBackend(tmp_path / "log")) as log, Worker() as worker:
        catalog = Catalog(log, Artifacts(tmp_path))
        catalog.create(knowtree.load(bank(60)).course, None, 0)
        yield Replica(log, catalog, worker)


@pytest.mark.parametrize("each", [0, 10, 60])
def test_the_cache_holds_about_as_many_bytes_as_its_limit(replica, each):
    students = [f"s{n}" for n in range(600)]
    replica.log.append(
        [logged(answer(f"A{n}", n, student=s)) for s in students for n in range(each)]
    )

    async def ask():
        for student in students:
            await replica.profile(student)

    asyncio.run(replica.profile("s0"))
    tracemalloc.start()
    asyncio.run(ask())
    gc.collect()
    full = tracemalloc.get_traced_memory()[0]
    assert 0.8 * LIMIT < replica.cache.held <= LIMIT
    replica.cache.clear()
    freed = full - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.4 * LIMIT < freed < 1.05 * LIMIT


def test_while_the_log_is_away_only_the_calls_that_need_it_wait(replica, monkeypatch):
    async def check():
        is_back = asyncio.Event()

        async def away():
            await is_back.wait()
            raise UnavailableError("no answer")

        unknown = PredictionQuery(course="course", student="s", item="nope")
        with pytest.raises(NotFoundError):
            await replica.students.predict(unknown)
        monkeypatch.setattr(replica.log, "refreshed", away)
        monkeypatch.setattr(replica.log, "refresh", None)
        asked = [replica.classes.view(ClassQuery(course="course")) for _ in range(20)]
        asked += [replica.students.predict(unknown) for _ in range(20)]
        waiting = asyncio.gather(*asked, return_exceptions=True)
        for _ in range(3):
            assert (await replica.profile())["nodes"]
        assert not waiting.done()
        is_back.set()
        assert {type(error) for error in await waiting} == {UnavailableError}

    asyncio.run(check())


@pytest.mark.parametrize("field", ["revision", "duration"], ids=["revisions", "conflicts"])
def test_each_version_of_one_id_costs_the_same_however_many_came_before(
    replica, monkeypatch, field
):
    """Counted in SQLite's own steps and in outcomes that are unpacked, and not in seconds."""
    work, unpack = [], copies.unpack_outcome
    monkeypatch.setattr(copies, "unpack_outcome", lambda packed: work.append(1) or unpack(packed))

    def cost(numbers):
        before = len(work)
        for n in numbers:
            replica.log._db.set_progress_handler(lambda: work.append(1), 10)
            replica.log.append([logged(answer(**{field: n}))])
            replica.log._db.set_progress_handler(None, 0)
            asyncio.run(replica.profile())
        return len(work) - before

    replica.cache._capacity = 2**30
    early = cost(range(20))
    replica.log.append([logged(answer(**{field: n})) for n in range(20, 4000)])
    asyncio.run(replica.profile())
    assert 0 < cost(range(4000, 4020)) < 1.5 * early


def test_counting_what_a_change_loses_lets_other_calls_through(replica):
    events = [answer(f"A{n}", n, student=f"s{s}") for s in range(500) for n in range(40)]
    replica.log.append(list(map(logged, events)))
    old, new = replica.catalog.model("course").course, knowtree.load(bank(30)).course

    async def check():
        counting, turns = asyncio.create_task(losses(replica.log, replica.worker, old, new)), 0
        while not counting.done():
            await replica.worker.run(replica.log.append, [logged(answer(course="other"))])
            turns += 1
        return turns, counting.result()

    turns, [sentence] = asyncio.run(check())
    assert turns >= 5 and "item is removed: 5,000" in sentence
