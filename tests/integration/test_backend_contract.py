"""What the log and the store must do, on SQLite and on Kafka with Redis."""

import asyncio
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from msgspec.structs import astuple

import knowtree
from knowtree import Enrolment, Grade, Indirect, Label, limits
from knowtree.errors import CatchingUpError, ConflictError
from knowtree.evidence.entries import Logged, pack
from knowtree.grades.transcripts import joined
from knowtree.runtime.backends import opened
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.grade_rows import of_entries
from knowtree.storage.interfaces import Known, entries_of
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_belief.stream.consumer import EvidenceStream
from knowtree_belief.wiring import engine_on
from tests.builders import START, answer, bank, logged
from tests.grade_builders import grade
from tests.stack.deployment import Deployment
from tests.stack.hosts import until


@contextmanager
def on_sqlite(folder):
    with closing(SqliteBackend(folder / "log")) as backend:
        yield backend, backend


@contextmanager
def on_kafka(deployment):
    """With the stream that fills the store."""
    ready, stopping = asyncio.Event(), asyncio.Event()
    found = []

    async def serve():
        async with opened(deployment.parsed()) as b:
            found.extend((b.log, b.store))
            ready.set()
            engine = engine_on(b.catalog(), b.log, b.store, Worker(), 2**20)
            await EvidenceStream(b.cluster, b.topic, b.redis, engine).run(stopping)

    async def start():
        task = asyncio.create_task(serve())
        await asyncio.wait([task, asyncio.create_task(ready.wait())], return_when="FIRST_COMPLETED")
        return task

    async def end():
        stopping.set()
        await task

    task = deployment.platform.wait(start())
    try:
        yield found
    finally:
        deployment.platform.wait(end())


@pytest.fixture(params=["sqlite", "kafka"])
def open_backend(request, tmp_path):
    """Opens the log and the store, in which the courses `course` and `other` are published."""

    def prepared(opener):
        with opener() as (log, _):
            for id_ in ("course", "other"):
                course = replace(knowtree.load(bank(3)).course, id=id_)
                Catalog(log, Artifacts(tmp_path / "artifacts")).create(course, None, 0)
        return opener

    if request.param == "sqlite":
        yield prepared(lambda: on_sqlite(tmp_path))
        return
    with Deployment(request.getfixturevalue("servers"), tmp_path, partitions=2) as deployment:
        yield prepared(lambda: on_kafka(deployment))


def version(*given, **fields):
    return logged(answer(*given, **fields))


def end(log, student="s"):
    asking = log.end("course", student)
    return log._cluster.wait(asking) if hasattr(log, "_cluster") else asyncio.run(asking)


def history(log, store, student="s", **known):
    """The events past those that are `known`, once the store has reached the log's end."""

    def read():
        with suppress(CatchingUpError):
            if store.reached("course", student) >= end(log, student):
                return store.tails("course", [Known(student, **known)])
        return None

    [tail] = until(read, "the store", 30)
    return spelled(Logged("course", student, entry) for entry in tail.entries)


def spelled(events):
    """Without their positions."""
    return sorted(pack((each.student, *astuple(each.entry)[1:])) for each in events)


def test_every_kind_of_event_is_there_after_reopening(open_backend):
    own = {"id": "A0@0", "course": "course", "student": "s"}
    kept = [
        logged(answer("A0"), "00ff00ff00ff00ff"),
        version("A1", response={"x": ["a", 2]}, attempt="7", mode="practice", duration=1.5),
        logged(Label(**own, node="T", mastered=False, judged_at=START)),
        logged(Indirect(**own, node="T", source="tutor", likelihood_ratio=2.0)),
        logged(Enrolment(**own, groups=["b", "a"], name="数", enrolled_at=START)),
    ]
    with open_backend() as (log, _):
        receipts = log.append([*kept, version(course="other"), version(student="t")])
        assert {receipt["status"] for receipt in receipts} == {"accepted"}
    with open_backend() as (log, store):
        assert history(log, store) == spelled(kept)
        assert history(log, store, "nobody") == []
        [stored, nobody] = entries_of(store, "course", ["s", "nobody"])
        assert [entry.position for entry in stored] == [r["position"] for r in receipts[:-2]]
        assert nobody == []
        assert [change.pointer.course for change in log.changes(0)] == ["course", "other"]


def test_a_duplicate_is_kept_once_and_each_other_version_is_kept(open_backend):
    others = [version(correct=False), version(revision=1), version("A1", undated=True)]
    with open_backend() as (log, store):
        log.append([version(), version()])
        log.append([version(score=1), *others])
        log.append([version("A1", 5, id="A1@0", undated=True)])
        assert history(log, store) == spelled([version(), *others])


def test_a_tail_has_only_what_is_not_known(open_backend):
    each = [version(f"A{n}") for n in range(3)]
    with open_backend() as (log, store):
        first, second, third = (receipt["position"] for receipt in log.append(each))
        assert 0 < first < second < third == end(log)
        assert history(log, store, entries=1, position=first) == spelled(each[1:])
        assert history(log, store, entries=3, position=third) == []


@pytest.mark.parametrize("open_backend", ["kafka"], indirect=True)
def test_a_history_that_a_refill_has_reordered_is_read_whole(open_backend):
    with open_backend() as (log, store):
        first, _ = (receipt["position"] for receipt in log.append([version(), version("A1")]))
        history(log, store)
        [tail] = store.tails("course", [Known("s", entries=2, position=first)])
    assert tail.is_whole and len(tail.entries) == 2


