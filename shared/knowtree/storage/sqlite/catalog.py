"""The catalog's changes and the notes, as the SQLite file has them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from knowtree.storage.erasures import Erasures
from knowtree.storage.interfaces import Change, Pointer
from knowtree.storage.notebook import Notebook, restore_note
from knowtree.storage.sqlite import schema

INSERT_NOTE = "INSERT OR IGNORE INTO notes VALUES (NULL, ?, ?)"


class StoredCatalog:
    """What a file of any version holds now. It is enough of a log for a registry to read."""

    def __init__(self, db: sqlite3.Connection, erasures: Erasures) -> None:
        self.erasures, self.notebook = erasures, Notebook()
        self.logged = [
            Change(row[0], Pointer._make((*row[1:6], bool(row[6]))), 0, *row[7:])
            for row in db.execute("SELECT * FROM catalog ORDER BY position")
        ]
        if db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'notes'").fetchone():
            for key, value in db.execute("SELECT key, value FROM notes ORDER BY position"):
                self.notebook.add(key, value)

    def changes(self, after: int) -> list[Change]:
        return self.logged[after:]


def note_restore(database: Path) -> None:
    """Keep a log that comes from a backup from giving out the positions that came after that."""
    with closing(schema.connect(database)) as db, db:
        [(end,)] = db.execute("SELECT coalesce(max(position), 0) FROM evidence")
        db.execute(INSERT_NOTE, restore_note(end))
