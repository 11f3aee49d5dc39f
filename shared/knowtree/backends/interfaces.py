"""What the handlers need of storage. Methods block, and raise UnavailableError in an outage."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import polars as pl

from knowtree.backends.entries import Entry, enrolment_of
from knowtree.backends.erasures import Erasures
from knowtree.contracts.jobs import Job
from knowtree.contracts.replies import Receipt
from knowtree.errors import CatchingUpError, NotFoundError
from knowtree.evidence.rules import Version

Pair = tuple[bytes, bytes]


class Pointer(NamedTuple):
    """A course's whole standing after a change. Artifacts are named by their checksum."""

    course: str
    course_version: int
    course_artifact: str
    parameter_version: int
    parameter_artifact: str
    pinned: bool


class Change(NamedTuple):
    position: int
    pointer: Pointer
    time: int = 0
    """By the log's clock, in milliseconds, where events can wait in a queue."""
    origin: str = ""
    """The registry's version that new parameters come from, unless they are one themselves."""


class History(NamedTuple):
    """A student's evidence, in no particular order."""

    versions: list[Version]
    position: int
    """Nothing up to here is missing."""
    catalog: int = 0
    """The catalog must be read this far to make sense of it."""


class Log(Protocol):
    """The record: evidence, in one order for each student, and the catalog's changes in another."""

    @property
    def erasures(self) -> Erasures: ...

    def append(self, versions: Iterable[Version]) -> list[Receipt]:
        """Return once all are durable. Positions start at 1."""

    def end(self, course: str, student: str) -> int:
        """A position that none of the student's acknowledged events is past."""

    def one_a_partition(self, course: str, students: Iterable[str]) -> list[str]:
        """Some of these students, whose `end`s cover them all. Never blocks."""

    def refresh(self) -> None:
        """Return once `changes` and `erasures` hold all that any process has had acknowledged."""

    def changes(self, after: int) -> list[Change]:
        """Those known so far, oldest first. Never blocks."""

    def publish(self, pointer: Pointer, replaces: Pointer | None, origin: str = "") -> None:
        """Return once it is durable. Raises ConflictError if another change came between."""

    def notes(self, after: int) -> list[tuple[str, str]]:
        """The registry's keys and values that are known so far, past so many. Never blocks."""

    def note(self, key: str, value: str) -> None:
        """Return once `notes` has the key, with the first value that anyone gave it."""

    def erase(self, student: str) -> None:
        """Return once the marker is durable."""


class Store(Protocol):
    """The evidence, arranged for reading. Raises CatchingUpError while it may lack some."""

    def history(self, course: str, student: str, since: int, until: int | None) -> History:
        """The versions past the position `since`, up to `until` or as far as the store has come."""

    def answers_to(self, course: str, items: Sequence[str]) -> Iterable[list[Version]]:
        """For each student, every version of each answer that has a version on these items."""

    def groups(self, course: str, start: str, limit: int) -> list[tuple[str, int]]:
        """The first groups from the name `start` on, each with its size."""

    def members(self, course: str, group: str | None, limit: int) -> list[str]:
        """At most so many of a group's students, or of the course's. It reads no others."""

    def latest(self, course: str, students: Sequence[str]) -> list[int]:
        """The position of each student's last event, or 0."""

    def entries(self, course: str, students: Sequence[str]) -> list[list[Entry]]:
        """Every version of each student's events."""

    def grades(self, students: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        """Every version of these students' grades, or of all: a few whole students a step."""

    def last_graded(self) -> Hashable:
        """Changes whenever what `grades` would give does."""

    def has_erased(self, student: str) -> bool:
        """Whether the student is gone from the store, and deleted from the log."""


class Index(Protocol):
    """Values that are never changed or removed, in one order for all processes."""

    def settle(self, new: Sequence[Pair], asked: Sequence[bytes]) -> list[bytes | None]:
        """Keep each new value whose key has none. Once that is durable, give those asked for."""


class Board(Protocol):
    """The training jobs, in the order in which they were asked for."""

    @property
    def jobs(self) -> Mapping[str, Job]:
        """Each one's latest known state. Copy it before going through it."""

    def catch_up(self) -> None:
        """Return once `jobs` holds all that any process has had acknowledged."""

    def put(self, job: Job) -> bool:
        """Whether this is now the job's state: it must be a new job, or its next step."""


class Reader(Protocol):
    """The log as a training job reads it, from a process of its own."""

    def erasures(self) -> Erasures: ...

    def scan(
        self, scope: str, take: Callable[[str, Entry], None], progress: Callable[[float], None]
    ) -> list[int]:
        """Hand over each event's student and entry, and return where each partition ended."""


def groups_of(store: Store, course: str, student: str) -> tuple[str, ...]:
    return enrolment_of(store.entries(course, [student])[0])[1]


def caught_up(log: Log, scope: str, student: str, reached: int, needed: int) -> None:
    """Raise unless the store has `reached` the position that a query names."""
    if reached < needed:
        if needed > (end := log.end(scope, student)):
            raise NotFoundError(f"the log has no position {needed}; it ends at {end}")
        raise CatchingUpError(f"catching up with position {needed}; ask again shortly")
