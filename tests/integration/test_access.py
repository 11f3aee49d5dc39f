"""Every route and RPC, with the platform's JWTs: whom it refuses, and that it admits someone."""

import json
import re
from uuid import uuid4

import httpx
import pytest

import knowtree
from knowtree.formats.files.stored import dump_model
from tests.builders import EXAMPLE, START, caliper_event, event, statement, voiding
from tests.doors import RPCS, Call, Doors

COURSE, WHEN = "access", START.isoformat()
WHO = {"course": COURSE, "student": "s"}
ANSWER = event("bis-1", **WHO)
LABEL = {"id": "1", "node": "bis-1", "mastered": True, "judged_at": WHEN, **WHO}
INDIRECT = {"id": "1", "node": "bis-1", "source": "x", "likelihood_ratio": 2.0, **WHO}
GRADE = {"id": "1", "grade": "A", "graded_at": WHEN, "course": COURSE, "student": "access-s"}
SEAT = {"id": "1", "groups": ["A"], "enrolled_at": WHEN, **WHO}
CLASS, STALE = {"course": COURSE, "group": "A"}, {"course": COURSE, "replaces": 99}
PAPER = {"paper": [{"item": "bis-1"}]}
NETWORK = {"kind": "network", "name": COURSE}
MODEL = dump_model(knowtree.load(EXAMPLE))
STATEMENT_ID = "11111111-1111-4111-8111-111111111111"


def case(route, rpc, scopes, reach, query=None, body=None):
    """`reach` is what else limits it: its course, every course, a group, every group, a student.

    A grant that submits is limited to the groups that are `named`, or must have the `whole` course.
    """
    return Call(route, rpc, query or {}, body), scopes.split(), reach.split()


def events(path, rpc, one, scopes="submit", reach="course named"):
    return case(f"POST /v1/{path}", f"Ingest.{rpc}", scopes, reach, {}, [one])


def read(path, rpc, **more):
    return case(f"GET /v1/{path}", f"Belief.{rpc}", "read", "course student", WHO | more)


