"""What any implementation of the log and the store must do."""

import sqlite3

import pytest

from knowtree import limits
from knowtree.backends.folder import FolderArtifacts
from knowtree.backends.interfaces import Pointer
from knowtree.backends.records import to_record, to_version
from knowtree.backends.sqlite import SqliteBackend
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.evidence.rules import Version
from tests.builders import answer


@pytest.fixture
def reopen(tmp_path):
    opened = []

    def again():
        if opened:
            opened.pop().close()
        opened.append(SqliteBackend(tmp_path / "log"))
        return opened[0]

    yield again
    opened[0].close()


def record(*given, **fields):
    return to_record(Version(answer(*given, **fields)))


def test_duplicates_and_conflicts_are_told_apart_within_and_across_batches(reopen):
    log = reopen()
    first = log.append([record(), record(), record(student="t")])
    second = log.append([record(score=1), record(correct=False), record(revision=1)])
    assert [(r["status"], r["position"]) for r in first + second] == [
        ("accepted", 1),
        ("duplicate", 1),
        ("accepted", 2),
        ("duplicate", 1),
        ("conflict", 3),
        ("accepted", 4),
    ]


def test_everything_is_there_after_reopening(reopen):
    log, pointer = reopen(), Pointer("course", 1, "a", 0, "", True)
    log.append([record("A0"), record("A1", response={"x": ["a", 2]}), record("A2", course="other")])
    log.publish(pointer)
    log = reopen()
    assert (log.end, log.pointers()) == (3, [pointer])
    assert [to_version(r).event for r in log.history("course", "s", 1)] == [answer("A0", score=1)]
    assert set(log.history("course", "s", 3)) == {
        record("A0"),
        record("A1", response={"x": ["a", 2]}),
    }


def test_a_follower_gets_each_new_record_once(reopen):
    log, seen = reopen(), []
    log.follow(seen.extend)
    log.append([record("A0"), record("A0")])
    log.append([record("A0"), record("A1")])
    assert seen == [record("A0"), record("A1")]


def test_a_student_at_the_limit_can_still_be_regraded(reopen, monkeypatch):
    monkeypatch.setattr(limits, "STUDENT_ANSWERS", 2)
    reopen().append([record("A0"), record("A1")])
    receipts = reopen().append([record("A2"), record("A1", revision=1), record("A2", student="t")])
    assert [r["status"] for r in receipts] == ["rejected", "accepted", "accepted"]


def test_a_full_disk_is_an_outage_that_leaves_nothing_behind(reopen):
    log, batch = reopen(), [record(minute=n) for n in range(500)]
    log._db.execute("PRAGMA max_page_count = 8")
    with pytest.raises(UnavailableError, match="full"):
        log.append(batch)
    assert (log.end, log.history("course", "s", 500)) == (0, [])
    log._db.execute("PRAGMA max_page_count = 100000")
    assert {r["status"] for r in log.append(batch)} == {"accepted"}


def test_a_log_from_a_later_release_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "log").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(KnowtreeError, match="format version 2"):
        SqliteBackend(tmp_path / "log")


def test_a_damaged_artifact_is_noticed(tmp_path):
    artifacts = FolderArtifacts(tmp_path)
    name = artifacts.put(b"model")
    assert artifacts.get(name) == b"model"
    (tmp_path / name).write_bytes(b"mudel")
    with pytest.raises(UnavailableError, match="damaged"):
        artifacts.get(name)
