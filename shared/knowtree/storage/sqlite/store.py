"""The store in SQLite, which is the log's own indexes by student and by group."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from knowtree.errors import UnavailableError
from knowtree.evidence.entries import unpack_entries
from knowtree.storage.interfaces import Known, Page, Tail
from knowtree.storage.sqlite import schema
from knowtree.storage.sqlite.markers import ERASURES, markers_of

_log = logging.getLogger("knowtree_storage")
_OF_THE_DISK = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
"""A quota or a size limit gives the second. Each is the low byte of an extended code."""
_STUDENTS_A_PAGE = 500
_ENTRIES_A_PAGE = 4000


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path, self._graded = path, 0
        self.fault = ""
        """Why the disk has refused a write, until one passes again."""
        with self._guarded():
            self.erasures = markers_of(path)
            # First, since a log of today's version is not opened without them.
            if not path.with_name(ERASURES).exists():
                self.erasures.keep()
            self._db = schema.connect(path)
        self._end: int = self._rows("SELECT max(position) FROM evidence")[0][0] or 0

    def has_erased(self, marker: bytes) -> bool:
        return marker in self.erasures.markers

    def tails(self, scope: str, known: Sequence[Known]) -> list[Tail]:
        return [self._tail(scope, each.student, each.position) for each in known]

    def reached(self, scope: str, student: str) -> int:
        return self._end

    def pages(self, scope: str) -> Iterator[Page]:
        """No statement stays open between two pages, so the server may write there."""
        query = (
            "SELECT student, sum(events) FROM tally WHERE course = ? AND student > ? "
            "GROUP BY student ORDER BY student LIMIT ?"
        )
        last = ""
        while sizes := self._rows(query, scope, last, _STUDENTS_A_PAGE):
            page, room = [], _ENTRIES_A_PAGE
            for last, size in sizes:
                page.append((last, self._tail(scope, last, 0).entries))
                room -= size
                if room <= 0:
                    break
            yield page

    def groups(self, course: str, start: str, limit: int) -> list[tuple[str, int]]:
        query = "SELECT name, count(*) FROM members WHERE course = ? AND name >= ? GROUP BY name"
        return self._rows(f"{query} ORDER BY name LIMIT ?", course, start, limit)

    def members(self, course: str, group: str | None, limit: int) -> list[str]:
        if group is None:
            rows = self._rows(
                "SELECT DISTINCT student FROM tally WHERE course = ? LIMIT ?", course, limit
            )
        else:
            query = "SELECT student FROM members WHERE course = ? AND name = ? LIMIT ?"
            rows = self._rows(query, course, group, limit)
        return [student for (student,) in rows]

    def last_graded(self) -> tuple[int, int]:
        return self._graded, self.erasures.position

    def _tail(self, scope: str, student: str, position: int) -> Tail:
        if student in self.erasures:
            return Tail([], True, self._end)
        # The pluses keep SQLite from walking the whole log by position.
        query = (
            "SELECT entry FROM evidence WHERE course = ? AND student = ? AND +position > ? "
            "ORDER BY +position"
        )
        rows = self._rows(query, scope, student, position)
        packed = b"".join([entry for (entry,) in rows])
        return Tail(unpack_entries(len(rows), packed), position == 0, self._end, packed=packed)

    def _rows(self, query: str, *values: str | int) -> list[Any]:
        with self._guarded():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OF_THE_DISK and not self.fault:
                self.fault = f"cannot write to {self._path.name}: {error}; free some disk space"
                _log.error("%s", self.fault)
            raise UnavailableError(f"cannot use {self._path.name}: {error}") from error
