"""Changing one item, and closing, archiving and deleting a course, on both kinds of server."""

import asyncio
import os
import time
from types import SimpleNamespace

import pytest

import knowtree
from knowtree import Answer, Enrolment, Plan
from knowtree.contracts.events import canonical
from knowtree.errors import ConflictError, ConsentError, KnowtreeError, NotFoundError
from knowtree.runtime.backends import opened
from tests.builders import START, event
from tests.server import Server
from tests.stack.deployment import Deployment

COURSE = b"""
competencies:
  - name: sums
    items:
      - {id: q1, options: [a, b, c, d], key: b}
      - {id: q2, options: [a, b, c, d], key: b}
      - {id: q3, options: [a, b, c, d], key: b}
"""


@pytest.fixture(
    scope="module", params=["embedded", pytest.param("kafka", marks=pytest.mark.on_kafka)]
)
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("life")
    if request.param == "embedded":
        with (
            Server(folder) as server,
            knowtree.Client(server.address["http"], server.token) as client,
        ):
            yield SimpleNamespace(
                client=client, run=server.run, folder=folder, deployment=None, settle=lambda: None
            )
        return
    with (
        Deployment(request.getfixturevalue("servers"), folder, partitions=2) as deployment,
        deployment.scale(ingest=1, belief=1).client() as client,
    ):
        yield SimpleNamespace(
            client=client,
            run=deployment.run,
            folder=folder,
            deployment=deployment,
            settle=deployment.settle,
        )


@pytest.fixture
def name(site, request):
    site.client.publish_course(request.node.originalname, COURSE)
    return request.node.originalname


def chose(course, item, option, student="s", minute=0, **more):
    return Answer(**event(item, minute, course=course, student=student, response=option, **more))


def test_an_appeal_accepts_either_option_and_regrades(site, name):
    site.client.submit(chose(name, "q1", option, student=option) for option in "abc")
    site.run("edit-item", "q1", "--course", name, "--key", "b", "--key", "c")
    site.settle()
    marks = [
        site.client.mark_paper(name, s, [knowtree.PaperItem(item="q1")])["marks"] for s in "abc"
    ]
    assert marks == [0, 1, 1]
    with pytest.raises(KnowtreeError, match="not among the options"):
        site.client.put_item(name, "q1", key=["z"])
    with pytest.raises(ConflictError, match="replaces 1"):
        site.client.put_item(name, "q1", name="First", replaces=1)


def test_an_item_is_retired_in_a_pinned_course_and_its_answers_still_count(site, name):
    client = site.client
    client.submit([chose(name, "q1", "b"), chose(name, "q2", "b")])
    site.settle()
    before = client.profile(name, "s")["nodes"]
    client.pin(name)
    for item in ("q1", "q3"):
        client.put_item(name, item, status="retired")
    for refused in ({"key": ["a"]}, {"status": "field_test", "confirm": True}):
        with pytest.raises(ConflictError, match="pinned"):
            client.put_item(name, "q2", **refused)
    site.settle()
    assert client.profile(name, "s")["nodes"] == before
    assert client.answer_and_next(chose(name, "q3", "b", "t"), Plan(least=3))["item"] == "q2"


def test_a_field_test_is_added_alone_and_a_live_item_becomes_one_only_by_consent(site, name):
    client = site.client
    with pytest.raises(NotFoundError, match="name its competency"):
        client.put_item(name, "new", key=["7"])
    client.put_item(name, "new", competencies=["sums"], key=["7"], status="field_test")
    client.submit([chose(name, "new", "7"), chose(name, "q1", "a")])
    with pytest.raises(ConsentError, match="becomes a field test: 1,"):
        site.settle()
        client.put_item(name, "q1", status="field_test")
    for status, answers in (("retired", 1), ("live", 2)):
        client.put_item(name, "new", status=status)
        site.settle()
        assert client.profile(name, "s")["nodes"][0]["answers"] == answers


