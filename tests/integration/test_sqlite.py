"""What the embedded log does beyond the contract."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.storage.backups import DATABASE
from knowtree.storage.interfaces import entries_of
from knowtree.storage.sqlite.log import SqliteBackend
from tests.builders import answer, logged
from tests.server import knowtree


@pytest.fixture
def log(tmp_path):
    with closing(SqliteBackend(tmp_path / "log")) as backend:
        yield backend


def version(*given, **fields):
    return logged(answer(*given, **fields))


def test_duplicates_and_conflicts_are_told_apart_within_and_across_batches(log):
    first = log.append([version(), version(), version(student="t")])
    second = log.append([version(score=1), version(correct=False), version(revision=1)])
    assert [(r["status"], r["position"]) for r in first + second] == [
        ("accepted", 1),
        ("duplicate", 1),
        ("accepted", 2),
        ("duplicate", 1),
        ("conflict", 3),
        ("accepted", 4),
    ]


def test_a_full_disk_is_an_outage_that_leaves_nothing_behind(log, caplog):
    batch = [version(minute=n) for n in range(500)]
    log._db.execute("PRAGMA max_page_count = 8")
    with pytest.raises(UnavailableError, match="full"):
        log.append(batch)
    assert (entries_of(log, "course", ["s"]), log.reached("course", "s")) == ([[]], 0)
    log.try_disk()
    assert "full" in log.fault and "full" in caplog.text
    log._db.execute("PRAGMA max_page_count = 100000")
    log.try_disk()
    assert not log.fault
    assert {r["status"] for r in log.append(batch)} == {"accepted"}


def test_a_log_from_a_later_release_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "log").execute("PRAGMA user_version = 7").connection.close()
    with pytest.raises(KnowtreeError, match="format version 7"):
        SqliteBackend(tmp_path / "log")


def test_an_erased_id_is_in_no_file_even_after_an_older_database_is_restored(tmp_path):
    data, backup = tmp_path / "data", tmp_path / "backup"
    data.mkdir()

    def holds(text):
        return any(text in file.read_bytes() for file in data.iterdir())

    with closing(SqliteBackend(data / "log")) as log:
        log.append([version(minute=n, student=s) for n in range(900) for s in ("erasable", "kept")])
    shutil.copy(data / "log", backup)
    with closing(SqliteBackend(data / "log")) as log:
        log.append([version(minute=-1, student="erasable")])
        assert holds(b"erasable")
        log.erase(log.erasures.marker("erasable"))
        assert holds(b"kept") and not holds(b"erasable")
    shutil.copy(backup, data / "log")
    with closing(SqliteBackend(data / "log")) as log:
        assert holds(b"kept") and not holds(b"erasable")
        assert len(entries_of(log, "course", ["kept"])[0]) == 900


def test_damaged_markers_stop_the_server_rather_than_forget_an_erasure(tmp_path):
    (tmp_path / "erasures.json").write_text('{"version": 1, "sec')
    with pytest.raises(KnowtreeError, match="restore it"):
        SqliteBackend(tmp_path / "log")


def test_missing_markers_stop_the_server_until_they_are_said_to_be_lost(tmp_path):
    SqliteBackend(tmp_path / DATABASE).close()
    (tmp_path / "erasures.json").unlink()
    for command in (["serve", "--port", 0], ["doctor"], ["backup", tmp_path / "backup.zip"]):
        done = knowtree(*command, "--data", tmp_path, check=False)
        assert "erasures.json is missing" in done.stdout + done.stderr
    assert not (tmp_path / "erasures.json").exists()
    knowtree("new-markers", "--data", tmp_path)
    SqliteBackend(tmp_path / DATABASE).close()
    knowtree("new-markers", "--data", tmp_path, check=False)
