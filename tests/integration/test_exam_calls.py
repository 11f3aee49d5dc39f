"""Scores, progress and papers from a server, and from the command line, are the library's."""

from datetime import timedelta

import polars as pl
import pytest

import knowtree
from knowtree import (
    Answer,
    Blueprint,
    Client,
    Enrolment,
    JobRequest,
    PaperItem,
    Plan,
    limits,
    papers,
)
from knowtree.errors import ForbiddenError, LimitError, NotFoundError
from knowtree.formats.files.stored import dump_model, parse_model
from knowtree.runtime.rpc_client import RpcClient
from tests.builders import START, believing
from tests.exam_builders import Truth
from tests.server import knowtree as command
from tests.stack.hosts import until

TRUTH = Truth(27)
ANSWERS = TRUTH.answers(40, 16, seed=2).with_columns(
    answered_at=pl.lit(START) + pl.duration(days=pl.int_range(pl.len()) % 2 * 9),
    attempt=pl.format("test {}", pl.int_range(pl.len()) % 2),
)
STUDENT = ANSWERS["student"][0]
PAPER = [PaperItem(item=f"q{n}", points=2, wrong=-0.5) for n in range(12)]
BLUEPRINT = Blueprint(length=6, topics={"T0": 0.5}, apart=[["q0", "q1", "q2"], ["q9", "q10"]])


@pytest.fixture(scope="module")
def model():
    return knowtree.fit(TRUTH.course, TRUTH.answers(300, 20, seed=1)).model


@pytest.fixture(params=["server", pytest.param("services", marks=pytest.mark.on_kafka)])
def client(request):
    running = request.getfixturevalue(request.param)
    is_embedded = request.param == "server"
    with (
        Client(running.address["http"], running.token) if is_embedded else running.client() as made
    ):
        yield made


def events(course, rows=ANSWERS):
    return [Answer(id=row["item"], course=course, **row) for row in rows.iter_rows(named=True)]


def close(nodes):
    return [pytest.approx(node, abs=1e-6) for node in nodes]


def test_a_server_gives_what_the_library_does(client, model):
    course = "exams"
    client.publish_model(course, dump_model(model))
    client.submit(events(course))
    model = parse_model(client.model_file(course), "the server's")
    room = knowtree.Classroom(model, ANSWERS)
    until(lambda: client.summary(course)["nodes"] == close(room.summary()["nodes"]), "belief")
    belief = believing(model, events(course, ANSWERS.filter(student=STUDENT)))
    assert client.result(course, STUDENT, "test 1")["nodes"] == close(
        belief.result("test 1")["nodes"]
    )
    for served, sitting in zip(
        client.progress(course, STUDENT)["sittings"], belief.progress()["sittings"], strict=True
    ):
        assert served == sitting | {"nodes": close(sitting["nodes"])}
    forecast = belief.predict_paper(PAPER, cut=9)
    served = client.predict_paper(course, STUDENT, PAPER, cut=9)
    assert {name: served[name] for name in forecast} == pytest.approx(forecast)
    assert client.predict_class(course, None, PAPER, cut=9)["rows"][0]["p_pass"] == pytest.approx(
        forecast["p_pass"]
    )
    assert (
        client.mark_paper(course, STUDENT, PAPER, "test 0").items()
        >= belief.mark_paper(PAPER, "test 0").items()
    )
    in_attempt = knowtree.Classroom(model, ANSWERS, attempt="test 0").summary("T1")
    assert client.summary(course, node="T1", attempt="test 0")["nodes"] == close(
        in_attempt["nodes"]
    )
    periods = client.group_progress(course, at=START + timedelta(30))["periods"]
    assert [period["nodes"] for period in periods] == [
        close(each["nodes"]) for each in room.progress()["periods"]
    ]

    assert client.add_cohort(course, "ours")["parameter_version"] == 2
    ranked = believing(room.as_cohort("ours"), events(course, ANSWERS.filter(student=STUDENT)))
    assert client.result(course, STUDENT, cohort="ours")["nodes"] == close(
        ranked.result(cohort="ours")["nodes"]
    )
    with pytest.raises(NotFoundError, match="unknown cohort"):
        client.result(course, STUDENT, cohort="theirs")

    plan, taker = Plan(blueprint=BLUEPRINT, standard_error=20, least=2), knowtree.Belief(model)
    choice = client.next_item(course, "new", plan)
    while choice["item"]:
        expected = taker.next_item(plan, student="new")
        assert {name: choice[name] for name in expected} == pytest.approx(expected)
        given = Answer(
            id=choice["item"],
            course=course,
            student="new",
            item=choice["item"],
            correct=True,
            answered_at=START,
        )
        taker.add(given)
        choice = client.answer_and_next(given, plan)
    assert choice["reason"] == "The test has reached its length of 6."


