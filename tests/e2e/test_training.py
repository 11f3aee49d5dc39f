"""Training on Kafka, with simulated answers and grades."""

import json
import os
import signal
import subprocess
from urllib.parse import urljoin

import polars as pl
import psutil
import pytest

from knowtree import Client, Grade, JobRequest, Verdicts, forecast
from knowtree.formats.files.stored import parse_model
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.v1 import ingest_pb2
from tests import journey, usability
from tests.browser import chromium, tab
from tests.builders import crossed, event
from tests.grade_builders import grade, long, marks
from tests.server import KNOWTREE
from tests.stack.deployment import Deployment
from tests.stack.hosts import until

COURSE, ANSWERS = crossed(150)


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    with Deployment(servers, folder, partitions=3, files=folder, session_seconds=3) as deployment:
        yield deployment.scale(ingest=1, belief=1, training=2, forecast=1)


def client_of(stack, service, which=0):
    return Client(stack.of(service)[which].url, stack.token)


def publish(client, id_, key="a", replaces=0):
    keys = [key if item == "A0" else "a" for item in COURSE["item"]]
    table = COURSE.with_columns(key=pl.Series(keys), type=pl.lit("choice"))
    client.publish_course(id_, table.write_csv().encode(), format="csv", replaces=replaces)


def stream(stack, id_):
    with stack.client() as client:
        publish(client, id_)
    rows = enumerate(ANSWERS.rows())
    events = [event(i, n % 28, course=id_, student=s, response="ba"[c]) for n, (s, i, c) in rows]
    stack.platform.produce([json.dumps(each).encode() for each in events + events[:99]])
    stack.settle()


def ended(training, id_):
    return until(lambda: (job := training.job(id_)).is_over and job, "the job", 240)


def profile(client, id_, version):
    def reached():
        found = client.profile(id_, "s0-0")
        return (found["course_version"], found["parameter_version"]) == version and found

    return until(reached, f"version {version}", 10)


def busy_worker(stack):
    def found():
        children = [
            (own, psutil.Process(own.process.pid).children()) for own in stack.of("training")
        ]
        return next(((worker, own[0]) for worker, own in children if own), None)

    return until(found, "a job's process", 30)


def test_a_job_calibrates_and_a_rollback_keeps_a_corrected_key(stack):
    stream(stack, "algebra")
    with stack.client() as client, client_of(stack, "training") as training:
        priors = profile(client, "algebra", (1, 0))
        request = json.dumps({"id": "first", "kind": "calibration", "course": "algebra"}).encode()
        stack.platform.produce([request, request, b"{", b'{"kind": "sweep"}'], "jobs")
        job = ended(training, "first")
        assert (job.state, job.live, job.attempts) == ("done", True, 1)
        assert [own.state for own in training.jobs()] == ["failed", "failed", "done"]
        assert profile(client, "algebra", (1, 1))["nodes"] != priors["nodes"]
        first = parse_model(client.model_file("algebra"), "first").parameters
        states = [json.loads(r.value) for r in stack.platform.read("jobs") if r.key == b"first"]
        assert {"running", "done"} == {state["state"] for state in states}

        said = stack.run(
            "jobs", "start", "calibration", "--course", "algebra", "--levels", "2", "--here"
        )
        second = training.versions("network", "algebra")[-1]
        assert second.record.data["answers"] == len(ANSWERS)
        assert second.version in said.stdout and second.record.settings == {"levels": 2}
        training.activate("network", second.version, name="algebra")
        publish(client, "algebra", key="b", replaces=1)
        assert training.roll_back("network", name="algebra").version == job.version
        now = profile(client, "algebra", (2, 3))
        live = parse_model(client.model_file("algebra"), "live")
        assert live.parameters == first and live.course.nodes[live.course.items["A0"]].elements[
            0
        ].key == ("b",)

    stack.settle()
    verdicts = Verdicts()
    stack.platform.read("mastery", lambda record: verdicts.add(record.key, record.value))
    tested = {
        (n["kind"], n["node"]): n["verdict"] for n in now["nodes"] if n["verdict"] != "untested"
    }
    assert verdicts.standings()["algebra", "s0-0"].verdicts == tested


def test_a_stalled_worker_and_the_one_that_takes_over_publish_once(stack):
    stream(stack, "stalled")
    with client_of(stack, "training") as training:
        training.start_job(JobRequest(id="stalled", kind="calibration", course="stalled"))
    stalled, _ = busy_worker(stack)
    stalled.process.send_signal(signal.SIGSTOP)
    with client_of(stack, "training", 1 - stack.of("training").index(stalled)) as training:
        job = ended(training, "stalled")
        training.roll_back("network", name="stalled")
        stalled.process.send_signal(signal.SIGCONT)
        until(lambda: not psutil.Process(stalled.process.pid).children(), "its job to be dropped")
        with client_of(stack, "training", stack.of("training").index(stalled)) as resumed:
            assert resumed.job("stalled") == job and (job.live, job.attempts) == (True, 2)
            assert [own.numbers for own in resumed.versions("network", "stalled")] == [[0, 2], [1]]


