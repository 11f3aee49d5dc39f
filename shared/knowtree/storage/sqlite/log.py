"""The log, the jobs and the index of statements, in the SQLite file that is also the store."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from knowtree.contracts.events import TRANSCRIPT
from knowtree.contracts.jobs import Job
from knowtree.contracts.replies import Receipt
from knowtree.errors import UnavailableError, overtaken
from knowtree.evidence.entries import Logged
from knowtree.storage.interfaces import Change, Pair, Pointer
from knowtree.storage.job_table import JobTable
from knowtree.storage.sqlite.appending import Appender
from knowtree.storage.sqlite.catalog import INSERT_NOTE, StoredCatalog
from knowtree.storage.sqlite.store import SqliteStore


class SqliteBackend(SqliteStore):
    """For one process, and one thread at a time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._guarded():
            stored = StoredCatalog(self._db, self.erasures)
            self._changes, self.notebook = stored.logged, stored.notebook
            self.jobs = JobTable()
            for (job,) in self._db.execute("SELECT job FROM jobs ORDER BY position"):
                self.jobs.keep(Job.model_validate_json(job))
        if self.erasures.markers and (restored := self._erased_rows()):
            self._purge(restored)

    def close(self) -> None:
        self._db.close()

    def append(self, events: Sequence[Logged], traces: Sequence[bytes] = ()) -> list[Receipt]:
        """A duplicate gets the position of its original."""
        appender = Appender(self._db, self._end)
        with self._guarded(), self._db:
            receipts = [appender.add(event) for event in events]
            appender.finish()
        if appender.end > self._end and any(event.scope == TRANSCRIPT for event in events):
            self._graded = appender.end
        self._end = appender.end
        return receipts

    async def end(self, course: str, student: str) -> int:
        return self._end

    def one_a_partition(self, course: str, students: Iterable[str]) -> list[str]:
        return list(islice(students, 1))

    def refresh(self) -> None:
        """No other process writes here."""

    catch_up = refresh

    async def refreshed(self) -> None:
        """No other process writes here."""

    def changes(self, after: int) -> list[Change]:
        return self._changes[after:]

    def publish(self, pointer: Pointer, replaces: Pointer | None, origin: str = "") -> None:
        pointers = (
            c.pointer for c in reversed(self._changes) if c.pointer.course == pointer.course
        )
        if next(pointers, None) != replaces:
            raise overtaken(pointer.course)
        with self._guarded(), self._db:
            self._db.execute(
                "INSERT INTO catalog VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*pointer, origin)
            )
        self._changes.append(Change(len(self._changes) + 1, pointer, 0, origin))

    def note(self, key: str, value: str) -> None:
        with self._guarded(), self._db:
            self._db.execute(INSERT_NOTE, (key, value))
        self.notebook.add(key, value)

    def try_disk(self) -> None:
        """Clear the `fault` if a megabyte can be written now."""
        with suppress(UnavailableError):
            with self._guarded(), self._db:
                self._db.execute("BEGIN")
                self._db.execute("CREATE TABLE trial AS SELECT randomblob(1000000)")
                self._db.execute("DROP TABLE trial")
            self.fault = ""

    def settle(self, new: Sequence[Pair], asked: Sequence[bytes]) -> list[bytes | None]:
        with self._guarded(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO statements VALUES (?, ?)", new)
            query = "SELECT max(value) FROM statements WHERE key = ?"
            return [self._db.execute(query, [key]).fetchone()[0] for key in asked]

    def put(self, job: Job) -> bool:
        if job.step != (self.jobs[job.id].step + 1 if job.id in self.jobs else 0):
            return False
        with self._guarded(), self._db:
            self._db.execute(
                "INSERT INTO jobs VALUES (NULL, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET job = excluded.job",
                (job.id, job.model_dump_json()),
            )
        forgotten = self.jobs.keep(job)
        if forgotten:
            with self._guarded(), self._db:
                self._db.execute("DELETE FROM jobs WHERE id = ?", [forgotten])
        return True

    def erase(self, marker: bytes) -> None:
        self.erasures.record(marker)
        self._purge(self._erased_rows())

    def _erased_rows(self) -> list[tuple[str, str]]:
        with self._guarded():
            rows = self._db.execute("SELECT DISTINCT course, student FROM tally")
            return [row for row in rows if self.erasures.covers(*row)]

    def _purge(self, students: list[tuple[str, str]]) -> None:
        """Only VACUUM leaves no copy in the file's free space (SQLite, "VACUUM")."""
        with self._guarded():
            with self._db:
                for table in ("evidence", "tally", "members"):
                    query = f"DELETE FROM {table} WHERE course = ? AND student = ?"
                    self._db.executemany(query, students)
                # An empty row keeps the last position from being given out again.
                self._db.execute(
                    "INSERT OR IGNORE INTO evidence (position) VALUES (?)", [self._end]
                )
            self._db.execute("VACUUM")
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise UnavailableError("another program is reading the database; erase again")