def test_a_published_fit_and_a_job_keep_the_scale_and_its_cohorts(server, model):
    stronger = TRUTH.answers(500, 20, ability=1, seed=3).with_columns(answered_at=START)
    with Client(server.address["http"], server.token) as client:
        client.publish_model("scale", dump_model(model))
        client.submit(events("scale"))
        client.add_cohort("scale", "ours")

        def mean():
            return client.summary("scale", attempt="test 0")["nodes"][0]["scaled"]

        before, unlinked = mean(), dump_model(knowtree.fit(TRUTH.course, stronger).model)
        published = client.publish_model("scale", unlinked, replaces=2)
        assert "linked to the course's scale" in published["notes"][0]
        assert client.publish_model("scale", unlinked, replaces=2)["parameter_version"] == 3
        assert mean() == pytest.approx(before, abs=5)
        client.submit(events("scale", stronger))
        job = client.start_job(JobRequest(kind="calibration", course="scale"))
        until(lambda: client.job(job.id).version, "the job")
        client.add_cohort("scale", "later")
        client.activate("network", client.job(job.id).version, name="scale")
        assert mean() == pytest.approx(before, abs=5)
        kept = parse_model(client.model_file("scale"), "the server's").parameters.cohorts
        assert list(kept) == ["calibration", "ours", "later"]


def test_a_group_too_large_to_view_has_a_summary(server, course):
    students = limits.CLASS_STUDENTS + 1
    who = {"id": "1", "course": course, "enrolled_at": START, "groups": ["district"]}
    with Client(server.address["http"], server.token) as client:
        client.submit([Enrolment(student=f"s{n}", **who) for n in range(students)])
        answered = {
            "id": "1",
            "course": course,
            "item": "bis-1",
            "answered_at": START,
            "correct": True,
        }
        client.submit([Answer(student=f"s{n}", **answered) for n in range(0, students, 100)])
        with pytest.raises(LimitError, match="ask for its summary"):
            client.class_view(course, "district")
        summary = client.summary(course, "district")
    assert (summary["students"], summary["nodes"][0]["untested"]) == (students, students - 101)


def test_bias_is_the_same_from_a_server_and_from_files_and_needs_both_groups(
    tmp_path, model, server, issuer
):
    roster = ANSWERS.select(pl.col("student").unique().sort()).with_columns(
        group=pl.Series(["f", "m"] * 20)
    )
    who = {"id": "1", "course": "bias", "enrolled_at": START}
    with Client(server.address["http"], server.token) as client:
        client.publish_model("bias", dump_model(model))
        client.submit(
            [*events("bias"), *(Enrolment(student=s, groups=[g], **who) for s, g in roster.rows())]
        )
        served = client.bias("bias", "f", "m")
        token = issuer.token({"scopes": ["teach"], "courses": ["bias"], "groups": ["f"]})
        with pytest.raises(ForbiddenError, match="group 'm'"):
            client.acting_as(token).bias("bias", "f", "m")
    with RpcClient(server.address["http"], server.token, {}, None) as over_grpc:
        assert over_grpc.bias("bias", "f", "m")["items"] == close(served["items"])
    knowtree.save(model, tmp_path / "model.json")
    ANSWERS.write_csv(tmp_path / "answers.csv")
    roster.write_csv(tmp_path / "roster.csv")
    line = "bias model.json answers.csv --roster roster.csv --group f --reference m"
    found = pl.read_csv(command(*line.split(), cwd=tmp_path).stdout.encode())
    assert found["chi_square"].to_list() == pytest.approx(
        [i["chi_square"] for i in served["items"]]
    )


def test_the_commands(tmp_path, model, server):
    knowtree.save(model, tmp_path / "model.json")
    ANSWERS.write_csv(tmp_path / "answers.csv")
    (tmp_path / "blueprint.yaml").write_text("papers: 2\nlength: 8\ntopics: {T0: 50%}\n")

    def run(line, check=True):
        done = command(*line.split(), cwd=tmp_path, check=check)
        return pl.read_csv(done.stdout.encode()) if check and "--out" not in line else done

    run("paper assemble model.json blueprint.yaml --out papers.csv")
    assert "--paper" in run("paper predict model.json answers.csv papers.csv", check=False).stderr
    paper = papers.load(model, tmp_path / "papers.csv", name="2")
    found = run("paper predict model.json answers.csv papers.csv --paper 2 --cut 50%")
    assert found.to_dicts() == close(papers.predict(model, ANSWERS, paper, cut=4).to_dicts())
    assert run("paper mark model.json answers.csv papers.csv --paper 2").equals(
        papers.mark(model, ANSWERS, paper)
    )
    run("scores cohort model.json answers.csv --name ours --out model.json")
    ranked = run("scores students model.json answers.csv --cohort ours").filter(node="(course)")
    assert ranked["percentile"].mean() == pytest.approx(50, abs=1)
    sittings = run(f"scores progress model.json answers.csv --student {STUDENT}")
    assert sittings["finished"].unique().sort().to_list() == [
        "2026-03-02T09:00:00Z",
        "2026-03-11T09:00:00Z",
    ]
    with Client(server.address["http"], server.token) as client:
        client.publish_model("commands", dump_model(model))
        client.submit(events("commands"))
    at_server = f"--data {server.data} --course commands"
    from_files = run("scores group model.json answers.csv --every week").to_dicts()
    assert run(f"scores group --every week {at_server}").to_dicts() == close(from_files)
    assert "version 2" in command(*f"scores cohort --name ours {at_server}".split()).stdout
