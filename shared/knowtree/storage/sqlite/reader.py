"""Reads the embedded server's log from another process."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from knowtree.errors import UnavailableError
from knowtree.evidence.entries import Entry, unpack_entry
from knowtree.storage.erasures import Erasures
from knowtree.storage.sqlite.markers import markers_of

_POSITIONS_A_PAGE = 20_000
# The plus keeps SQLite from choosing the index by student (SQLite, "Query Optimizer Overview").
_PAGE = "SELECT student, entry FROM evidence WHERE position > ? AND position <= ? AND +course = ?"


class SqliteReader:
    """A page at a time, since a long read would keep the server from checkpointing or erasing."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def erasures(self) -> Erasures:
        return markers_of(self._path)

    def scan(
        self, scope: str, take: Callable[[str, Entry], None], progress: Callable[[float], None]
    ) -> list[int]:
        try:
            with closing(
                sqlite3.connect(f"{self._path.as_uri()}?mode=ro", timeout=60, uri=True)
            ) as db:
                [(end,)] = db.execute("SELECT coalesce(max(position), 0) FROM evidence")
                for at in range(0, end, _POSITIONS_A_PAGE):
                    progress(at / end)
                    span = (at, min(at + _POSITIONS_A_PAGE, end), scope)
                    for student, entry in db.execute(_PAGE, span).fetchall():
                        take(student, unpack_entry(entry))
        except sqlite3.Error as error:
            raise UnavailableError(f"cannot read {self._path.name}: {error}") from error
        return [end]
