"""Each kind of job on the embedded server, on simulated data."""

import os

import grpc
import polars as pl
import psutil
import pytest

import knowtree
from knowtree import Attributes, Client, JobRequest, Question
from knowtree.calibration.measures import log_loss
from knowtree.errors import ConflictError, NotFoundError
from knowtree.formats.files.stored import RULES_BEFORE_4, dump_model, parse_model
from knowtree.formats.files.stored_grades import parse_grades
from knowtree.network.kernels.layout import TERMS
from knowtree.v1 import training_pb2, training_pb2_grpc
from knowtree_training.trainers.task import held_out
from tests.builders import bank, crossed, event, with_rules
from tests.grade_builders import grade, long, marks
from tests.item_builders import questions, smooth_rule
from tests.server import Server
from tests.stack.hosts import until


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("training") / "data") as server:
        (server.data / "files").mkdir()
        with Client(server.address["http"], server.token) as server.client:
            yield server


def ended(client, id_):
    return until(lambda: (job := client.job(id_)).is_over and job, "the job", 240)


def trained(server, kind, course=None, **settings):
    started = server.client.start_job(JobRequest(kind=kind, course=course, settings=settings))
    return ended(server.client, started.id)


def send(server, id_, answers):
    rows = answers.with_row_index("n").iter_rows()
    events = [
        event(item, n % 500, course=id_, student=s, correct=bool(c)) for n, s, item, c in rows
    ]
    for at in range(0, len(events), 10_000):
        server.submit(events[at : at + 10_000])


def test_calibration_and_collaborative_filtering_and_their_rollback(trainer):
    client, (course, answers) = trainer.client, crossed(700)
    client.publish_course("c", course.write_csv().encode(), format="csv")
    assert "no answers" in trained(trainer, "calibration", "c").outcome
    send(trainer, "c", answers)
    hint = {"id": "h", "course": "c", "student": "s0-1", "node": "T0", "source": "tutor"}
    trainer.submit([hint | {"likelihood_ratio": 9.0}], "indirect")
    assert "it went live" in trainer.run("jobs", "start", "calibration", "--course", "c").stdout

    students = answers["student"].unique()
    rest = answers.filter(pl.col("student").is_in(students.filter(~held_out(students)).implode()))
    live, own = parse_model(client.model_file("c"), "live"), knowtree.fit(course, rest).model
    assert live.network.mastery == pytest.approx(own.network.mastery, abs=1e-3)
    record = client.versions("network", "c")[-1].record
    assert (record.data["answers"], record.data["labels"]) == (len(answers), 0)
    assert record.measures["held_out"] == len(answers) - len(rest)

    before, logged = client.profile("c", "s0-0"), client.export("s0-0")
    assert trained(trainer, "collaborative", "c").live
    after = client.profile("c", "s0-0")
    assert (after["parameter_version"], client.export("s0-0")) == (2, logged)
    moved = [new for old, new in zip(before["nodes"], after["nodes"], strict=True) if old != new]
    assert moved and {node["verdict"] for node in moved} == {"untested"}
    assert (
        "parameter version 3"
        in trainer.run("models", "rollback", "network", "--course", "c").stdout
    )
    assert client.profile("c", "s0-0")["nodes"] == before["nodes"]

    noise = answers.with_columns(pl.col("correct").shuffle(0).alias("correct"))
    noise.filter(pl.col("student").is_in(rest["student"].implode())).vstack(
        answers.join(rest, "student", how="anti")
    ).write_csv(trainer.data / "files" / "noise.csv")
    (trainer.data / "files" / "labels.csv").write_text("student,node,mastered\nabsentee,T0,1\n")
    worse = trained(trainer, "calibration", "c", table="noise.csv", labels="labels.csv")
    assert "labels and no answers" in worse.outcome and "absentee" not in worse.outcome
    assert (worse.state, worse.live) == ("done", False) and "log loss" in worse.outcome
    listed = trainer.run("models", "list", "network", "--course", "c").stdout
    assert [row.split(",")[3] for row in listed.splitlines()[1:]] == [
        "previous",
        "live",
        "retired",
        "kept",
    ]
    client.activate("network", worse.version, name="c")
    assert client.profile("c", "s0-0")["parameter_version"] == 4


def test_a_forecast_keeps_its_thresholds_for_a_stronger_cohort(trainer):
    def live():
        version = trainer.client.forecast()["version"]
        return parse_grades(trainer.client.version_file("forecast", version), "live")

    def log(rows):
        trainer.submit([grade(c, mark, s) for s, c, mark in long(rows).rows()], "grades")

    log(marks(30, 4))
    assert trained(trainer, "forecast", thresholds={"": "median"}).live
    first = live()
    log(marks(900, 4, seed=1).filter(pl.sum_horizontal(pl.exclude("student")) > 270))
    assert trained(trainer, "forecast").live
    assert live().scales == first.scales and live().gaussian.mean != first.gaussian.mean