def test_a_closed_course_takes_corrections_and_an_archived_one_nothing(site, name):
    def statuses(*answers):
        return [receipt["status"] for receipt in site.client.submit(answers)]

    assert statuses(chose(name, "q1", "a"), chose(name, "q1", "a", "t")) == ["accepted"] * 2
    site.run("courses", "close", name)
    again = [chose(name, "q1", "a", revision=1), chose(name, "q1", "a", "u")]
    assert statuses(*again) == ["accepted", "rejected"]
    site.client.set_state(name, "archived")
    assert statuses(chose(name, "q1", "b", revision=2)) == ["rejected"]
    with pytest.raises(ConflictError, match="archived"):
        site.client.put_item(name, "q1", status="retired")
    assert name not in site.client.courses() and "archived" in site.run("courses", "list").stdout
    site.settle()
    assert site.client.profile(name, "s")["nodes"][0]["answers"] == 1
    site.client.set_state(name, "open")
    assert statuses(again[1]) == ["accepted"]


def test_a_deleted_course_leaves_no_event_and_its_files_can_be_cleared(site):
    client, artifacts = site.client, site.folder / "artifacts"
    client.publish_course("kept", COURSE)
    client.put_item("kept", "q1", name="First")
    others = set(artifacts.iterdir())
    client.publish_course("gone", COURSE)
    [file] = set(artifacts.iterdir()) - others
    seat = Enrolment(id="1", course="gone", student="only-here", groups=["A"], enrolled_at=START)
    client.submit([seat, chose("gone", "q1", "b", "only-here"), chose("gone", "q1", "b", "both")])
    client.submit([chose("kept", "q1", "b", "both")])
    assert "archive" in site.run("courses", "delete", "gone", "--yes", check=False).stderr
    client.set_state("gone", "archived")
    site.run("courses", "delete", "gone", "--yes")
    assert [each["event"]["course"] for each in client.export("both")["events"]] == ["kept"]
    with pytest.raises(ConflictError, match="deleted"):
        client.publish_course("gone", COURSE)
    with pytest.raises(NotFoundError):
        client.profile("gone", "both")
    assert not holds(site, b"only-here") and holds(site, b"both")
    assert client.clear_artifacts() == []
    for each in artifacts.iterdir():
        os.utime(each, (0, time.time() - 2 * 86_400))
    assert file.name in site.run("clear-artifacts").stdout and file.exists()
    site.run("clear-artifacts", "--yes")
    assert set(artifacts.iterdir()) == others


def holds(site, text):
    """On Kafka, once the log is compacted."""
    if site.deployment is None:
        return any(text in file.read_bytes() for file in site.folder.glob("knowtree.sqlite*"))
    redis, prefix = site.deployment.servers.redis.client, site.deployment.settings["prefix"]
    sets = [key for kind in ("roster", "groups") for key in redis.keys(f"{prefix}:*:{kind}")]
    latest = {record.key: record.value for record in site.deployment.platform.read("evidence")}
    kept = [*latest.values(), *(member for key in sets for member in redis.zrange(key, 0, -1))]
    return any(text in (value or b"") for value in kept)


def test_erasing_says_how_much_and_asks_about_an_id_with_no_data(site, name):
    site.client.submit([chose(name, "q1", "b", "leaver"), chose(name, "q2", "b", "leaver")])
    assert "add --unknown" in site.run("erase", "leavre", "--yes", check=False).stderr
    assert site.client.submit([chose(name, "q1", "b", "leavre")])[0]["status"] == "accepted"
    assert "with 2 events" in site.run("erase", "leaver", "--yes").stdout
    site.run("erase", "leaver", "--yes")
    assert "with 0 events" in site.run("erase", "stranger", "--yes", "--unknown").stdout


def test_on_kafka_an_answer_goes_by_the_state_that_it_came_in_or_the_present_one(servers, tmp_path):
    def send(student):
        deployment.platform.produce([canonical(chose("course", "q1", "b", student))])

    async def close_between_two_answers():
        async with opened(deployment.parsed()) as backends:
            await asyncio.to_thread(backends.catalog().set_state, "course", "closed")

    with Deployment(servers, tmp_path, partitions=1) as deployment:
        with deployment.scale(ingest=1, belief=1).client() as client:
            client.publish_course("course", COURSE)
        deployment.scale(ingest=0)
        send("in time")
        asyncio.run(close_between_two_answers())
        send("late")
        deployment.scale(ingest=1).settle()
        listed = deployment.run("rejected", "list").stdout
        assert "late" in listed and "is closed" in listed and "in time" not in listed
        deployment.run("courses", "open", "course")
        assert "1 cleared" in deployment.run("rejected", "redrive").stdout
