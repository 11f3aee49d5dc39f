import json
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import knowtree
from knowtree import limits
from tests.builders import EXAMPLE, believing, masteries

BISECTION = "Nonlinear equations > Bisection"


def test_the_server_is_on_loopback_and_its_files_are_private(server):
    assert server.address["http"].startswith("http://127.0.0.1:")
    assert server.address["grpc"].startswith("127.0.0.1:")
    for path in (server.data, server.data / "token", server.data / "knowtree.sqlite"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_every_route_but_health_and_about_needs_the_token(server):
    base = server.address["http"]
    document = server.http.get(f"{base}/openapi.json").json()
    assert {"Answer", "Label", "Indirect", "Profile"} <= document["components"]["schemas"].keys()
    routes = [(method, path) for path, methods in document["paths"].items() for method in methods]
    assert len(routes) > 10
    with httpx.Client(base_url=base, trust_env=False) as stranger:
        for method, path in routes:
            for headers in ({}, {"authorization": "Bearer wrong"}):
                status = stranger.request(method, path, headers=headers).status_code
                assert status == (200 if path in ("/healthz", "/v1/xapi/about") else 401)


def test_a_profile_equals_the_librarys_as_answers_come(server, course, answer):
    model, events = knowtree.load(EXAMPLE), []
    for new in (
        answer("bis-1", 5, response=1.5),
        answer("bis-6", 1, response={"left": 1, "right": 3}),
        answer("rk-1", 2, score=0.5),
        answer("bis-1", 5, voided=True, revision=1),
    ):
        receipt = server.http.post("answers", json=new).json()
        events.append(knowtree.Answer(**new))
        expected = believing(model, events)
        found = server.profile(course, after=receipt["position"])
        assert {n: v["probability"] for n, v in found.items()} == pytest.approx(
            masteries(expected), abs=1e-9
        )
        prediction = server.get("prediction", course=course, student="s", item="bis-2")
        assert prediction["probability"] == pytest.approx(expected.predict("bis-2"), abs=1e-9)


def test_a_slice_holds_only_its_topic(server, course):
    nodes = server.profile(course, node="Nonlinear equations", items=False)
    assert list(nodes) == [
        "Nonlinear equations",
        BISECTION,
        "Nonlinear equations > Newton's method",
    ]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"item": "nope"}, "unknown item 'nope'"),
        ({"course": "nope"}, "unknown course 'nope'"),
        ({"score": float("nan")}, "score"),
        ({"score": 1.5}, "score"),
        ({"score": 0}, "contradict"),
        ({"correct": None}, "needs correct, score"),
        ({"student": 7}, "student"),
        ({"student": "x" * 257}, "256"),
        ({"answered_at": "2999-01-01T00:00:00Z"}, "future"),
        ({"answered_at": "2026-01-01T00:00:00"}, "zone"),
        ({"response": "x" * limits.EVENT_BYTES}, "65,536 bytes"),
        ({"item": "bis-5", "response": "B"}, "not one of the options"),
        ({"atempt": "1"}, "atempt"),
    ],
    ids=range(13),
)
def test_a_bad_event_is_named_and_its_neighbours_are_accepted(
    server, course, answer, fields, reason
):
    batch = [answer("bis-1"), answer("bis-2") | fields, None, answer("bis-1"), answer("bis-3")]
    results = server.http.post("answers", content=json.dumps(batch)).json()["results"]
    assert [r["status"] for r in results] == [
        "accepted",
        "rejected",
        "rejected",
        "duplicate",
        "accepted",
    ]
    assert reason in results[1]["reason"]
    assert server.profile(course)[BISECTION]["answers"] == 2


def test_one_bad_event_or_body_is_a_422(server, answer):
    assert server.http.post("answers", json=answer("nope")).status_code == 422
    for content in (b"", b"{", b'"\xff"', b"[" * 10_000):
        response = server.http.post("answers", content=content)
        assert (response.status_code, "not JSON" in response.json()["error"]) == (422, True)


def test_requests_past_the_limits_are_refused_whole(server, course, answer):
    many = [answer("bis-1", n) for n in range(limits.REQUEST_EVENTS + 1)]
    large = b" " * (limits.REQUEST_BYTES + 1)
    for content in (json.dumps(many), large, iter([large])):
        assert server.http.post("answers", content=content).status_code == 413
    assert server.profile(course)[BISECTION]["answers"] == 0


def test_a_stream_gets_a_receipt_for_each_line(server, course, answer):
    lines = [json.dumps(answer("bis-1", student=f"s{n}")).encode() for n in range(12_000)]
    lines[3:5] = [b"\xff{", b"x" * 1_000_000]
    body = b"\n".join(lines)
    response = server.http.post(
        "answers/stream", content=(body[n : n + 50_001] for n in range(0, len(body), 50_001))
    )
    statuses = [json.loads(line)["status"] for line in response.iter_lines()]
    assert statuses == ["accepted"] * 3 + ["rejected"] * 2 + ["accepted"] * 11_995
    assert server.profile(course, "s11999")[BISECTION]["answers"] == 1


def test_concurrent_senders_each_get_their_own_receipt(server, answer):
    events = [answer("nope" if n % 3 == 0 else "bis-1", n) for n in range(200)]
    with ThreadPoolExecutor(16) as senders:
        receipts = list(senders.map(lambda event: server.submit([event])[0], events))
    assert [r["status"] == "rejected" for r in receipts] == [n % 3 == 0 for n in range(200)]
    assert len({r["position"] for r in receipts if "position" in r}) == 133


def test_labels_and_indirect_evidence_count_until_they_are_voided(server, course):
    before = server.profile(course)[BISECTION]
    about = {"id": "1", "course": course, "student": "s", "node": BISECTION}
    label = about | {"mastered": True, "judged_at": "2026-03-02T09:00:00Z"}
    hint = about | {"source": "tutor", "likelihood_ratio": 0.5}
    server.submit([hint], "indirect")
    assert server.profile(course)[BISECTION]["probability"] < before["probability"]
    server.submit([label], "labels")
    assert server.profile(course)[BISECTION]["verdict"] == "mastered"
    for path, event in (("labels", label), ("indirect", hint)):
        assert (
            server.submit([event | {"revision": 1, "voided": True}], path)[0]["status"]
            == "accepted"
        )
    assert server.profile(course)[BISECTION] == pytest.approx(before)
    assert "unknown node 'nope'" in server.submit([label | {"node": "nope"}], "labels")[0]["reason"]


def test_ids_are_plain_text_and_apart_for_each_student(server, course, answer):
    students = ["007", "7", "a/b?c=d&e#f", "数学", "'; DROP TABLE evidence; --", "a\x00b", "a"]
    receipts = server.submit(
        [answer("bis-1", student=s, correct=n % 2 == 0) for n, s in enumerate(students)]
    )
    assert {r["status"] for r in receipts} == {"accepted"}
    for n, student in enumerate(students):
        assert (server.profile(course, student)["bis-1"]["probability"] > 0.5) == (n % 2 == 0)


@pytest.mark.parametrize(
    "query", [{"course": "nope"}, {"node": "nope"}, {"course_version": 9}, {"after": 10**12}]
)
def test_a_query_for_what_is_not_there_names_it(server, course, query):
    response = server.http.get("profile", params={"course": course, "student": "s"} | query)
    assert response.status_code == 404
    assert str(*query.values()) in response.json()["error"]
