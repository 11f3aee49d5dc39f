"""The store in SQLite, which is the log's own indexes by student and by group."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, starmap
from pathlib import Path
from typing import Any

import polars as pl

from knowtree.backends import grade_rows, sqlite_file
from knowtree.backends.entries import Entry
from knowtree.backends.erasures import ErasureFile
from knowtree.backends.interfaces import History
from knowtree.backends.records import to_entry, to_version
from knowtree.contracts.events import TRANSCRIPT
from knowtree.errors import UnavailableError
from knowtree.evidence.rules import Version

_STUDENTS_A_PAGE = 500


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path, self._graded = path, 0
        self.erasures = ErasureFile(path.with_name("erasures.json"))
        with self._guarded():
            self._db = sqlite_file.connect(path)
        if not path.with_name("erasures.json").exists():
            self.erasures.keep()
        self._end: int = self._rows("SELECT max(position) FROM evidence")[0][0] or 0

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

    def latest(self, course: str, students: Sequence[str]) -> list[int]:
        # The plus keeps SQLite from walking the whole log backwards, by position.
        query = "SELECT max(+position) FROM evidence WHERE course = ? AND student = ?"
        return [self._rows(query, course, student)[0][0] or 0 for student in students]

    def entries(self, course: str, students: Sequence[str]) -> list[list[Entry]]:
        query = "SELECT kind, payload, key FROM evidence WHERE course = ? AND student = ?"
        return [[to_entry(*row)[1] for row in self._rows(query, course, s)] for s in students]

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
        return list(starmap(to_version, self._rows(query, *values)))

    def _rows(self, query: str, *values: str | int) -> list[Any]:
        with self._guarded():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UnavailableError(f"cannot use {self._path.name}: {error}") from error
