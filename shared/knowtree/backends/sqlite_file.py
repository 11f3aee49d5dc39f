"""The SQLite file's tables, and the migrations between their versions."""

import sqlite3
from pathlib import Path

from knowtree.errors import newer_format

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
    """
CREATE TABLE members (
    course TEXT, name TEXT, student TEXT, PRIMARY KEY (course, name, student)
) WITHOUT ROWID;
CREATE INDEX by_member ON members (course, student);
""",
    "CREATE TABLE statements (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID;",
)
"""Each takes the file from the version before it to the next."""
VERSION = len(_MIGRATIONS)


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise newer_format(str(path), version, VERSION)
    # In WAL mode only FULL syncs at each commit (SQLite, "PRAGMA synchronous").
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        "PRAGMA cache_size = -131072; PRAGMA wal_autocheckpoint = 16384;"
    )
    for reached, script in enumerate(_MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {reached}; COMMIT;")
    return db