CALLS = [
    case("POST /v1/answers", "Ingest.SubmitAnswer", "submit", "course named", {}, ANSWER),
    events("answers", "SubmitAnswers", ANSWER),
    events("answers/stream", "StreamAnswers", ANSWER),
    case("POST /v1/answer-and-next", "Ingest.AnswerAndNext", "", "", {}, {"answer": ANSWER}),
    *(
        case("POST /v1/answer-and-next", f"Ingest.{rpc}", "", "", {}, [{"answer": ANSWER}])
        for rpc in ("AnswerAndNextBatch", "StreamAnswerAndNext")
    ),
    events("labels", "SubmitLabels", LABEL, "teach", "course group"),
    events("indirect", "SubmitIndirect", INDIRECT),
    events("grades", "SubmitGrades", GRADE, reach="course whole"),
    events("enrolments", "SubmitEnrolments", SEAT, reach="course whole"),
    case(
        "POST /v1/held",
        "Ingest.ListHeld",
        "submit teach",
        "",
        {},
        {"kind": "grade", "students": ["s"]},
    ),
    case("POST /v1/xapi/statements", "", "submit", "course named", {}, statement(COURSE)),
    case(
        "PUT /v1/xapi/statements",
        "",
        "submit",
        "course",
        {"statementId": STATEMENT_ID},
        statement(COURSE),
    ),
    case("POST /v1/caliper", "", "submit", "course named", {}, caliper_event(COURSE, score=1)),
    case("GET /v1/student", "Privacy.ExportStudent", "admin", "courses", {"student": "s"}),
    case("DELETE /v1/student", "Privacy.EraseStudent", "admin", "courses", {"student": "access-x"}),
    case("POST /v1/withdraw", "Privacy.Withdraw", "admin", "courses", {}, {"subject": "nobody"}),
    case("POST /v1/clear-artifacts", "Catalog.ClearArtifacts", "admin", "courses"),
    case("DELETE /v1/course", "Catalog.DeleteCourse", "admin", "course", {"course": COURSE}),
    case(
        "PUT /v1/state", "Catalog.SetState", "author", "course", {"course": COURSE, "state": "open"}
    ),
    case("PUT /v1/item", "Catalog.PutItem", "author", "course", {}, STALE | {"item": "bis-1"}),
    case("PUT /v1/course", "Catalog.PublishCourse", "author", "course", STALE),
    case(
        "POST /v1/course/preview", "Catalog.PreviewCourse", "author", "course", {"course": COURSE}
    ),
    case("PUT /v1/model", "Catalog.PublishModel", "author", "course", STALE, MODEL),
    case("GET /v1/model", "Catalog.GetModel", "teach author", "course", {"course": COURSE}),
    case("POST /v1/reset-mastery", "Catalog.ResetMastery", "author", "course", STALE),
    case("POST /v1/resend-mastery", "Catalog.ResendMastery", "admin", "course", {"course": COURSE}),
    case("PUT /v1/pin", "Catalog.Pin", "author", "course", {"course": COURSE, "pinned": False}),
    case("GET /v1/courses", "Catalog.ListCourses", "submit read author", "student's"),
    case(
        "GET /v1/set-aside",
        "Catalog.ListSetAside",
        "teach",
        "course groups",
        {"course": COURSE, "item": "bis-1"},
    ),
    read("profile", "GetProfile"),
    read("prediction", "PredictItem", item="bis-1"),
    case("POST /v1/next-item", "Belief.ChooseNextItem", "read", "course student", {}, WHO),
    case("POST /v1/profiles", "Belief.GetProfiles", "read", "course student", {}, [WHO]),
    case(
        "POST /v1/predictions",
        "Belief.PredictItems",
        "read",
        "course student",
        {},
        [WHO | {"item": "bis-1"}],
    ),
    case("POST /v1/next-items", "Belief.ChooseNextItems", "read", "course student", {}, [WHO]),
    read("explanation", "Explain"),
    read("recommendations", "Recommend"),
    case("GET /v1/groups", "Classes.ListGroups", "read", "course student's", {"course": COURSE}),
    case("GET /v1/class", "Classes.GetClass", "read", "course group", CLASS),
    case("GET /v1/class", "Classes.GetClass", "read", "course groups", {"course": COURSE}),
    case("GET /v1/class", "Classes.GetClass", "read", "course student", WHO | {"group": "B"}),
    case("GET /v1/judging", "Classes.ListJudging", "teach", "course group", CLASS),
    case("GET /v1/analysis", "Classes.AnalyseItems", "teach", "course group", CLASS),
    case(
        "GET /v1/regraded",
        "Classes.ListRegraded",
        "teach",
        "course groups",
        {"course": COURSE, "item": "bis-1", "since": 1},
    ),
    case("GET /v1/bias", "Classes.FindBias", "teach", "course group", CLASS | {"reference": "A"}),
    case("GET /v1/result", "Results.GetResult", "read", "course student", WHO),
    case("GET /v1/progress", "Results.GetProgress", "read", "course student", WHO),
    case("GET /v1/summary", "Results.GetSummary", "read", "course group", CLASS),
    case("GET /v1/summary", "Results.GetSummary", "read", "course groups", {"course": COURSE}),
    case("GET /v1/group-progress", "Results.GetGroupProgress", "read", "course group", CLASS),
    case("GET /v1/cohort", "Results.MeasureCohort", "read", "course group", CLASS),
    case("PUT /v1/cohort", "Catalog.PutCohort", "author", "course", {}, STALE | {"name": "x"}),
    case(
        "POST /v1/paper-prediction",
        "Papers.PredictPaper",
        "read",
        "course student",
        {},
        WHO | PAPER,
    ),
    case("POST /v1/paper-marks", "Papers.MarkPaper", "read", "course student", {}, WHO | PAPER),
    case(
        "POST /v1/class-prediction",
        "Papers.PredictClass",
        "read",
        "course group",
        {},
        CLASS | PAPER,
    ),
    case(
        "POST /v1/papers",
        "Scoring.AssemblePapers",
        "teach author",
        "course",
        {},
        {"course": COURSE, "blueprint": {"length": 2}},
    ),
    case("POST /v1/difficulty", "Difficulty.Predict", "teach author", "", {}, []),
    case("GET /v1/summaries", "Difficulty.ListSummaries", "teach author", ""),
    case("POST /v1/points", "Scoring.Suggest", "teach author", "", {}, []),
    case("GET /v1/items", "Scoring.ListItems", "teach author", "course", {"course": COURSE}),
    case("POST /v1/forecast", "Forecast.Predict", "read", "student's", {}, {"grades": {"a": "1"}}),
    case(
        "POST /v1/forecast",
        "Forecast.Predict",
        "read",
        "courses groups student",
        {},
        {"student": "s"},
    ),
    case(
        "POST /v1/at-risk", "Forecast.ListAtRisk", "read", "courses groups", {}, {"course": COURSE}
    ),
    case(
        "POST /v1/jobs",
        "Training.StartJob",
        "author",
        "course",
        {},
        {"id": COURSE, "kind": "calibration", "course": COURSE},
    ),
    case(
        "POST /v1/jobs",
        "Training.StartJob",
        "author",
        "courses",
        {},
        {"id": COURSE, "kind": "forecast"},
    ),
    case(
        "POST /v1/jobs",
        "Training.StartJob",
        "author",
        "courses",
        {},
        {"id": COURSE, "kind": "calibration", "course": COURSE, "settings": {"table": "t"}},
    ),
    case("GET /v1/jobs", "Training.ListJobs", "author", ""),
    case("GET /v1/job", "Training.GetJob", "author", "course", {"id": COURSE}),
    case("DELETE /v1/job", "Training.CancelJob", "author", "course", {"id": COURSE}),
    case("GET /v1/versions", "Registry.ListVersions", "author", "course", NETWORK),
    case("PUT /v1/table", "Registry.AddTable", "author", "courses", {"name": "a.csv"}),
    case("PUT /v1/version", "Registry.AddVersion", "author", "courses", {"kind": "points"}),
    case(
        "GET /v1/version", "Registry.GetVersionFile", "author", "course", NETWORK | {"version": "x"}
    ),
    case("POST /v1/activate", "Registry.Activate", "author", "course", NETWORK | {"version": "x"}),
    case(
        "POST /v1/activate",
        "Registry.Activate",
        "author",
        "courses",
        {"kind": "points", "version": "x"},
    ),
    case("POST /v1/roll-back", "Registry.RollBack", "author", "course", NETWORK),
    case("GET /metrics", "", "admin", ""),
]


