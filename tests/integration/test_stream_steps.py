"""Belief's steps on a real Redis, in orders that a fault only sometimes brings about."""

import secrets
import time
from contextlib import closing

import pytest
from aiokafka import ConsumerRecord

import knowtree
from knowtree import Verdicts
from knowtree.engine.cache import Cache
from knowtree.errors import UnavailableError
from knowtree.evidence import entries
from knowtree.network.parameters import Parameters
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.kafka import framing
from knowtree.storage.kafka.progress import Progress, parse
from knowtree.storage.redis.partitions import Partitions, State
from knowtree.storage.settings import Settings
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_belief.loading import Loader
from knowtree_belief.stream import applying, outbox, reporting
from knowtree_belief.stream.applying import Applier, Batch
from knowtree_belief.stream.lease import Lease
from knowtree_belief.stream.reporting import Reporter
from knowtree_belief.stream.sweeping import Sweeper
from tests.builders import answer, bank, believing, logged

FORGETFUL = Parameters(fade=(2.0, 2.0))


class Steps:
    """One partition's worker, without Kafka."""

    def __init__(self, log, catalog, redis, cache_bytes):
        self.catalog, self.redis, self._erasures = catalog, redis, log.erasures
        self.cache, self.log = Cache(cache_bytes), log
        loader = Loader(catalog, log, log.erasures, self.cache)
        reporter = Reporter(loader, redis)
        self.applier = Applier(loader, reporter, redis)
        self.sweeper = Sweeper(reporter, log.erasures, redis)
        state = redis.claim([0], "first")[0]
        self.lease = Lease.taken(0, state, Progress(bound=0, swept=catalog.position), 0)
        redis.set(0, "first", "floor", self.lease.floor)
        self.fold, self.events, self.published = Verdicts(), [], 0

    def apply(self, events, is_behind=False, age=0):
        records, logged_at = [], int(1000 * (time.time() - age))
        for offset, event in enumerate(events, self.lease.applied):
            body = entries.pack(logged(event))
            key, value = self._erasures.digest(body), framing.head(1) + body
            records.append(ConsumerRecord("", 0, offset, logged_at, 0, key, value, None, 0, 0, ()))
        end = self.lease.applied + len(events)
        outcome = self.applier.apply([Batch(self.lease, records, end, is_behind)])
        self._take(outcome.events.by_partition[0])
        self.lease.applied, self.lease.progress.published = end, outcome.published[0]
        self.events += events
        return outcome

    def sweep(self):
        events, self.lease.progress = self.sweeper.step(self.lease)
        self._take(events)
        return len(events)

    def _take(self, events):
        self.published += len(events)
        for key, value, _ in events:
            self.fold.add(key, value)

    def is_right(self, student):
        own = [event for event in self.events if event.student == student]
        nodes = believing(self.catalog.model("course"), own).profile()
        tested = {(n["kind"], n["node"]): n["verdict"] for n in nodes if n["answers"]}
        return self.fold.standings()["course", student].verdicts == tested


@pytest.fixture
def steps(request, servers, tmp_path):
    redis = Partitions(Settings(secret="s" * 32, redis=servers.redis.url), secrets.token_hex(4))
    with closing(SqliteBackend(tmp_path / "log")) as log, closing(redis.connection):
        catalog = Catalog(log, Artifacts(tmp_path))
        catalog.create(knowtree.load(bank(12)).course, None, 0)
        yield Steps(log, catalog, redis, getattr(request, "param", 2**24))


def late_bloomer(student):
    """Not mastered under the priors, and better than that once wrong answers fade."""
    return [answer(f"A{n}", n, student=student, correct=n >= 8) for n in range(12)]


def test_an_answer_that_comes_before_the_sweep_carries_the_models_effect(steps):
    steps.apply(late_bloomer("s"))
    steps.catalog.change_parameters("course", FORGETFUL, 0)
    assert not steps.is_right("s")
    steps.apply([answer("B0", 20)])
    assert steps.is_right("s")


def test_a_students_answers_in_one_batch_share_an_event_and_keep_their_order(steps):
    turns = zip(*(late_bloomer(f"s{n}") for n in range(100)), strict=True)
    steps.apply([event for turn in turns for event in turn])
    assert steps.published == 100
    refs = [member.ref for member in steps.redis.roster(0)]
    for stored in steps.redis.read({0: refs})[0][1]:
        positions = [entry.position for entry in entries.unpack_entries(*stored)]
        assert positions == sorted(positions) and len(positions) == 12


def test_in_a_backlog_answers_are_stored_at_once_and_share_one_later_event(steps):
    steps.apply(late_bloomer("t"))
    for event in late_bloomer("s"):
        steps.apply([event], is_behind=True)
    assert steps.redis.states([0])[0].applied == 24
    assert (steps.published, steps.lease.progress.published) == (1, 12)
    steps.apply([])
    assert (steps.published, steps.lease.progress.published) == (2, 24)
    assert steps.is_right("s")


def test_a_step_that_empties_the_outbox_leaves_nothing_due(steps, monkeypatch):
    """Or the stream would poll without a pause until the next record came."""
    monkeypatch.setattr(reporting, "STUDENTS_AT_ONCE", 2)
    monkeypatch.setattr(applying, "MOST_EVENTS", 1)
    steps.apply([answer("A0", student=student) for student in "st"], is_behind=True)
    assert not steps.apply([]).has_more_due and steps.published == 2


