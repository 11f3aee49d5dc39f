"""xAPI and Caliper, into the embedded server and into two replicas of ingest."""

import json
from itertools import permutations
from types import SimpleNamespace
from uuid import uuid4

import pytest

from knowtree import Client
from tests.builders import EXAMPLE, caliper_event, statement, voiding

XAPI, RIGHT, WRONG = "xapi/statements", {"success": True}, {"success": False}
KEYED = "competencies: [{name: c, items: [{id: k, key: %s, options: [a, b]}, essay]}]"


def lrs_of(replicas, client, settle):
    course, turn = f"lrs-{uuid4()}", iter(range(10**6))
    client.publish_course(course, EXAMPLE.read_bytes())

    def post(path, body, **query):
        return replicas[next(turn) % len(replicas)].post(path, json=body, params=query)

    def seen(student="s", item="bis-1", course=course):
        """None for no answer, and else whether it was right."""
        settle()
        node = client.explain(course, student, limit=100)["answers"]
        return next((own["score"] for own in node if own["item"] == item), None)

    return SimpleNamespace(course=course, post=post, seen=seen, client=client, http=replicas[0])


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.on_kafka)])
def lrs(request):
    if request.param == "kafka":
        services = request.getfixturevalue("services")
        with services.client() as client:
            yield lrs_of([own.http for own in services.of("ingest")], client, services.settle)
        return
    server = request.getfixturevalue("server")
    with Client(server.address["http"], server.token) as client:
        yield lrs_of([server.http], client, lambda: None)


def test_a_void_undoes_its_statement_in_any_order_and_cannot_be_voided(lrs):
    for n, order in enumerate([*permutations(range(3)), None]):
        id_, void = str(uuid4()), str(uuid4())
        three = [
            statement(lrs.course, student=f"s{n}", id=id_),
            voiding(id_.upper(), id=void),
            voiding(void),
        ]
        for body in [three] if order is None else [three[at] for at in (*order, 0)]:
            lrs.post(XAPI, body).raise_for_status()
    assert lrs.post(XAPI, statement(lrs.course, id=(kept := str(uuid4())))).json() == [kept]
    assert [lrs.seen(student) for student in ("s", *(f"s{n}" for n in range(7)))] == [1] + [
        None
    ] * 7


def test_the_first_statement_under_an_id_stands(lrs):
    first = statement(lrs.course, id=str(uuid4()), result=WRONG)
    same = {"timestamp": "2026-03-02T10:00:00+01:00", "stored": "2026-04-01T00:00:00Z"}
    same |= {"object": {"id": "bis-1", "definition": {"name": {"en": "new"}}}}
    assert [lrs.post(XAPI, own).status_code for own in (first, first | same)] == [200, 200]
    changes = [
        {"result": RIGHT},
        {"timestamp": "2026-01-01T00:00:00Z"},
        {"object": {"id": "bis-2"}},
    ]
    for change in (*changes, {"actor": {"mbox": "mailto:x@school.example"}}, voiding(first["id"])):
        assert lrs.post(XAPI, first | change).status_code == 409
    assert (lrs.seen(), lrs.seen(item="bis-2"), lrs.seen("x@school.example")) == (0, None, None)


def test_one_with_no_id_or_time_counts_once_and_can_be_voided(lrs):
    student = f"s-{uuid4()}"
    bare = statement(lrs.course, student=student, timestamp=None)
    [id_], again = lrs.post(XAPI, bare).json(), lrs.post(XAPI, bare).json()
    assert again == [id_] and lrs.seen(student) == 1
    assert len(lrs.client.export(student)["events"]) == 1
    lrs.post(XAPI, voiding(id_)).raise_for_status()
    assert lrs.seen(student) is None


def test_other_verbs_are_passed_over_and_a_bad_one_costs_no_other(lrs):
    watched = statement(lrs.course, verb={"id": "https://school.example/watched"})
    batch = [watched, statement(lrs.course, "missing"), 7, statement(lrs.course)]
    reply = lrs.post(XAPI, batch)
    statuses = [own["status"] for own in reply.json()["results"]]
    assert reply.status_code == 400 and "'missing'" in reply.json()["error"]
    assert statuses == ["passed_over", "rejected", "rejected", "accepted"] and lrs.seen() == 1
    counts = lrs.http.get(lrs.http.base_url.copy_with(path="/metrics")).text
    assert 'knowtree_events_total{kind="xapi",status="passed_over"}' in counts