def test_pages_have_each_student_once_with_all_their_entries(open_backend):
    students = [f"s{n}" for n in range(700)]
    with open_backend() as (log, store):
        log.append([version(minute=n, student=s) for s in students for n in range(8)])
        log.append([version(course="other")])
        for student in log.one_a_partition("course", students):
            history(log, store, student)
        pages = list(store.pages("course"))
    sizes = sorted((student, len(entries)) for page in pages for student, entries in page)
    assert len(pages) > 1 and sizes == sorted((student, 8) for student in students)


def test_of_two_changes_to_one_version_the_second_is_refused(open_backend):
    with open_backend() as (log, _):
        before = log.changes(0)[0].pointer
        log.publish(first := before._replace(pinned=True), before)
        with pytest.raises(ConflictError):
            log.publish(before._replace(course_version=2), before)
    with open_backend() as (log, _):
        assert [change.pointer for change in log.changes(0)[2:]] == [first]


def test_a_student_at_the_limit_can_still_be_regraded(open_backend, monkeypatch):
    monkeypatch.setattr(limits, "STUDENT_ANSWERS", 2)
    with open_backend() as (log, store):
        log.append([version("A0"), version("A1")])
        history(log, store)
    with open_backend() as (log, store):
        history(log, store)
        until(lambda: getattr(store, "_full", True), "the limit to be noticed")
        receipts = log.append(
            [version("A2"), version("A1", revision=1), version("A2", student="t")]
        )
    assert [r["status"] for r in receipts] == ["rejected", "accepted", "accepted"]


def test_an_oversize_event_is_refused_alone(open_backend):
    with open_backend() as (log, _):
        receipts = log.append([version(response="x" * 70_000), version()])
    assert [r["status"] for r in receipts] == ["rejected", "accepted"]


def test_an_erased_student_is_gone_after_reopening_and_no_position_is_reused(open_backend):
    with open_backend() as (log, store):
        [_, last] = log.append([version(student="t"), version()])
        log.erase(log.erasures.marker("s"))
        until(lambda: store.has_erased(log.erasures.marker("s")), "the erasure", 30)
    with open_backend() as (log, store):
        assert "s" in log.erasures and "t" not in log.erasures
        assert (history(log, store), len(history(log, store, "t"))) == ([], 1)
        assert end(log) >= last["position"]


def test_grades_come_back_as_rows_and_notes_keep_their_first_value(open_backend):
    def rows(students):
        with suppress(CatchingUpError):
            if students is None:
                return sorted(joined(map(of_entries, store.pages(""))).rows(), key=repr)
            found = zip(students, entries_of(store, "", students), strict=True)
            return sorted(of_entries(found).rows(), key=repr)

    time = int(START.timestamp()) * 10**6
    grades = [Grade(**grade(course, 7.5, "数")) for course in ("a", "b")]
    grades += [
        Grade(**grade("a", None, "t", voided=True, revision=2, graded_at="2026-03-02T09:00:00.5Z"))
    ]
    expected = [("t", "a", None, time + 500_000, "1", 2, True)]
    expected += [("数", course, "7.5", time, "1", 0, False) for course in "ab"]
    with open_backend() as (log, store):
        receipts = log.append([*map(logged, grades), version()])
        assert {receipt["status"] for receipt in receipts} == {"accepted"}
        log.append([logged(grades[0])])
        for value in ("first", "second"):
            log.note("key", value)
        before = log.changes(0)[0].pointer
        log.publish(before._replace(parameter_version=1), before, "origin")
    with open_backend() as (log, store):
        until(lambda: rows(None) == expected, "the grades", 30)
        stamp = store.last_graded()
        log.append([version("A1")])
        history(log, store)
        assert store.last_graded() == stamp
        assert rows(["t", "数\0"]) == expected[:1]
        assert (log.notebook.notes, log.changes(0)[-1].origin) == ([("key", "first")], "origin")
        log.append([logged(Grade(**grade("c", 1, "t")))])
        until(lambda: len(rows(["t"])) == 2, "the new grade", 30)
        assert store.last_graded() != stamp


def test_groups_follow_the_latest_enrolment_whatever_order_they_come_in(open_backend):
    def seat(student, day, *groups, **more):
        own = {"id": str(day), "course": "course", "student": student, "groups": groups, **more}
        return logged(Enrolment(**own, enrolled_at=START + timedelta(day)))

    def sizes(start="", limit=9):
        with suppress(CatchingUpError):
            return store.groups("course", start, limit)

    odd = "a/\0数"
    with open_backend() as (log, store):
        log.append(
            [seat("s", 2, "a", odd), seat("t", 1, "a"), seat("u", 1, "ab"), version(student="v")]
        )
        log.append([seat("s", 1, "old"), seat("t", 2, "gone"), seat("u", 1, "x", course="other")])
        until(lambda: sizes() == [("a", 1), (odd, 1), ("ab", 1), ("gone", 1)], "the groups", 30)
        log.append([seat("t", 2, "gone", revision=1, voided=True)])
        until(lambda: sizes() == [("a", 2), (odd, 1), ("ab", 1)], "the void", 30)
        assert (sizes(limit=1), sizes("aa")) == ([("a", 2)], [("ab", 1)])
        history(log, store, "v")
        found = [sorted(store.members("course", group, 9)) for group in ("a", odd, None)]
        assert found == [["s", "t"], ["s"], list("stuv")]
        assert len(store.members("course", None, 3)) == 3