@pytest.mark.parametrize(("age", "wait"), [(-60, 5), (0, 5), (12, 12), (3600, 30)])
def test_an_event_waits_as_long_as_its_answer_did_within_limits(steps, monkeypatch, age, wait):
    now = time.monotonic()
    monkeypatch.setattr(outbox, "monotonic", lambda: now)
    steps.apply(late_bloomer("s"), is_behind=True, age=age)
    now += wait - 1
    steps.apply(late_bloomer("t"), is_behind=True)
    assert steps.published == 0
    now += 2
    steps.apply([], is_behind=True)
    assert (steps.published, steps.lease.progress.published) == (1, 12)
    assert steps.is_right("s")


@pytest.mark.parametrize("steps", [0, 100_000], indirect=True)
def test_a_backlog_that_outgrows_the_cache_loses_no_change_of_verdict(steps):
    students = [f"s{n}" for n in range(400)]
    for turn in zip(*map(late_bloomer, students), strict=True):
        steps.apply(list(turn[:30]), is_behind=True)
        steps.apply(list(turn[30:]), is_behind=True)
        assert not steps.cache.is_overfull
    steps.apply([])
    assert all(map(steps.is_right, students[::20]))


def test_a_waiting_event_is_right_after_the_model_has_changed_and_changed_back(steps):
    first, *rest = late_bloomer("s")
    steps.apply([first])
    steps.apply(rest, is_behind=True)
    steps.catalog.change_parameters("course", FORGETFUL, 0)
    assert steps.sweep() == 1
    steps.catalog.change_parameters("course", Parameters(), 1)
    steps.apply([])
    assert steps.is_right("s")


def test_a_student_who_is_erased_while_their_event_waits_gets_none(steps):
    steps.apply(late_bloomer("s") + late_bloomer("t"), is_behind=True)
    steps.log.erase(steps.log.erasures.marker("s"))
    steps.apply([])
    assert list(steps.fold.standings()) == [("course", "t")]
    assert steps.lease.progress.published == 24


def test_a_worker_that_has_lost_its_partition_publishes_no_waiting_event(steps):
    steps.apply(late_bloomer("s"), is_behind=True)
    steps.redis.claim([0], "second")
    with pytest.raises(UnavailableError):
        steps.apply([])


def test_a_sweep_resumes_from_its_cursor_and_outlasts_other_changes(steps):
    students = [f"s{n}" for n in range(700)]
    steps.apply([event for student in students for event in late_bloomer(student)])
    steps.catalog.change_parameters("course", FORGETFUL, 0)
    first = steps.sweep()
    steps.catalog.pin("course", True)
    assert (first, steps.sweep(), steps.sweep(), steps.lease.progress.swept) == (500, 200, 0, 2)
    assert (steps.sweep(), steps.lease.progress.swept) == (0, 3)
    assert all(map(steps.is_right, students[::50]))


def test_verdicts_from_an_earlier_releases_priors_are_published_again(steps):
    steps.apply(late_bloomer("s") + late_bloomer("t"))
    for standing in steps.fold.standings().values():
        standing.verdicts["competency", "T > A"] = "mastered"
    note = '{"published":24,"bound":24,"swept":1,"toward":0,"cursor":"","version":1}'
    steps.lease.progress = parse(24, note)
    steps.apply([answer("B0", 20)])
    assert steps.is_right("s") and not steps.is_right("t")
    assert (steps.sweep(), steps.sweep()) == (2, 0) and steps.is_right("t")
    assert not parse(25, steps.lease.progress.note()).owes_sweep(1)


def test_resending_gives_a_new_consumer_every_student_once(steps):
    steps.apply(late_bloomer("s") + late_bloomer("t"))
    steps.fold = Verdicts()
    steps.catalog.pin("course", True)
    assert steps.sweep() == 0
    steps.catalog.resend("course")
    assert (steps.sweep(), steps.sweep()) == (2, 0)
    assert steps.is_right("s") and steps.is_right("t")
    steps.catalog.pin("course", False)
    assert steps.sweep() == 0


def test_an_entry_that_redis_refused_stays_in_no_cached_student(steps):
    steps.apply(late_bloomer("s"))
    steps.redis.claim([0], "second")
    with pytest.raises(UnavailableError):
        steps.apply([answer("B0", 20)])
    assert steps.cache.student("course", "s").count == 0


def test_a_worker_that_has_lost_its_partition_can_neither_write_nor_sweep(steps):
    steps.apply(late_bloomer("s"))
    steps.catalog.change_parameters("course", FORGETFUL, 0)
    before = steps.redis.claim([0], "second")
    for step in (steps.sweep, lambda: steps.apply([answer("B0", 20)])):
        with pytest.raises(UnavailableError, match="another worker"):
            step()
    assert steps.redis.states([0]) == before


def test_a_refill_is_served_only_at_the_logs_end_where_compaction_may_have_moved_an_answer():
    refill = Lease.taken(0, State(applied=40), Progress(published=100, bound=110), end=500)
    resumed = Lease.taken(0, State(applied=105), Progress(published=100, bound=110), end=500)
    assert (refill.start, refill.floor, refill.doubt) == (40, 500, 500)
    assert (resumed.start, resumed.floor, resumed.doubt) == (100, 110, 110)
