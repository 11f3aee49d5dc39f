"""Each well-known xAPI sender, as it is configured by default."""

import json
from uuid import uuid4

import httpx
import pytest

from tests.builders import caliper_event, statement
from tests.server import Server

XAPI = "xapi/statements"
LIBRARY = {"id": "http://h5p.org/libraries/H5P.MultiChoice-1.16"}
PAGE = "https://school.example/h5p/7"
ITEMS = [f"part-{n}" for n in range(8)]
COURSE = f"competencies: [{{name: c, items: [{', '.join(ITEMS)}, essay]}}]"


@pytest.fixture
def course(server, request):
    id_ = f"senders/{request.node.name}"
    server.put("course", COURSE, course=id_).raise_for_status()
    return id_


def h5p(course, part, response, kind="choice"):
    """With no id and no time. Only the response 3 is right."""
    related = {"category": [LIBRARY], "grouping": [{"id": course}]}
    return statement(
        course,
        object={
            "id": (part and f"{PAGE}?subContentId={part}") or PAGE,
            "definition": {"interactionType": kind},
        },
        result={"response": str(response), "score": {"raw": int(response == 3), "max": 1}},
        context={"contextActivities": related},
        timestamp=None,
    )


def events(server, course, student="s"):
    query = {"kind": "answer", "course": course, "students": [student]}
    return server.http.post("held", json=query).json()["events"]


def test_h5ps_tries_until_right_are_not_mastery_and_its_container_is_passed_over(server, course):
    for part in ITEMS:
        for response in range(4):
            assert server.http.post(XAPI, json=h5p(course, part, response)).status_code == 200
    assert server.http.post(XAPI, json=h5p(course, None, 3, "compound")).status_code == 200
    assert len(events(server, course)) == 32
    assert server.profile(course)["c"]["verdict"] == "not_mastered"


@pytest.mark.parametrize(
    ("path", "build", "mode"),
    [
        (XAPI, statement, None),
        ("xapi//statements", statement, None),
        ("xapi/practice/statements", statement, "practice"),
        ("xapi/statements?mode=practice", statement, "practice"),
        ("caliper?mode=practice", lambda *given: caliper_event(*given, score=4), "practice"),
    ],
)
def test_a_sender_may_say_that_its_answers_are_practice(server, course, path, build, mode):
    server.http.post(path, json=build(course, "part-0")).raise_for_status()
    assert [each.get("mode") for each in events(server, course)] == [mode]


def test_moodles_batch_with_an_essay_gets_200_and_a_replay_adds_nothing(server, course):
    for _ in range(2):
        context = {"registration": str(uuid4()), "contextActivities": {"grouping": {"id": course}}}
        essay = statement(course, "essay", context=context, result={"response": "Because"})
        batch = [essay, statement(course, "part-0", context=context)]
        assert server.http.post(XAPI, json=batch).status_code == 200
    assert [each["item"] for each in events(server, course)] == ["part-0"]


@pytest.mark.parametrize("attachment", ["", "--b\r\nContent-Type: text/plain\r\n\r\nnotes\r\n"])
def test_statements_may_come_as_multipart(server, course, attachment):
    said = json.dumps([statement(course, "part-0", "名")], ensure_ascii=False)
    body = f"--b\r\nContent-Type: application/json\r\n\r\n{said}\r\n{attachment}--b--\r\n"
    for boundary, status in (("other", 422), ('"b"', 200)):
        headers = {"content-type": f"multipart/mixed; boundary={boundary}"}
        assert server.http.post(XAPI, content=body.encode(), headers=headers).status_code == status
    assert len(events(server, course, "名")) == 1


def test_about_is_open_and_only_listed_origins_may_call_from_a_browser(server, tmp_path):
    def allowed(started, origin, path="v1/xapi/statements"):
        asks = {
            "access-control-request-method": "POST",
            "access-control-request-headers": "authorization",
        }
        url = f"{started.address['http']}/{path}"
        reply = httpx.options(url, headers=asks | {"origin": origin}, trust_env=False)
        return reply.is_success and reply.headers.get("access-control-allow-origin") == origin

    about = httpx.get(f"{server.address['http']}/v1/xapi/about", trust_env=False)
    assert about.json() == {"version": ["1.0.3"]}
    school = "https://school.example"
    assert not allowed(server, school)
    with Server(tmp_path, KNOWTREE_CORS_ORIGINS=f"https://a.example, {school}/") as open_to:
        assert allowed(open_to, school)
        assert not allowed(open_to, "https://other.example")
        assert not allowed(open_to, school, "console/upload")
        reply = open_to.http.post(XAPI, json=[], headers={"origin": school})
        assert reply.headers["access-control-allow-origin"] == school
