"""Every route, RPC and command once more, on a small and a large simulated course."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from uuid import uuid4

import polars as pl

import knowtree
from benchmarks.next_item import bank
from knowtree import difficulty, forecast, points
from knowtree.formats.files.stored import dump_model
from knowtree_cli.display import show_table
from tests import bank_builders, grade_builders, item_builders
from tests.builders import START, caliper_event, event, statement
from tests.doors import Call, Doors
from tests.server import Server
from tests.server import knowtree as command

SIZES = {"small": (100, 30, 10), "large": (20_000, 3000, 1000)}
"""Items, students of 100 answers each, and the events or questions in a request."""
_REPEATS, _FRESH = 5, count()


def files(folder: Path, items: int, students: int, batch: int) -> None:
    model = bank(items, items // 10)
    knowtree.save(model, folder / "model.json")
    answers = knowtree.simulate(model, students, answers=100, seed=7).answers
    answers.write_csv(folder / "answers.csv")
    week = pl.int_range(pl.len()).over("student") // 10
    dated = answers.with_columns(answered_at=pl.lit(START) + pl.duration(weeks=week), attempt=week)
    dated.write_csv(folder / "dated.csv")
    (folder / "blueprint.yaml").write_text("length: 60\ntopics: {skill 0: 10%}\n")
    roster = answers.select(pl.col("student").unique())
    halves = roster.with_columns(group=pl.format("half {}", pl.int_range(pl.len()) % 2))
    pl.concat([roster.with_columns(group=pl.lit("A")), halves]).write_csv(folder / "roster.csv")
    marks = grade_builders.marks(10 * students, 12, 0.2)
    marks.write_csv(folder / "marks.csv")
    forecast.save(forecast.fit(marks).model, folder / "grades.json")
    item_builders.questions(batch + 30).write_csv(folder / "questions.csv")
    item_builders.smooth_rule(batch + 30).write_csv(folder / "rated.csv")
    points.save(points.train(folder / "rated.csv").model, folder / "points.zip")
    trained = difficulty.train(
        folder / "questions.csv", textbook=item_builders.TEXTBOOK, encoder="none"
    )
    difficulty.save(trained.model, folder / "difficulty.zip")
    options = [(f"<p>Option {n}</p>", 100 * (n == 1)) for n in range(4)]
    parts = (
        bank_builders.category(f"$course$/T{n // 100}/C{n // 10}")
        + bank_builders.question("multichoice", f"q{n}", f"<p>Question {n}?</p>", options)
        for n in range(items)
    )
    (folder / "bank.xml").write_bytes(bank_builders.quiz(*parts).content)
    body = bank_builders.interaction("choice", "R", "ABCD"), bank_builders.declared("R", "A")
    package = {f"{n}.xml": bank_builders.qti_item(f"q{n}", *body) for n in range(items)}
    (folder / "bank.zip").write_bytes(bank_builders.package(package).content)


def commands(student: str) -> list[str]:
    return [
        "import bank.xml --out moodle.yaml",
        "import bank.zip --out qti.yaml",
        "simulate model.json --students 30 --out out.csv",
        "fit model.json answers.csv --out fitted.json",
        "diagnose model.json answers.csv --no-items --out out.csv",
        "predict model.json answers.csv --out out.csv",
        "paper assemble model.json blueprint.yaml --out paper.csv",
        "paper predict model.json answers.csv paper.csv --out out.csv",
        "paper mark model.json answers.csv paper.csv --out out.csv",
        f"scores students model.json answers.csv --student {student} --out out.csv",
        "scores progress model.json dated.csv --out out.csv",
        "scores group model.json dated.csv --every week --out out.csv",
        "scores cohort model.json answers.csv --name all --out out.json",
        "grades fit marks.csv --out out.json",
        "grades forecast grades.json marks.csv --out out.csv",
        "grades draw grades.json --out out.svg",
        "difficulty predict difficulty.zip questions.csv --out out.csv",
        "points predict points.zip rated.csv --out out.csv",
        "publish model.json",
        "send dated.csv",
        "send roster.csv --roster",
        "send marks.csv --grades",
        *(f"models add {own}" for own in ("forecast grades.json", "points points.zip")),
        "models add difficulty difficulty.zip",
        "models list",
        f"profile {student}",
        "items --out out.csv",
        "grades at-risk c03 --out out.csv",
        "jobs start calibration",
        "jobs list",
        f"export {student} --out out.json",
        "erase nobody --yes --unknown",
        "edit-item item-2 --status retired",
        "courses list",
        "clear-artifacts",
        "withdraw --subject nobody",
        "token --scope submit --course course",
        "console",
        "doctor",
        "backup backup.zip",
        "restore backup.zip --data restored --no-later-erasures",
    ]


def calls(client: knowtree.Client, folder: Path, student: str, batch: int) -> Iterator[Callable]:
    """Each gives a fresh call, so that no event is a duplicate and no change is stale."""
    course, when = {"course": "course"}, START.isoformat()
    who, network = course | {"student": student}, {"kind": "network", "name": "course"}
    model = (folder / "model.json").read_bytes()
    bare = dump_model(knowtree.Model(knowtree.load(folder / "model.json").course))

    def events(path: str, rpc: str, make: Callable[[str], dict]) -> Callable:
        return lambda: Call(
            f"POST /v1/{path}", rpc, {}, [make(f"n{n}") for n in islice(_FRESH, batch)]
        )

    def own(**fields: object) -> Callable[[str], dict]:
        return lambda new: course | {"id": "1", "student": new, **fields}

    def fixed(*parts: object) -> Callable:
        return lambda: Call(*parts)

    def over(version: str) -> dict:
        return course | {"replaces": client.courses()["course"][version]}

    def asked(name: str, *columns: str, most: int = batch) -> list[dict]:
        return pl.read_csv(folder / name).select(columns).head(most).to_dicts()

    for path, rpc, more in (
        ("profile", "GetProfile", {}),
        ("prediction", "PredictItem", {"item": "item-1"}),
        ("explanation", "Explain", {}),
        ("recommendations", "Recommend", {}),
    ):
        yield fixed(f"GET /v1/{path}", f"Belief.{rpc}", who | more)
    yield fixed("GET /v1/result", "Results.GetResult", who | {"attempt": "3"})
    yield fixed("GET /v1/progress", "Results.GetProgress", who)
    paper = {"paper": asked("paper.csv", "item", most=60), "cut": 30}
    yield fixed("POST /v1/paper-prediction", "Papers.PredictPaper", {}, who | paper)
    yield fixed("POST /v1/class-prediction", "Papers.PredictClass", {}, course | paper)
    yield fixed("POST /v1/paper-marks", "Papers.MarkPaper", {}, who | {"paper": paper["paper"]})
    blueprint = {"blueprint": {"length": 60, "topics": {"skill 0": 0.1}}}
    yield fixed("POST /v1/papers", "Scoring.AssemblePapers", {}, course | blueprint)
    yield fixed("POST /v1/next-item", "Belief.ChooseNextItem", {}, who)
    for path, rpc, more in (
        ("groups", "Classes.ListGroups", {}),
        ("class", "Classes.GetClass", {"group": "A"}),
        ("judging", "Classes.ListJudging", {"group": "A"}),
        ("analysis", "Classes.AnalyseItems", {"group": "A"}),
        ("bias", "Classes.FindBias", {"group": "half 0", "reference": "half 1"}),
        ("summary", "Results.GetSummary", {"group": "A"}),
        ("group-progress", "Results.GetGroupProgress", {"group": "A"}),
        ("cohort", "Results.MeasureCohort", {"group": "A"}),
        ("regraded", "Classes.ListRegraded", {"item": "item-1", "since": 1}),
        ("set-aside", "Catalog.ListSetAside", {"item": "item-1"}),
        ("model", "Catalog.GetModel", {}),
        ("items", "Scoring.ListItems", {}),
    ):
        yield fixed(f"GET /v1/{path}", rpc, course | more)
    yield fixed("GET /v1/courses", "Catalog.ListCourses")
    yield fixed("GET /v1/student", "Privacy.ExportStudent", {"student": student})
    yield fixed("POST /v1/difficulty", "Difficulty.Predict", {}, asked("questions.csv", "stem"))
    yield fixed("GET /v1/summaries", "Difficulty.ListSummaries")
    yield fixed("POST /v1/points", "Scoring.Suggest", {}, asked("rated.csv", "p_correct"))
    yield fixed("POST /v1/forecast", "Forecast.Predict", {}, {"student": "s0-1"})
    yield fixed("POST /v1/at-risk", "Forecast.ListAtRisk", {}, {"course": "c03"})
    job = client.jobs()[0]
    yield fixed(
        "POST /v1/jobs", "Training.StartJob", {}, course | {"id": job.id, "kind": "calibration"}
    )
    yield fixed("GET /v1/jobs", "Training.ListJobs")
    yield fixed("GET /v1/job", "Training.GetJob", {"id": job.id})
    yield fixed("DELETE /v1/job", "Training.CancelJob", {"id": job.id})
    yield fixed("GET /v1/versions", "Registry.ListVersions")
    yield fixed(
        "PUT /v1/version",
        "Registry.AddVersion",
        {"kind": "points"},
        (folder / "points.zip").read_bytes(),
    )
    yield fixed("PUT /v1/table", "Registry.AddTable", {"name": "a.json"}, bare)
    yield fixed("GET /v1/version", "Registry.GetVersionFile", network | {"version": job.version})
    yield fixed("POST /v1/activate", "Registry.Activate", network | {"version": job.version})

    def roll_back() -> Call:
        client.activate("network", job.version, name="course")
        return Call("POST /v1/roll-back", "Registry.RollBack", network)

    yield roll_back
    yield fixed("PUT /v1/pin", "Catalog.Pin", course | {"pinned": False})
    yield lambda: Call("PUT /v1/course", "Catalog.PublishCourse", over("course_version"), bare)
    yield lambda: Call("PUT /v1/model", "Catalog.PublishModel", over("parameter_version"), model)
    norms = {"topics": [{"node": "(course)", "scaled": list(range(300, 700, 4))}]}
    yield lambda: Call(
        "PUT /v1/cohort",
        "Catalog.PutCohort",
        {},
        over("parameter_version") | norms | {"name": f"n{next(_FRESH)}"},
    )
    yield lambda: Call("POST /v1/reset-mastery", "Catalog.ResetMastery", over("parameter_version"))
    yield lambda: Call(
        "POST /v1/answers", "Ingest.SubmitAnswer", {}, event("item-1", student=f"n{next(_FRESH)}")
    )
    for path, rpc, make in (
        ("answers", "Ingest.SubmitAnswers", own(item="item-1", correct=True, answered_at=when)),
        (
            "answers/stream",
            "Ingest.StreamAnswers",
            own(item="item-1", correct=True, answered_at=when),
        ),
        ("labels", "Ingest.SubmitLabels", own(node="item-1", mastered=True, judged_at=when)),
        ("indirect", "Ingest.SubmitIndirect", own(node="item-1", source="x", likelihood_ratio=2.0)),
        ("grades", "Ingest.SubmitGrades", own(grade="70", graded_at=when)),
        ("enrolments", "Ingest.SubmitEnrolments", own(groups=["B"], enrolled_at=when)),
        ("xapi/statements", "", lambda new: statement("course", "item-1", new, id=str(uuid4()))),
        ("caliper", "", lambda new: caliper_event("course", "item-1", new, score=3)),
    ):
        yield events(path, rpc, make)
    yield lambda: Call(
        "DELETE /v1/student", "Privacy.EraseStudent", {"student": f"n{next(_FRESH)}"}
    )
    yield lambda: Call(
        "PUT /v1/item",
        "Catalog.PutItem",
        body={"course": "course", "item": "item-2", "name": f"n{next(_FRESH)}"},
    )
    yield fixed("PUT /v1/state", "Catalog.SetState", {"course": "course", "state": "open"})
    yield fixed("POST /v1/clear-artifacts", "Catalog.ClearArtifacts")
    yield lambda: Call("POST /v1/withdraw", "Privacy.Withdraw", body={"subject": "nobody"})
    yield fixed("GET /metrics", "")


def took(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    if (status := work()) not in (200, None):
        raise RuntimeError(f"the status was {status}")
    return time.perf_counter() - start


def measure(folder: Path, items: int, students: int, batch: int) -> tuple[dict, dict]:
    files(folder, items, students, batch)
    student, seconds, milliseconds = pl.read_csv(folder / "roster.csv")["student"][0], {}, {}
    with (
        Server(folder / "knowtree-data") as server,
        knowtree.Client(server.address["http"], server.token) as client,
        Doors(server.address) as doors,
    ):
        for line in commands(student):
            run = lambda line=line: command(*line.split(), cwd=folder).check_returncode()  # noqa: E731
            seconds[line.replace(student, "STUDENT").partition(" --out")[0]] = [f"{took(run):.1f}"]
        for fresh in calls(client, folder, student, batch):
            call, times = fresh(), []
            for door in (doors.over_http, doors.over_grpc)[: 1 + bool(call.rpc)]:
                own = [took(door(fresh(), dict(server.metadata))) for _ in range(_REPEATS)]
                times.append(f"{1000 * statistics.median(own):,.1f}")
            milliseconds[f"{call.route}{', one' * call.rpc.endswith('SubmitAnswer')}"] = [
                *times,
                "",
            ][:2]
    return seconds, milliseconds


def main() -> None:
    found = []
    for size in SIZES.values():
        with tempfile.TemporaryDirectory() as folder:
            found.append(measure(Path(folder), *size))
    headers = (
        ["command, s", *SIZES],
        ["call, ms", *(f"{s}, {d}" for s in SIZES for d in ("HTTP", "gRPC"))],
    )
    for header, small, large in zip(headers, *found, strict=True):
        show_table(header, [(name, *small[name], *large[name]) for name in small])