def test_a_killed_job_publishes_nothing_and_is_run_again(stack):
    """A pipe in place of its file holds each try midway."""
    os.mkfifo(table := stack.folder / "answers.csv")
    with stack.client() as client, client_of(stack, "training") as training:
        publish(client, "killed")
        settings = {"table": table.name}
        training.start_job(
            JobRequest(id="killed", kind="calibration", course="killed", settings=settings)
        )
        until(lambda: training.job("killed").progress == "Reading the answers", "progress", 60)
    worker, child = busy_worker(stack)
    table.unlink()
    ANSWERS.write_csv(table)
    stack.kill(worker)
    with client_of(stack, "training") as training:
        assert [own.version for own in training.versions("network", "killed")] == ["priors"]
        job = ended(training, "killed")
        assert (job.live, job.attempts) == (True, 2)
        assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
        assert [own.numbers for own in training.versions("network", "killed")] == [[0], [1]]


def test_a_killed_one_shot_job_is_run_again_under_its_id(stack):
    os.mkfifo(table := stack.folder / "once.csv")
    command = [
        "jobs",
        "start",
        "calibration",
        "--course",
        "once",
        "--table",
        table,
        "--id",
        "once",
        "--here",
    ]
    with stack.client() as client, client_of(stack, "training") as training:
        publish(client, "once")
        with subprocess.Popen([*KNOWTREE, *command], env=stack.variables()) as first:
            until(lambda: training.jobs(1)[0].progress == "Reading the answers", "progress", 60)
            first.kill()
        table.unlink()
        ANSWERS.write_csv(table)
        assert "went live" in stack.run(*command).stdout
        assert training.job("once").attempts == 2 and len(training.versions("network", "once")) == 2


def test_grades_stream_in_and_a_forecast_follows_them(stack):
    rows = marks(120, 4, blank=0.2)
    events = [json.dumps(grade(c, mark, s)).encode() for s, c, mark in long(rows).rows()]
    stack.platform.produce([*events, *events[:50], b"{}"], "grades")
    late = ingest_pb2.Grade(
        id="1", course="c00", student="late", grade="5", graded_at={"seconds": 9}
    )
    headers = [("content-type", b"application/x-protobuf")]
    stack.platform.produce([late.SerializeToString()], "grades", headers=headers)
    stack.settle()
    assert ".grades/" in stack.run("rejected", "list").stdout
    with (
        stack.client() as client,
        client_of(stack, "training") as training,
        client_of(stack, "forecast") as forecaster,
    ):
        job = ended(training, training.start_job(JobRequest(kind="forecast")).id)
        assert (
            job.live and training.versions("forecast")[0].record.data["grades"] == len(events) + 1
        )
        (path := stack.folder / "grades.json").write_bytes(
            training.version_file("forecast", job.version)
        )
        own = forecast.predict(path, rows, courses=["c03"])
        found = forecaster.at_risk("c03", below=1, limit=1000)
        chances = {each["student"]: each["probability"] for each in found["results"]}
        assert chances.pop("late") and chances == pytest.approx(dict(own.drop("course").rows()))

        [receipt] = client.submit([Grade(**grade("c00", 99, "late", revision=1))])
        now = forecaster.forecast("late", after=receipt["position"])
        assert now["results"] == forecaster.forecast(grades={"c00": 99})["results"]
        until(lambda: client.erase("late"), "the erasure")
        stack.servers.redis.client.flushall()
        stack.settle()
        assert forecaster.at_risk("c03")["students"] == len(own)

        stricter = dump_grades(forecast.load(path).model_copy(update={"method": "two-class"}))
        added = training.add_version("forecast", stricter, activate=False)
        training.activate("forecast", added.version)
        until(lambda: forecaster.forecast()["version"] == added.version, "the new version", 10)


def test_a_teachers_journey_through_the_console(stack):
    stack.scale(scoring=1)
    link = stack.run("console", console_url=stack.with_console().of("console")[0].url).stdout

    def submit(student, item):
        stack.platform.produce([json.dumps(event(item, course="walk", student=student)).encode()])

    with chromium() as browser, tab(browser) as page:
        page.goto(link.strip())
        page.goto(urljoin(page.url, "start?new=1"))
        journey.walk(page, "walk", submit)
        page.set_viewport_size(usability.PHONE)
        usability.check_every_page(page, "walk")
        usability.judge_a_student_by_keyboard(page)
