"""The registry, the rule for going live, and workers' claims, on SQLite."""

import asyncio
import json
import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree import Grade, JobRequest, Label, forecast
from knowtree.contracts.jobs import Job, uploaded
from knowtree.contracts.versions import PRIORS, Manifest, Shelf, short
from knowtree.course.details import text_digest
from knowtree.errors import ConflictError, DamagedError
from knowtree.evidence.entries import unpack_outcome
from knowtree.formats.files.stored import dump_parameters
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.network.parameters import Parameters, TextPrior
from knowtree.runtime.live import Live
from knowtree.runtime.worker import Worker
from knowtree.storage import job_table
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.registry import Registry
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree.storage.sqlite.reader import SqliteReader
from knowtree_training.claims import Claims, LostError
from knowtree_training.promotion import promote
from knowtree_training.trainers.sampling import Sample
from knowtree_training.trainers.task import compared, held_out
from tests.builders import ROOT, START, answer, bank, logged
from tests.grade_builders import SEVEN

NETWORK, FORECAST = Shelf("network", "course"), Shelf("forecast", "default")


@pytest.fixture
def log(tmp_path):
    with closing(SqliteBackend(tmp_path / "log")) as backend:
        yield backend


@pytest.fixture
def open_registry(log, tmp_path):
    def opened():
        (registry := Registry(log, Artifacts(tmp_path / "artifacts"))).follow()
        return registry

    opened().catalog.create(
        knowtree.load(bank(2).with_columns(stem=pl.lit("Why?"))).course, None, 0
    )
    return opened


def made(registry, job, slip, shelf=NETWORK, **fields):
    model = Parameters(slip=slip) if shelf == NETWORK else forecast.import_bif(SEVEN, slip)
    content = dump_parameters(model) if shelf == NETWORK else dump_grades(model)
    manifest = Manifest(
        artifact=registry.artifacts.put(content),
        made_at=datetime.now(UTC),
        job=job,
        compared_at=len(registry.history(shelf)) - 1,
        **shelf._asdict() | fields,
    )
    return manifest, model


def published(registry, *given, **fields):
    manifest, model = made(registry, *given, **fields)
    registry.register(manifest)
    return promote(registry, manifest, model)


def step_back(registry, shelf=NETWORK):
    artifact = registry.previous(shelf)
    registry.make_live(shelf, artifact, registry.read(shelf.kind, artifact))


@pytest.mark.parametrize("shelf", [NETWORK, FORECAST])
def test_two_workers_with_one_job_publish_once_even_after_a_rollback(open_registry, shelf):
    published(one := open_registry(), "first", 0.05, shelf)
    other = open_registry()
    own, rival = made(one, "job", 0.01, shelf), made(other, "job", 0.02, shelf)
    one.register(own[0])
    other.register(rival[0])
    assert other.of_job("job") == own[0] and promote(one, *own)[0] and promote(other, *own)[0]
    assert len(one.history(shelf)) == 3
    step_back(one, shelf)
    promote(other, *own)
    first = one.of_job("first").artifact
    assert open_registry().history(shelf)[1:] == [first, own[0].artifact, first]


def test_of_two_activations_over_one_version_the_second_is_refused(open_registry):
    one, other = open_registry(), open_registry()
    own, rival = made(one, "a", 1, FORECAST), made(other, "b", 2, FORECAST)
    one.activate(FORECAST, own[0].artifact, own[1])
    with pytest.raises(ConflictError):
        other.activate(FORECAST, rival[0].artifact, rival[1])


def test_a_worse_pinned_or_overtaken_candidate_is_kept_and_not_live(open_registry):
    registry = open_registry()
    measures, objection = compared("loss", 5, float, 0.61, 0.6)
    assert measures == {"held_out": 5, "loss": 0.61, "live_loss": 0.6}
    assert not compared("loss", 5, float, 0.6, 0.6)[1] and compared("loss", 0, float, 0, 1)[1]
    assert compared("loss", 5, float, np.nan, 0.6)[1]
    assert "0.6100" in published(registry, "worse", 0.01, objection=objection)[1]
    registry.catalog.pin("course", True)
    assert published(registry, "pinned", 0.02) == (
        False,
        "it is kept, and not live: the course is pinned",
    )
    registry.catalog.pin("course", False)
    late = made(registry, "late", 0.04)
    registry.catalog.change_parameters("course", Parameters(slip=0.1), 0)
    assert not promote(registry, *late)[0]
    assert [(v.live, v.numbers) for v in registry.versions(NETWORK)] == [
        *((False, [0]), (True, [1]), (False, []), (False, []))
    ]


def test_rollbacks_go_further_back_and_keep_the_items_priors(open_registry):
    registry = open_registry()
    for job, slip in (("a", 0.01), ("b", 0.02)):
        published(registry, job, slip)
    model, catalog = registry.catalog.model("course"), registry.catalog
    prior = {"A0": TextPrior(text_digest(model.course, "A0"), 0.5, 0.3, 0.7, 0.5)}
    catalog.change_parameters(
        "course", model.with_priors(prior).parameters, 2, catalog.origins("course")[-1]
    )
    for slip in (0.01, Parameters().slip):
        step_back(registry)
        now = open_registry().catalog.model("course").parameters
        assert (now.slip, now.priors) == (slip, prior)
    assert (registry.history(NETWORK)[-1], registry.previous(NETWORK)) == (PRIORS, "")