def test_item_models_are_trained_and_served_without_a_restart(trainer):
    client, files = trainer.client, trainer.data / "files"
    questions(60).write_csv(files / "items.csv")
    uploaded = client.add_table("points.csv", smooth_rule(100).write_csv().encode())
    bank = questions(3, seed=3).with_columns(path=pl.lit("T > A"))
    client.publish_course("bank", bank.write_csv().encode(), format="csv")
    with pytest.raises(NotFoundError):
        client.points([Attributes(type="single")])
    assert trained(trainer, "difficulty", table="items.csv", encoder="none").live
    assert trained(trainer, "points", table=uploaded).live
    assert 0 < client.difficulty([Question(stem="Explain the root.")])[0]["p_correct"] < 1
    until(lambda: client.items("bank")["items"][0]["source"] == "text", "the priors", 30)
    assert client.items("bank")["items"][0]["points"] > 0
    assert client.versions("points")[0].record.measures["held_out"] > 10
    assert not any("torch" in own.path for own in psutil.Process(trainer.process.pid).memory_maps())


def test_a_job_over_grpc_is_asked_for_once_outlives_its_process_and_can_be_cancelled(trainer):
    os.mkfifo(trainer.data / "files" / "slow.csv")
    server, own = psutil.Process(trainer.process.pid), {"metadata": trainer.metadata}
    with grpc.insecure_channel(trainer.address["grpc"]) as channel:
        stub = training_pb2_grpc.TrainingStub(channel)
        settings = {"table": "slow.csv", "max_events": 500}
        request = training_pb2.JobRequest(
            id="slow", kind="forecast", name="slow", settings=settings
        )
        assert (
            stub.StartJob(request, **own).requested_at == stub.StartJob(request, **own).requested_at
        )
        named = training_pb2.JobId(id="slow")
        until(lambda: stub.GetJob(named, **own).progress == "Reading the grades", "progress", 60)
        server.children()[0].kill()
        until(lambda: stub.GetJob(named, **own).attempts == 2, "a second try", 30)
        until(lambda: stub.GetJob(named, **own).progress == "Reading the grades", "progress", 60)
        assert server.children() and stub.CancelJob(named, **own).state == "cancelled"
        until(lambda: not server.children(), "its process to end", 30)
        assert stub.ListJobs(training_pb2.ListJobsRequest(limit=1), **own).jobs[0].id == "slow"
        registry = training_pb2_grpc.RegistryStub(channel)
        found = registry.ListVersions(training_pb2.ListVersionsRequest(name="slow"), **own)
        assert not found.versions
    with pytest.raises(ConflictError, match="other settings"):
        trainer.client.start_job(JobRequest(id="slow", kind="forecast"))


def test_bad_requests_are_refused_and_no_file_outside_the_folder_is_read(trainer):
    for body, status, message in (
        ({"kind": "calibration"}, 422, "needs a course"),
        ({"kind": "calibration", "course": "none"}, 404, "unknown course"),
        ({"kind": "points", "settings": {"table": "t", "levels": 2}}, 422, "no setting 'levels'"),
    ):
        reply = trainer.http.post("jobs", json=body)
        assert reply.status_code == status and message in reply.json()["error"]
    (trainer.data / "files" / "link").symlink_to(trainer.data / "token")
    for name in ("../token", str(trainer.data / "token"), "link"):
        job = trained(trainer, "points", table=name)
        assert job.state == "failed" and "training files has no" in job.outcome


def test_a_schedule_trains_once_on_the_same_data_and_survives_a_restart(tmp_path):
    def outcomes():
        return [job["outcome"] for job in server.get("jobs")["jobs"] if job["state"] == "done"]

    course, answers = crossed(300)
    with Server(tmp_path) as server:
        server.put("course", course.write_csv().encode(), course="c", format="csv")
        send(server, "c", answers)
        server.http.post("jobs", json={"id": "cut", "kind": "calibration", "course": "c"})
        until(lambda: server.get("job", id="cut")["state"] == "running", "the job to start")
    with Server(tmp_path, "--schedule", "calibration=1s") as server:
        until(lambda: len(outcomes()) > 1, "two jobs")
        assert "nothing has changed" in outcomes()[0] and "went live" in outcomes()[-1]
        assert server.get("job", id="cut")["attempts"] == 1
        assert server.get("courses")["courses"][0]["parameter_version"] == 1


def test_a_calibration_replaces_older_rules_although_they_predict_better(trainer):
    client, course = trainer.client, bank(40)
    client.publish_course("old", course.write_csv().encode(), format="csv")
    answers = knowtree.simulate(course, 200).answers
    send(trainer, "old", answers)
    assert trained(trainer, "calibration", "old").live
    current = parse_model(client.model_file("old"), "live")
    older = with_rules(current, **RULES_BEFORE_4 | {"tail": 3.0, "joins_only_child": True})
    older, current = (with_rules(each, context=[0] * TERMS) for each in (older, current))
    losses = [
        log_loss(
            answers["correct"].to_numpy(), knowtree.predict(m, answers)["probability"].to_numpy()
        )
        for m in (older, current)
    ]
    assert losses[0] < losses[1]
    client.publish_model("old", dump_model(older), replaces=1)
    assert not parse_model(client.model_file("old"), "live").parameters.needs_support
    assert trained(trainer, "calibration", "old").live
    assert parse_model(client.model_file("old"), "live").parameters.needs_support
