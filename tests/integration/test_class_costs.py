"""What a class view reads, counted in SQLite's own steps and not in seconds."""

import asyncio
from contextlib import closing

import pytest

from knowtree import Enrolment, limits, load
from knowtree.contracts.classes import ClassQuery, GroupsQuery
from knowtree.engine.cache import Cache
from knowtree.errors import LimitError
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_belief.classes import Classes
from knowtree_belief.loading import Loader
from tests.builders import START, answer, bank, logged


@pytest.fixture
def school(tmp_path, as_owner):
    with closing(SqliteBackend(tmp_path / "log")) as backend, Worker() as worker:
        (catalog := Catalog(backend, Artifacts(tmp_path))).create(load(bank(3)).course, None, 0)

        def classes(room=2**20):
            loader = Loader(catalog, backend, backend.erasures, Cache(room))
            return Classes(loader, backend, worker, worker)

        yield backend, classes


def enrolled(students):
    events = []
    for n in students:
        who = {"course": "course", "student": f"s{n}"}
        seat = Enrolment(id="1", groups=[f"g{n // 20:04}"], enrolled_at=START, **who)
        events += map(logged, (seat, answer("A0", **who), answer("B1", **who)))
    return events


def test_one_class_costs_the_same_however_many_others_there_are(school):
    backend, new = school

    def steps():
        counted = []
        backend._db.set_progress_handler(lambda: counted.append(1), 10)
        view = asyncio.run(new().view(ClassQuery(course="course", group="g0001")))
        asyncio.run(new().groups(GroupsQuery(course="course", limit=2)))
        backend._db.set_progress_handler(None, 0)
        assert [row["cells"][0]["answers"] for row in view["rows"]] == [2] * 20
        return len(counted)

    backend.append(enrolled(range(100)))
    few = steps()
    backend.append(enrolled(range(100, 10_000)))
    assert 0 < steps() < 1.2 * few


@pytest.mark.parametrize("room", [0, 2**20])
def test_only_students_with_new_evidence_are_read_again(school, monkeypatch, room):
    backend, new = school
    backend.append(enrolled(range(20)))
    classes, query, read, tails = new(room), ClassQuery(course="course"), [], backend.tails
    asyncio.run(classes.view(query))

    def counted_tails(course, known):
        found = tails(course, known)
        read.extend(entry for tail in found for entry in tail.entries)
        return found

    monkeypatch.setattr(backend, "tails", counted_tails)
    backend.append([logged(answer("A0", student="s0", revision=1, voided=True))])
    assert asyncio.run(classes.view(query))["rows"][0]["cells"][0]["answers"] == 1
    assert len(read) == (1 if room else 61)


@pytest.mark.parametrize(("limit", "most"), [("CLASS_STUDENTS", 19), ("CLASS_ANSWERS", 30)])
def test_past_a_limit_a_group_is_refused_and_a_course_is_marked_partial(
    school, monkeypatch, limit, most
):
    backend, new = school
    backend.append(enrolled(range(200)))
    monkeypatch.setattr(limits, limit, most)
    view = asyncio.run(new().view(ClassQuery(course="course")))
    assert not view["complete"] and view["students"] <= 50
    with pytest.raises(LimitError, match="split it"):
        asyncio.run(new().view(ClassQuery(course="course", group="g0001")))
