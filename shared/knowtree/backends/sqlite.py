"""The log, the store and the jobs in one SQLite file. The store is the log's index by student."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, starmap
from pathlib import Path

import polars as pl

from knowtree import limits
from knowtree.backends import grade_rows
from knowtree.backends.erasures import ErasureFile
from knowtree.backends.interfaces import Change, History, Pointer
from knowtree.backends.job_table import JobTable
from knowtree.backends.records import Record, to_record, to_version
from knowtree.contracts.events import TRANSCRIPT
from knowtree.contracts.jobs import Job
from knowtree.contracts.replies import Receipt
from knowtree.errors import LimitError, UnavailableError, newer_format, overtaken
from knowtree.evidence.rules import Version

_MIGRATIONS = (
    """
CREATE TABLE evidence (
    position INTEGER PRIMARY KEY, course TEXT, student TEXT, kind TEXT, id TEXT,
    revision INTEGER, node TEXT, digest BLOB, key TEXT, payload BLOB
);
CREATE INDEX by_student ON evidence (course, student, kind, id);
CREATE TABLE tally (
    course TEXT, student TEXT, kind TEXT, events INTEGER, PRIMARY KEY (course, student, kind)
) WITHOUT ROWID;
CREATE TABLE catalog (
    position INTEGER PRIMARY KEY, course TEXT, course_version INTEGER, course_artifact TEXT,
    parameter_version INTEGER, parameter_artifact TEXT, pinned INTEGER
);
""",
    """
