"""The log and the store in one SQLite file. The store is the log's index by student."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, starmap
from pathlib import Path

from knowtree import limits
from knowtree.backends.erasures import ErasureFile
from knowtree.backends.interfaces import Change, History, Pointer
from knowtree.backends.records import Record, to_record, to_version
from knowtree.contracts.replies import Receipt
from knowtree.errors import LimitError, UnavailableError, newer_format, overtaken
from knowtree.evidence.rules import Version

VERSION = 1

_SCHEMA = f"""
BEGIN;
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
PRAGMA user_version = {VERSION};
COMMIT;
"""
_STUDENT = "course = ? AND student = ? AND kind = ?"


class SqliteBackend:
    """For one process, and one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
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
            if not version:
                self._db.executescript(_SCHEMA)
            self._end: int = (
                self._db.execute("SELECT max(position) FROM evidence").fetchone()[0] or 0
            )
            rows = self._db.execute("SELECT * FROM catalog ORDER BY position")
            self._changes = [Change(r[0], Pointer._make((*r[1:-1], bool(r[-1])))) for r in rows]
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

    def changes(self, after: int) -> list[Change]:
        return self._changes[after:]

    def publish(self, pointer: Pointer, replaces: Pointer | None) -> None:
        own = (c.pointer for c in reversed(self._changes) if c.pointer.course == pointer.course)
        if next(own, None) != replaces:
            raise overtaken(pointer.course)
        with self._guarded(), self._db:
            self._db.execute("INSERT INTO catalog VALUES (NULL, ?, ?, ?, ?, ?, ?)", pointer)
        self._changes.append(Change(len(self._changes) + 1, pointer))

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
