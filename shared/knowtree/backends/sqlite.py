"""The log and the store in one SQLite file. The store is the log's index by student."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from knowtree import limits
from knowtree.backends.interfaces import Pointer, Record
from knowtree.contracts.replies import Receipt
from knowtree.errors import KnowtreeError, UnavailableError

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
_RECORD = ", ".join(Record._fields)
_STUDENT = "course = ? AND student = ? AND kind = ?"


class SqliteBackend:
    """For one process, and one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._followers: list[Callable[[Sequence[Record]], None]] = []
        with self._guarded():
            self._db = sqlite3.connect(path, check_same_thread=False)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise KnowtreeError(
                    f"{path} has format version {version}, and this release reads version "
                    f"{VERSION}: upgrade knowtree"
                )
            # In WAL mode only FULL syncs at each commit (SQLite, "PRAGMA synchronous").
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA cache_size = -131072; PRAGMA wal_autocheckpoint = 16384;"
            )
            if not version:
                self._db.executescript(_SCHEMA)
            self.end: int = (
                self._db.execute("SELECT max(position) FROM evidence").fetchone()[0] or 0
            )

    def close(self) -> None:
        self._db.close()

    def append(self, records: Sequence[Record]) -> list[Receipt]:
        added: list[Record] = []
        tallies: dict[tuple[str, str, str], int] = {}
        with self._guarded(), self._db:
            receipts = [self._append(record, added, tallies) for record in records]
            rows = [(*whose, events) for whose, events in tallies.items()]
            self._db.executemany("REPLACE INTO tally VALUES (?, ?, ?, ?)", rows)
        self.end += len(added)
        for follower in self._followers:
            follower(added)
        return receipts

    def _append(
        self, record: Record, added: list[Record], tallies: dict[tuple[str, str, str], int]
    ) -> Receipt:
        receipt: Receipt = {"status": "accepted", "position": self.end + len(added) + 1}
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
                reason = f"the student is at the limit of {limits.STUDENT_ANSWERS:,} such events"
                return {"status": "rejected", "reason": reason}
            tallies[whose] += 1
        self._db.execute(
            "INSERT INTO evidence VALUES (?,?,?,?,?,?,?,?,?,?)", (receipt["position"], *record)
        )
        added.append(record)
        return receipt

    def follow(self, follower: Callable[[Sequence[Record]], None]) -> None:
        self._followers.append(follower)

    def publish(self, pointer: Pointer) -> None:
        with self._guarded(), self._db:
            self._db.execute("INSERT INTO catalog VALUES (NULL, ?, ?, ?, ?, ?, ?)", pointer)

    def pointers(self) -> list[Pointer]:
        with self._guarded():
            rows = self._db.execute("SELECT * FROM catalog ORDER BY position")
            return [Pointer._make((*row[1:-1], bool(row[-1]))) for row in rows]

    def history(self, course: str, student: str, until: int) -> list[Record]:
        return self._records("course = ? AND student = ? AND position <= ?", course, student, until)

    def answers_to(self, course: str, items: Sequence[str]) -> list[Record]:
        return self._records(
            "(course, student, kind, id) IN (SELECT course, student, kind, id FROM evidence "
            "WHERE course = ? AND kind = 'answer' AND node IN (SELECT value FROM json_each(?))) "
            "ORDER BY student",
            course,
            json.dumps(list(items)),
        )

    def _records(self, condition: str, *values: str | int) -> list[Record]:
        with self._guarded():
            rows = self._db.execute(f"SELECT {_RECORD} FROM evidence WHERE {condition}", values)
            return list(map(Record._make, rows))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UnavailableError(f"cannot use {self._path.name}: {error}") from error