@pytest.fixture(scope="module")
def doors(server):
    """Gives a call's statuses at its doors: 401, 403, 500, or 200 for any other."""
    server.put("course", EXAMPLE.read_bytes(), course=COURSE).raise_for_status()
    server.submit([SEAT, SEAT | {"student": "other", "groups": ["B"]}], "enrolments")
    server.http.post("jobs", json={"id": COURSE, "kind": "calibration", "course": COURSE})
    server.http.delete("job", params={"id": COURSE}).raise_for_status()
    with Doors(server.address) as both:

        def knock(call, token):
            headers = {"authorization": f"Bearer {token}"} if token else {}
            found = (make() for make in both.every(call, headers))
            return {status if status in (401, 403, 500) else 200 for status in found}

        yield knock


def test_the_walk_leaves_out_no_route_and_no_rpc(server):
    paths = server.http.get(f"{server.address['http']}/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, own in paths.items() for method in own}
    assert routes - {"GET /healthz", "GET /v1/xapi/about"} == {call.route for call, *_ in CALLS}
    assert set(RPCS) == {call.rpc for call, *_ in CALLS} - {""}


STEPS = [call for call, scopes, _ in CALLS if not scopes]
"""They need two scopes at once."""
OTHERS = [each for each in CALLS if each[1]]


@pytest.mark.parametrize("call", STEPS, ids=[call.rpc for call in STEPS])
def test_a_step_needs_both_to_submit_and_to_read_its_student(doors, issuer, call):
    def status(*scopes, courses=(COURSE,), groups=("A",)):
        [found] = doors(
            call, issuer.token({"scopes": scopes, "courses": courses, "groups": groups})
        )
        return found

    assert doors(call, None) == {401}
    assert status("submit") == status("read") == status("submit", "read", groups=["B"]) == 403
    assert status("submit", "read", courses=["other"], groups="*") == 403
    assert status("submit", "read") == status("submit", "read", groups="*") == 200


@pytest.mark.parametrize(
    ("call", "scopes", "reach"), OTHERS, ids=[each[0].route for each in OTHERS]
)
def test_a_call_refuses_all_but_its_own(doors, issuer, call, scopes, reach):
    def status(scopes, courses=(COURSE,), **whom):
        [found] = doors(call, issuer.token({"scopes": scopes, "courses": courses, **whom}))
        return found

    assert doors(call, None) == doors(call, "x" * 48) == {401}
    assert doors(call, issuer.token()) == {403}
    implying = {*scopes, *["teach"] * ("read" in scopes)}
    assert status(sorted({"submit", "read", "teach", "author"} - implying), "*", groups="*") == 403
    courses, groups = "*" if "courses" in reach else [COURSE], ["A"]
    groups = "*" if {"groups", "whole"} & set(reach) else groups
    for scope in implying:
        assert status([scope], courses, groups=groups) == 200
        if {"course", "courses"} & set(reach):
            elsewhere = [COURSE, "other"] if "courses" in reach else ["other"]
            assert status([scope], elsewhere, groups="*") == status([scope], [], groups="*") == 403
        if "whole" in reach:
            assert status([scope], courses, groups=["A"]) == 403
        if "named" in reach:
            assert status([scope], courses, groups=["B"]) == 403
            assert status([scope], courses) == 200
        if {"group", "groups", "student"} & set(reach):
            others = ["A", "B"] if "groups" in reach else ["B"]
            assert status([scope], courses, groups=others) == status([scope], courses) == 403
    is_own = "student" in reach or "student's" in reach
    assert status(["read"], "*", student="s") == (200 if is_own else 403)
    assert status(["read"], "*", student="other") == (200 if "student's" in reach else 403)


def bearing(issuer, *grants):
    return {"authorization": f"Bearer {issuer.token(list(grants))}"}


def test_lists_hold_only_what_the_caller_reaches(doors, server, issuer, course):
    def listed(path, **grant):
        reply = server.http.get(path, params={"course": COURSE}, headers=bearing(issuer, grant))
        return reply.raise_for_status().json()[path]

    reader, author = {"scopes": ["read"], "courses": [COURSE]}, {"scopes": ["author"]}
    assert listed("groups", **reader, groups=["B", "0", "C"]) == [{"group": "B", "students": 1}]
    assert listed("groups", **reader, student="s") == []
    assert [own["course"] for own in listed("courses", **reader)] == [COURSE]
    assert [job["id"] for job in listed("jobs", **author, courses=[COURSE])] == [COURSE]
    assert listed("jobs", **author, courses=[course]) == []
    versions = listed("versions", **author, courses=[course])
    assert {own["name"] for own in versions if own["kind"] == "network"} == {course}


def test_grants_do_not_mix_and_a_transfer_moves_access(doors, server, issuer, course):
    grants = [
        {"scopes": ["read"], "courses": [c], "groups": [g]}
        for c, g in ((COURSE, "B"), (course, "A"))
    ]
    headers = bearing(issuer, *grants)

    def status(course):
        return server.http.get(
            "profile", params=WHO | {"course": course}, headers=headers
        ).status_code

    server.submit([SEAT | {"course": course}], "enrolments")
    assert (status(COURSE), status(course)) == (403, 200)
    server.submit([SEAT | {"course": course, "revision": 1, "groups": ["B"]}], "enrolments")
    assert status(course) == 403


def test_a_teacher_cannot_enrol_their_way_to_a_student(doors, server, issuer):
    headers = bearing(issuer, {"scopes": ["submit", "teach"], "courses": [COURSE], "groups": ["A"]})
    moved = SEAT | {"student": "other", "revision": 5}
    assert server.http.post("enrolments", json=moved, headers=headers).status_code == 403


def test_a_batch_loses_only_the_events_that_are_out_of_reach(doors, server, issuer, answer):
    headers = bearing(issuer, {"scopes": ["submit"], "courses": [COURSE]})
    batch = [answer("bis-1"), ANSWER | {"id": "mixed"}]
    results = server.http.post("answers", json=batch, headers=headers).json()["results"]
    assert [own["status"] for own in results] == ["rejected", "accepted"]


def test_a_student_sees_their_own_page_and_no_key(server, issuer):
    course = {"items": [{"id": i, "type": "text", "key": "sesame", "stem": "Say it"} for i in "ab"]}
    server.put("course", json.dumps({"competencies": [{"name": "c", **course}]}), course="secret")
    server.submit([event("a", course="secret", response="barley")])
    token = issuer.token({"scopes": ["read"], "courses": ["secret"], "student": "s"})
    console = f"{server.address['http']}/console"
    with httpx.Client(base_url=console, follow_redirects=True, trust_env=False) as student:
        seen = student.post("sign-in", data={"token": token}).text
        assert "What they know" in seen and "Your judgement" not in seen
        for page in ("course", "items", "item", "class", "judge", "start", "models", "regraded"):
            assert student.get(page, params={"item": "a"}).status_code == 403, page
        assert student.get("student", params={"student": "other"}).status_code == 403
    for path in ("profile", "explanation", "recommendations"):
        query, headers = {"course": "secret", "student": "s"}, {"authorization": f"Bearer {token}"}
        seen += server.http.get(path, params=query, headers=headers).raise_for_status().text
    assert "sesame" not in seen


def test_a_teacher_of_one_group_gets_that_class_and_can_label_it(doors, server):
    made = server.run("token", "--scope", "teach", "--course", COURSE, "--group", "B").stdout
    console = f"{server.address['http']}/console"
    with httpx.Client(base_url=console, follow_redirects=True, trust_env=False) as teacher:
        page = teacher.post("sign-in", data={"token": made}).text
        assert ">other<" in page and "All students" not in page and ">Models<" not in page
        for name in ("judge", "items", "item?item=bis-1", "forecast", "student?student=other"):
            assert teacher.get(name).status_code == 200, name
        form = {"form_token": re.search(r'form_token" value="(\w+)', page)[1], "node": "bis-2"}
        assert "names no course" in teacher.post("label", data=form).text
        form["course"] = COURSE
        for mastered in ("yes", "clear"):
            sent = form | {"student": "other", "mastered": mastered}
            assert teacher.post("label", data=sent).status_code == 200
        assert (
            teacher.post("label", data=sent | {"student": "s", "mastered": "no"}).status_code == 403
        )
        assert teacher.post("pin", data=form | {"pinned": "1"}).status_code == 403
        assert teacher.get("class", params={"group": "A"}).status_code == 403


def test_a_teacher_of_one_group_cannot_void_anothers_statement(doors, server, issuer):
    headers = bearing(issuer, {"scopes": ["submit"], "courses": [COURSE], "groups": ["A"]})
    sent = statement(COURSE, "rk-1", "other", id=str(uuid4()))
    server.http.post("xapi/statements", json=sent).raise_for_status()
    for target, status in ((sent["id"], 403), (str(uuid4()), 400)):
        reply = server.http.post("xapi/statements", json=voiding(target), headers=headers)
        assert reply.status_code == status
    server.http.post("xapi/statements", json=sent).raise_for_status()
    assert server.profile(COURSE, "other")["rk-1"]["answers"] == 1


def test_a_pinned_course_shows_a_students_token_nothing(doors, server, issuer):
    own = {"scopes": ["read"], "courses": [COURSE], "student": "s"}
    teacher = {"scopes": ["read"], "courses": [COURSE], "groups": "*"}
    reading = [call for call, _, reach in CALLS if {"course", "student"} <= set(reach)]
    sending = bearing(issuer, own, {"scopes": ["submit"], "courses": [COURSE]})
    server.put("pin", course=COURSE).raise_for_status()
    try:
        assert len(reading) > 10
        for call in reading:
            assert (doors(call, issuer.token(own)), doors(call, issuer.token(teacher))) == (
                {403},
                {200},
            )
        step = server.http.post("answer-and-next", json={"answer": ANSWER}, headers=sending)
        assert step.status_code == 403 and "next" not in step.json()
        asked = {"kind": "answer", "course": COURSE, "students": ["s"]}
        assert server.http.post("held", json=asked, headers=sending).json()["unseen"] == ["s"]
    finally:
        server.put("pin", course=COURSE, pinned=False).raise_for_status()
