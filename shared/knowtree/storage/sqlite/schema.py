"""The SQLite file's tables, and the migrations between their versions."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from knowtree.contracts.events import KINDS
from knowtree.errors import newer_format
from knowtree.evidence.entries import Logged, entry_of
from knowtree.storage.sqlite.rows import INSERT, row_of


def _store_entries(db: sqlite3.Connection) -> None:
    """Replace each event's JSON with its entry. Every position stays as it is."""
    db.execute("DROP INDEX by_student")
    db.execute("ALTER TABLE evidence RENAME TO evidence_as_json")
    db.execute(
        "CREATE TABLE evidence (position INTEGER PRIMARY KEY, course TEXT, student TEXT, "
        "kind TEXT, id TEXT, revision INTEGER, checksum INTEGER, entry BLOB)"
    )
    for position, kind, payload, key in db.execute(
        "SELECT position, kind, payload, key FROM evidence_as_json"
    ):
        if payload is None:  # it keeps an erased event's position from being given out again
            db.execute("INSERT INTO evidence (position) VALUES (?)", [position])
            continue
        event = KINDS[kind].model_validate_json(payload)
        entry = entry_of(event, key)
        entry.position = position
        db.execute(INSERT, row_of(Logged(event.scope, event.student, entry)))
    db.execute("DROP TABLE evidence_as_json")
    db.execute(
        "CREATE INDEX by_student ON evidence (course, student, kind, id, revision, checksum)"
    )


_MIGRATIONS: tuple[str | Callable[[sqlite3.Connection], None], ...] = (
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
    """
CREATE TABLE members (
    course TEXT, name TEXT, student TEXT, PRIMARY KEY (course, name, student)
) WITHOUT ROWID;
CREATE INDEX by_member ON members (course, student);
""",
    "CREATE TABLE statements (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID;",
    _store_entries,
    "",  # from here on the file has markers beside it, and notes that are not the registry's
)
"""Each takes the file from the version before it to the next."""
VERSION = len(_MIGRATIONS)
FIRST_WITH_MARKERS = 6


def version_of(path: Path) -> int:
    """0 where there is no file. Raises for one that a later release wrote."""
    if not path.exists():
        return 0
    with closing(sqlite3.connect(path, timeout=60)) as db:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise newer_format(str(path), version, VERSION)
    return version


def connect(path: Path) -> sqlite3.Connection:
    version = version_of(path)
    db = sqlite3.connect(path, check_same_thread=False)
    # In WAL mode only FULL syncs at each commit (SQLite, "PRAGMA synchronous").
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        "PRAGMA cache_size = -131072; PRAGMA wal_autocheckpoint = 16384;"
    )
    for reached, migration in enumerate(_MIGRATIONS[version:], version + 1):
        with db:
            if isinstance(migration, str):
                db.executescript(f"BEGIN; {migration}")
            else:
                db.execute("BEGIN")
                migration(db)
            db.execute(f"PRAGMA user_version = {reached}")
    return db