ALTER TABLE catalog ADD COLUMN origin TEXT NOT NULL DEFAULT '';
CREATE TABLE notes (position INTEGER PRIMARY KEY, key TEXT UNIQUE, value TEXT);
CREATE TABLE jobs (position INTEGER PRIMARY KEY, id TEXT UNIQUE, job TEXT);
""",
)
"""Each takes the file from the version before it to the next."""
VERSION = len(_MIGRATIONS)
_STUDENTS_A_PAGE = 500
_STUDENT = "course = ? AND student = ? AND kind = ?"


class SqliteBackend:
    """For one process, and one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path, self._graded = path, 0
        self.erasures = ErasureFile(path.with_name("erasures.json"))
        with self._guarded():
            self._db = sqlite3.connect(path, check_same_thread=False)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise newer_format(str(path), version, VERSION)
            # In WAL mode only FULL syncs at each commit (SQLite, "PRAGMA synchronous").
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA cache_size = -131072; PRAGMA wal_autocheckpoint = 16384;"
            )
            for reached, script in enumerate(_MIGRATIONS[version:], version + 1):
                self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {reached}; COMMIT;")
            self._end: int = (
                self._db.execute("SELECT max(position) FROM evidence").fetchone()[0] or 0
            )
            rows = self._db.execute("SELECT * FROM catalog ORDER BY position")
            self._changes = [
                Change(r[0], Pointer._make((*r[1:6], bool(r[6]))), 0, r[7]) for r in rows
            ]
            self._notes = list(self._db.execute("SELECT key, value FROM notes ORDER BY position"))
            self.jobs = JobTable()
            for (job,) in self._db.execute("SELECT job FROM jobs ORDER BY position"):
                self.jobs.keep(Job.model_validate_json(job))
        if self.erasures.markers and (restored := self._erased_rows()):
            self._purge(restored)

    def close(self) -> None:
        self._db.close()

    def append(self, versions: Iterable[Version]) -> list[Receipt]:
        """A duplicate gets the position of its original."""
        added: list[Record] = []
        tallies: dict[tuple[str, str, str], int] = {}
        with self._guarded(), self._db:
            receipts = [self._append(version, added, tallies) for version in versions]
            rows = [(*whose, events) for whose, events in tallies.items()]
            self._db.executemany("REPLACE INTO tally VALUES (?, ?, ?, ?)", rows)
        self._end += len(added)
        if any(record.course == TRANSCRIPT for record in added):
            self._graded = self._end
        return receipts

    def _append(
        self, version: Version, added: list[Record], tallies: dict[tuple[str, str, str], int]
    ) -> Receipt:
        try:
            record = to_record(version)
        except LimitError as error:
            return {"status": "rejected", "reason": str(error)}
        receipt: Receipt = {"status": "accepted", "position": self._end + len(added) + 1}
        query = f"SELECT position, revision, digest, key FROM evidence WHERE {_STUDENT} AND id = ?"
        versions = self._db.execute(query, record[:4]).fetchall()
        for position, revision, digest, key in versions:
            if digest == record.digest and key == record.key:
                return {"status": "duplicate", "position": position}
            if revision == record.revision and digest != record.digest:
                receipt["status"] = "conflict"
        if not versions:
            whose = record[:3]
            if whose not in tallies:
                row = self._db.execute(
                    f"SELECT events FROM tally WHERE {_STUDENT}", whose
                ).fetchone()
                tallies[whose] = row[0] if row else 0
            if tallies[whose] >= limits.STUDENT_ANSWERS:
                return {"status": "rejected", "reason": limits.full_student()}
            tallies[whose] += 1
        self._db.execute(
            "INSERT INTO evidence VALUES (?,?,?,?,?,?,?,?,?,?)", (receipt["position"], *record)
        )
        added.append(record)
        return receipt

    def end(self, course: str, student: str) -> int:
        return self._end

    def refresh(self) -> None:
        """No other process writes here."""

    catch_up = refresh

    def changes(self, after: int) -> list[Change]:
        return self._changes[after:]

    def publish(self, pointer: Pointer, replaces: Pointer | None, origin: str = "") -> None:
        own = (c.pointer for c in reversed(self._changes) if c.pointer.course == pointer.course)
        if next(own, None) != replaces:
            raise overtaken(pointer.course)
        with self._guarded(), self._db:
            self._db.execute(
                "INSERT INTO catalog VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*pointer, origin)
            )
        self._changes.append(Change(len(self._changes) + 1, pointer, 0, origin))

    def notes(self, after: int) -> list[tuple[str, str]]:
        return self._notes[after:]

    def note(self, key: str, value: str) -> None:
        with self._guarded(), self._db:
            added = self._db.execute(
                "INSERT OR IGNORE INTO notes VALUES (NULL, ?, ?)", (key, value)
            )
        self._notes += [(key, value)] * added.rowcount

    def put(self, job: Job) -> bool:
        if job.step != (self.jobs[job.id].step + 1 if job.id in self.jobs else 0):
            return False
        with self._guarded(), self._db:
            self._db.execute(
                "INSERT INTO jobs VALUES (NULL, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET job = excluded.job",
                (job.id, job.model_dump_json()),
            )
        if forgotten := self.jobs.keep(job):
            with self._guarded(), self._db:
                self._db.execute("DELETE FROM jobs WHERE id = ?", [forgotten])
        return True

    def erase(self, student: str) -> None:
        self.erasures.record(student)
        self._purge(self._erased_rows())

    def has_erased(self, student: str) -> bool:
        return student in self.erasures

    def history(self, course: str, student: str, since: int, until: int | None) -> History:
        position = self._end if until is None else min(until, self._end)
        condition = "course = ? AND student = ? AND position > ? AND position <= ?"
        return History(self._versions(condition, course, student, since, position), position)

    def answers_to(self, course: str, items: Sequence[str]) -> Iterable[list[Version]]:
        versions = self._versions(
            "(course, student, kind, id) IN (SELECT course, student, kind, id FROM evidence "
            "WHERE course = ? AND kind = 'answer' AND node IN (SELECT value FROM json_each(?))) "
            "ORDER BY student",
            course,
            json.dumps(list(items)),
        )
        return [list(own) for _, own in groupby(versions, lambda version: version.event.student)]

    def grades(self, students: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        """No statement stays open between two steps, so the server may write there."""
        query = (
            "SELECT CAST(group_concat(payload, char(10)) AS BLOB) FROM evidence "
            "WHERE course = ? AND student IN ({})"
        )
        with self._guarded():
            if students is None:
                rows = self._db.execute("SELECT student FROM tally WHERE course = ?", [TRANSCRIPT])
                students = [student for (student,) in rows]
            for at in range(0, len(students), _STUDENTS_A_PAGE):
                page = students[at : at + _STUDENTS_A_PAGE]
                marks = ",".join("?" * len(page))
                [(lines,)] = self._db.execute(query.format(marks), (TRANSCRIPT, *page))
                yield grade_rows.of_json(lines or b"")

    def last_graded(self) -> tuple[int, int]:
        return self._graded, self.erasures.position

    def _versions(self, condition: str, *values: str | int) -> list[Version]:
        query = f"SELECT kind, payload, key FROM evidence WHERE {condition}"
        with self._guarded():
            return list(starmap(to_version, self._db.execute(query, values)))

    def _erased_rows(self) -> list[tuple[str, str]]:
        with self._guarded():
            rows = self._db.execute("SELECT DISTINCT course, student FROM tally")
            return [row for row in rows if row[1] in self.erasures]

    def _purge(self, students: list[tuple[str, str]]) -> None:
        """Only VACUUM leaves no copy in the file's free space (SQLite, "VACUUM")."""
        with self._guarded():
            with self._db:
                for table in ("evidence", "tally"):
                    query = f"DELETE FROM {table} WHERE course = ? AND student = ?"
                    self._db.executemany(query, students)
                # An empty row keeps the last position from being given out again.
                self._db.execute(
                    "INSERT OR IGNORE INTO evidence (position) VALUES (?)", [self._end]
                )
            self._db.execute("VACUUM")
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise UnavailableError("another program is reading the database; erase again")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UnavailableError(f"cannot use {self._path.name}: {error}") from error
