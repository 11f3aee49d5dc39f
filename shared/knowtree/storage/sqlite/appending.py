"""Adds one batch of events to the SQLite log, inside its caller's transaction."""

import sqlite3

from knowtree import limits
from knowtree.contracts.replies import Receipt, Status
from knowtree.errors import LimitError
from knowtree.evidence.copies import Copies
from knowtree.evidence.entries import Logged, unpack_entry
from knowtree.evidence.rules import enrolled
from knowtree.storage.sqlite.rows import INSERT, Row, row_of

_OF_KIND = "course = ?1 AND student = ?2 AND kind = ?3"
_ANY_VERSION = f"SELECT 1 FROM evidence WHERE {_OF_KIND} AND id = ?4 LIMIT 1"
_OF_REVISION = f"SELECT entry FROM evidence WHERE {_OF_KIND} AND id = ?4 AND revision = ?5"
# Every version that could be the original, and one more to show any conflict.
_RIVALS = (
    f"{_OF_REVISION} AND checksum = ?6 "
    f"UNION ALL SELECT * FROM ({_OF_REVISION} AND checksum != ?6 LIMIT 1)"
)
_NEWEST = (
    f"SELECT entry FROM evidence WHERE {_OF_KIND} AND (id, revision) IN "
    f"(SELECT id, max(revision) FROM evidence WHERE {_OF_KIND} GROUP BY id)"
)


class Appender:
    """Call `add` for each event, and then `finish`."""

    def __init__(self, db: sqlite3.Connection, end: int) -> None:
        self._db = db
        self.end = end
        """The last position that has been given out."""
        self._tallies: dict[tuple[str, str, str], int] = {}
        """How many distinct events each student has of each kind."""
        self._enrolled: set[tuple[str, str]] = set()

    def add(self, event: Logged) -> Receipt:
        """A duplicate gets the position of its original."""
        event.entry.position = self.end + 1
        row = row_of(event)
        try:
            limits.check_event(row.entry)
            status, position = self._status(event, row)
        except LimitError as error:
            return {"status": "rejected", "reason": str(error)}
        if status != "duplicate":
            self._db.execute(INSERT, row)
            self.end += 1
            if row.kind == "enrolment":
                self._enrolled.add((row.course, row.student))
        return {"status": status, "position": position}

    def finish(self) -> None:
        rows = [(*whose, events) for whose, events in self._tallies.items()]
        self._db.executemany("REPLACE INTO tally VALUES (?, ?, ?, ?)", rows)
        for course, student in self._enrolled:
            self._regroup(course, student)

    def _status(self, event: Logged, row: Row) -> tuple[Status, int]:
        if self._db.execute(_ANY_VERSION, row[1:5]).fetchone() is None:
            self._count(row)
            return "accepted", row.position
        rivals = (unpack_entry(entry) for (entry,) in self._db.execute(_RIVALS, row[1:7]))
        status, original = Copies(rivals).add(event.entry)
        return status, original.position

    def _count(self, row: Row) -> None:
        """Raises if the student has as many such events as the limit."""
        whose = (row.course, row.student, row.kind)
        if whose not in self._tallies:
            found = self._db.execute(f"SELECT events FROM tally WHERE {_OF_KIND}", whose).fetchone()
            self._tallies[whose] = found[0] if found else 0
        if self._tallies[whose] >= limits.STUDENT_ANSWERS:
            raise LimitError(limits.full_student())
        self._tallies[whose] += 1

    def _regroup(self, course: str, student: str) -> None:
        found = self._db.execute(_NEWEST, (course, student, "enrolment"))
        _, groups = enrolled(unpack_entry(entry) for (entry,) in found)
        self._db.execute("DELETE FROM members WHERE course = ? AND student = ?", (course, student))
        rows = [(course, group, student) for group in groups]
        self._db.executemany("INSERT INTO members VALUES (?, ?, ?)", rows)