def test_an_answer_and_its_grades_are_one_answer_in_any_order(lrs):
    lrs.client.publish_course(course := f"{lrs.course}-keyed", (KEYED % "a").encode())
    for n, order in enumerate(permutations(range(3))):
        three = [caliper_event(course, "k", f"s{n}", value="a")]
        three += [caliper_event(course, "k", f"s{n}", m, score) for m, score in ((5, 1), (9, 3))]
        for at in order:
            lrs.post("caliper", {"sensor": "lms", "data": [three[at]]}).raise_for_status()
    assert [lrs.seen(f"s{n}", "k", course) for n in range(6)] == [0.75] * 6
    [waiting] = lrs.post("caliper", caliper_event(course, "essay", value="words")).json()["results"]
    assert waiting["status"] == "passed_over" and lrs.seen("s", "essay", course) is None


def test_a_skip_is_wrong_but_undoes_no_answer(lrs):
    skip = {"action": "Skipped", "generated": None}
    events = [caliper_event(lrs.course, score=4), caliper_event(lrs.course, minute=5) | skip]
    lrs.post("caliper", [*events, caliper_event(lrs.course, "bis-2") | skip]).raise_for_status()
    assert (lrs.seen(), lrs.seen(item="bis-2")) == (1, 0)


def test_a_response_that_the_key_bears_out_is_regraded_with_it(lrs):
    lrs.client.publish_course(course := f"{lrs.course}-keyed", (KEYED % "a").encode())
    sent = statement(course, "k", id=str(uuid4()), result=WRONG | {"response": "b"})
    lrs.post(XAPI, sent).raise_for_status()
    lrs.client.publish_course(course, (KEYED % "b").encode(), replaces=1)
    lrs.post(XAPI, sent).raise_for_status()
    assert lrs.seen("s", "k", course) == 1


def test_a_sender_for_one_course_uses_basic_and_voids_only_there(server, issuer, course):
    server.put("course", EXAMPLE.read_bytes(), course=(theirs := f"{course}-theirs")[-200:])
    auth = ("moodle", issuer.token({"scopes": ["submit"], "courses": [course]}))
    ids = [str(uuid4()) for _ in range(3)]
    server.http.post(XAPI, json=statement(theirs, id=ids[0])).raise_for_status()
    voids = [server.http.post(XAPI, json=voiding(id_), auth=auth).status_code for id_ in ids[:2]]
    server.http.post(XAPI, json=statement(theirs, "bis-2", id=ids[1])).raise_for_status()
    put = server.http.put(
        XAPI, json=statement("unpublished"), params={"statementId": ids[2]}, auth=auth
    )
    assert (voids, put.status_code, server.profile(course)["bis-1"]["answers"]) == (
        [403, 200],
        204,
        1,
    )
    assert server.profile(theirs)["(course)"]["answers"] == 2
    assert server.http.get("courses", auth=auth).status_code == 401


def test_records_on_kafka_and_an_index_that_outlasts_redis(services):
    with services.client() as client:
        lrs = lrs_of([services.of("ingest")[0].http], client, services.settle)
        early, late = str(uuid4()), str(uuid4())
        batch = [statement(lrs.course, id=late), statement(lrs.course, "new", "kept")]
        envelope = {"sensor": "lms", "data": [caliper_event(lrs.course, "bis-3", score=4)]}
        services.platform.produce(
            json.dumps(own).encode() for own in (voiding(early), batch, envelope)
        )
        assert (lrs.seen(), lrs.seen(item="bis-3")) == (1, 1)
        [rejected] = services.platform.read("rejected")
        assert json.loads(rejected.value) == batch[1:]
        services.servers.redis.client.flushall()
        later = [voiding(late), statement(lrs.course, "bis-2", id=early)]
        services.platform.produce(json.dumps(own).encode() for own in later)
        assert (lrs.seen(), lrs.seen(item="bis-2")) == (None, None)
        assert not any(lrs.course.encode() in r.value for r in services.platform.read("statements"))
