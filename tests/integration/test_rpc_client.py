"""The client that services call each other with gives what the HTTP client gives."""

import json

import polars as pl
import pytest

import knowtree
from knowtree import Attributes, Client, Enrolment, JobRequest, Label, Plan, Question, forecast
from knowtree.contracts.queries import HeldQuery
from knowtree.errors import (
    ConflictError,
    ConsentError,
    KnowtreeError,
    NotFoundError,
    UnauthenticatedError,
    UnavailableError,
)
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.runtime.rpc_client import RpcClient
from tests.builders import EXAMPLE, START, answer, bank, event
from tests.grade_builders import SEVEN
from tests.server import Server
from tests.stack.hosts import free_port, until

DRAWN = knowtree.simulate(EXAMPLE, 30, answers=25, responses=True)
STUDENT, ITEM = DRAWN.answers.select("student", "item").row(0)
QUESTION = Question(item="q", stem="Which gas do plants take in?", options=["O2", "CO2"], key="B")
BLUEPRINT = knowtree.Blueprint(length=5, topics={"Calculus": 0.4}, apart=[["bis-1", "bis-2"]])
PAPER = [knowtree.PaperItem(item=ITEM, points=0, wrong=-1), knowtree.PaperItem(item="bis-1")]
READS = [
    ("courses",),
    ("model_file", "c"),
    ("export", STUDENT),
    ("held", HeldQuery(kind="answer", course="c", students=[STUDENT], between=(0, 2**62))),
    ("profile", "c", STUDENT),
    ("profile", "c", "nobody"),
    ("predict", "c", STUDENT, ITEM),
    ("next_item", "c", STUDENT),
    ("next_item", "c", STUDENT, Plan(among=[])),
    ("explain", "c", STUDENT),
    ("recommend", "c", STUDENT),
    ("next_item", "c", "new", Plan(blueprint=BLUEPRINT, standard_error=30, skipped=[ITEM])),
    ("result", "c", STUDENT),
    ("progress", "c", STUDENT),
    ("summary", "c"),
    ("group_progress", "c", "7A"),
    ("predict_paper", "c", STUDENT, PAPER),
    ("predict_class", "c", "7A", PAPER),
    ("mark_paper", "c", STUDENT, PAPER),
    ("assemble", "c", BLUEPRINT),
    ("groups", "c"),
    ("class_view", "c"),
    ("class_view", "c", "7A"),
    ("judging", "c"),
    ("analysis", "c"),
    ("regraded", "c", ITEM, 1),
    ("preview_course", "c", EXAMPLE.read_bytes()),
    ("difficulty", [QUESTION, Question(item="empty", stem="")]),
    ("summaries",),
    ("points", [Attributes(item="q", type="single", p_correct=0.5)], 10),
    ("items", "c"),
    ("forecast", STUDENT),
    ("at_risk", "R"),
    ("job", "first"),
    ("jobs",),
    ("versions",),
]


@pytest.fixture(scope="module")
def serving(tmp_path_factory, difficulty_file, points_file):
    folder = tmp_path_factory.mktemp("both")
    options = ("--difficulty", difficulty_file, "--points", points_file)
    with Server(folder / "data", *options) as started:
        yield started


@pytest.fixture(scope="module")
def over_http(serving):
    with Client(serving.address["http"], serving.token) as client:
        yield client


@pytest.fixture(scope="module")
def over_grpc(serving):
    """All that the server holds is sent through it."""
    with RpcClient(serving.address["http"], serving.token, {}, None) as client:
        client.publish_course("c", EXAMPLE.read_bytes())
        rows = DRAWN.answers.with_row_index("id").to_dicts()
        for row in rows:
            if row["response"].startswith("{"):
                row["response"] = json.loads(row["response"])
        whose = {"id": "e", "course": "c", "student": STUDENT}
        events = [
            knowtree.Answer(**{"answered_at": START, **row, "id": str(row["id"]), "course": "c"})
            for row in rows
        ]
        events.append(Enrolment(**whose, groups=["7A"], name="数学", enrolled_at=START))
        events.append(Label(**whose, node=ITEM, mastered=False, judged_at=START))
        assert not [receipt for receipt in client.submit(events) if receipt["status"] != "accepted"]
        client.add_version("forecast", dump_grades(forecast.import_bif(SEVEN, 1)))
        client.start_job(JobRequest(id="first", kind="calibration", course="c"))
        until(lambda: client.job("first").is_over, "the job", 120)
        yield client


@pytest.mark.parametrize("read", READS, ids=lambda read: read[0])
def test_a_reply_is_the_same_both_ways(over_http, over_grpc, read):
    name, *arguments = read
    assert getattr(over_grpc, name)(*arguments) == getattr(over_http, name)(*arguments)


def test_false_and_zero_are_sent(over_http, over_grpc):
    for call in (
        lambda client: client.profile("c", STUDENT, items=False, at=START),
        lambda client: client.class_view("c", student=STUDENT, columns=0),
        lambda client: client.model_file("c", parameters=False),
        lambda client: client.pin("c", pinned=False),
    ):
        assert call(over_grpc) == call(over_http)


def test_a_bad_event_fails_alone_and_a_repeat_is_a_duplicate_either_way(over_http, over_grpc):
    over_grpc.publish_course("small", bank(2).write_csv().encode(), format="csv")
    good = json.dumps(event(course="small", item="A0")).encode()
    over_http.submit_json("answer", [good])
    receipts = over_grpc.submit_json("answer", [b'{"correct": "maybe"}', good])
    assert [receipt["status"] for receipt in receipts] == ["rejected", "duplicate"]


def test_a_refusal_is_the_same_both_ways(over_http, over_grpc):
    def as_csv(table):
        return table.write_csv().encode()

    over_grpc.publish_course("kept", as_csv(bank(2)), format="csv")
    over_grpc.submit([answer("A0", course="kept")])
    other = {"course": "kept", "file": EXAMPLE.read_bytes()}
    long_rows = as_csv(
        pl.DataFrame({"path": "T > A", "item": ["数" * 300] * 40, "points": "数" * 99})
    )
    for kind, call in (
        (NotFoundError, lambda client: client.profile("none", "s")),
        (ConflictError, lambda client: client.publish_course(**other, replaces=7)),
        (ConsentError, lambda client: client.publish_course(**other, replaces=1)),
        (KnowtreeError, lambda client: client.publish_course("new", long_rows, format="csv")),
        (UnauthenticatedError, lambda client: client.acting_as("wrong").courses()),
    ):
        with pytest.raises(kind) as expected:
            call(over_http)
        with pytest.raises(kind) as found:
            call(over_grpc)
        assert found.type is expected.type and str(found.value) in str(expected.value)


def test_a_service_that_is_away_is_an_outage(monkeypatch):
    monkeypatch.setattr("knowtree.client.session._PAUSES", (0,))
    client = RpcClient(f"http://127.0.0.1:{free_port()}", "token", {}, None)
    with client, pytest.raises(UnavailableError, match="safe to try again"):
        client.courses()