@pytest.mark.parametrize("shelf", [NETWORK, FORECAST])
def test_a_rollback_after_choosing_the_version_before_returns_to_the_last_in_use(
    open_registry, shelf
):
    registry = open_registry()
    for job, slip in (("a", 0.01), ("b", 0.02)):
        published(registry, job, slip, shelf)
    *_, first, second = registry.history(shelf)
    registry.activate(shelf, first, registry.read(shelf.kind, first))
    for expected in (second, first):
        step_back(registry := open_registry(), shelf)
        assert registry.history(shelf)[-1] == expected


def test_the_notes_of_format_12_keep_a_chosen_version_and_an_uploaded_table(log, tmp_path):
    folder = ROOT / "tests" / "fixtures" / "format-12"
    for key, value in json.loads((folder / "notes.json").read_text()):
        log.note(key, value)
    registry = Registry(log, Artifacts(folder / "artifacts"))
    registry.follow()
    first, second = registry.versions(Shelf("points", "default"))
    assert (first.live, second.previous) == (True, True)
    assert uploaded(second.record.settings["table"]).artifact in registry.named_artifacts()


def test_a_version_that_is_made_again_has_the_latest_measures(open_registry):
    registry = open_registry()
    for job, agreement in (("a", 0.5), ("b", 0.9)):
        published(registry, job, 0.01, measures={"label_agreement": agreement})
    assert open_registry().versions(NETWORK)[-1].record.measures == {"label_agreement": 0.9}


def test_a_damaged_version_gives_way_to_the_one_before(open_registry, tmp_path, caplog):
    async def served():
        return (await Live("forecast", open_registry(), Worker()).get()).version

    registry, good = open_registry(), {}
    for shelf in (NETWORK, FORECAST):
        for job, slip in (("a", 0.01), ("b", 0.02)):
            published(registry, job + shelf.kind, slip, shelf)
        _, good[shelf], bad = registry.history(shelf)
        (tmp_path / "artifacts" / bad).write_bytes(b"{}")
        with pytest.raises(DamagedError):
            registry.read(shelf.kind, bad)
    pointer, model = (restarted := open_registry()).catalog.served("course")
    assert (pointer.parameter_version, model.parameters.slip) == (1, 0.01)
    assert asyncio.run(served()) == short(good[FORECAST]) and caplog.text.count("damaged") == 2
    step_back(restarted)
    assert open_registry().catalog.served("course")[0].parameter_version == 3


def test_a_version_that_cannot_be_fetched_is_taken_once_it_can(open_registry, tmp_path):
    async def versions():
        await live.get()
        published(registry, "b", 2, FORECAST)
        (path := tmp_path / "artifacts" / registry.history(FORECAST)[-1]).rename(tmp_path / "away")
        await live.follow()
        during = (await live.get()).version
        (tmp_path / "away").rename(path)
        await live.follow(retrying=True)
        return [during, (await live.get()).version]

    published(registry := open_registry(), "a", 1, FORECAST)
    live = Live("forecast", open_registry(), Worker())
    assert asyncio.run(versions()) == list(map(short, registry.history(FORECAST)[1:]))


def test_only_the_jobs_that_ended_first_are_forgotten(log, monkeypatch):
    monkeypatch.setattr(job_table, "_KEPT", 2)
    jobs = [Job(id=id_, request=None) for id_ in "abcd"]
    for job in (*jobs, *(jobs[n].then(state="done") for n in (1, 2, 0))):
        assert log.put(job)
    assert list(log.jobs) == list("acd") and not log.put(jobs[3])


def test_a_silent_workers_job_is_taken_over_three_times_at_most(log):
    for id_, course in (("a", "one"), ("b", "one"), ("c", "two")):
        log.put(Job(id=id_, request=JobRequest(kind="calibration", course=course)))
    one, other = Claims(log, 0.2), Claims(log, 0.2)
    held, beside = one.next(), other.next()
    assert (held.id, beside.id, other.next()) == ("a", "c", None)
    other.advance(beside, state="done")
    time.sleep(0.25)
    one.advance(held, progress="Still here")
    assert other.next() is None
    for attempts in (2, 3):
        time.sleep(0.25)
        assert ((taken := other.next()).id, taken.attempts, other.next()) == ("a", attempts, None)
    with pytest.raises(LostError):
        one.advance(held, state="done")
    time.sleep(0.25)
    assert (other.next().id, log.jobs["a"].state) == ("b", "failed")


def test_a_large_log_is_sampled_by_whole_students_with_the_labelled_kept(log, tmp_path):
    def sampled(most):
        sample = Sample(most, lambda entry: unpack_outcome(entry.outcome).kind == "label")
        sample.read(SqliteReader(tmp_path / "log"), "course", lambda _: None)
        return {student: len(own) for student, own in sample.students()}

    events = [answer("A0", minute, student=f"s{n}") for minute in range(10) for n in range(300)]
    judged = {"id": "l", "course": "course", "node": "T", "mastered": True, "judged_at": START}
    events += [Label(student=f"s{n}", **judged) for n in range(5)]
    events += [
        answer(course="other"),
        Grade(id="g", course="course", student="g", grade=1, graded_at=START),
    ]
    log.append(list(map(logged, events)))
    log.erasures.record(log.erasures.marker("s299"))
    assert len(sampled(10**6)) == 299
    few = sampled(500)
    assert 350 < sum(few.values()) <= 500 and all(few[f"s{n}"] == 11 for n in range(5))
    assert set(few.values()) == {10, 11} and few.keys() <= sampled(1000).keys()


def test_the_holdout_never_changes():
    held = np.flatnonzero(held_out(f"s{n}" for n in range(10_000)))
    assert held[:6].tolist() == [1, 2, 8, 18, 23, 28] and len(held) == pytest.approx(2000, abs=100)
