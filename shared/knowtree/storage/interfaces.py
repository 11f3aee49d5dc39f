"""What the handlers need of storage. Methods block, and raise UnavailableError in an outage."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from knowtree.contracts.jobs import Job
from knowtree.contracts.replies import Receipt
from knowtree.evidence.entries import Entry, Logged
from knowtree.evidence.rules import enrolled
from knowtree.storage.erasures import Erasures
from knowtree.storage.notebook import Notebook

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


class Known(NamedTuple):
    """How much of a student's evidence a reader has already."""

    student: str
    entries: int = 0
    position: int = 0
    """Of the last of them."""


class Tail(NamedTuple):
    """What the store has of a student's, past what was known."""

    entries: list[Entry]
    """In the log's order."""
    is_whole: bool
    """Whether these are all of them, and so replace what was known."""
    position: int
    """Nothing up to here is missing."""
    catalog: int = 0
    """The catalog must be read this far to make sense of it."""
    packed: bytes = b""
    """The `entries` as they are stored, one after another, if the store has them at hand."""


Page = list[tuple[str, list[Entry]]]
"""Some students, each with all their entries."""


class Log(Protocol):
    """The record: evidence, in one order for each student, and the catalog's changes in another."""

    @property
    def erasures(self) -> Erasures: ...

    @property
    def notebook(self) -> Notebook:
        """The notes that are known so far."""

    def append(self, events: Sequence[Logged], traces: Sequence[bytes] = ()) -> list[Receipt]:
        """Return once all are durable. Positions start at 1. There is a trace for each, or none."""

    async def end(self, course: str, student: str) -> int:
        """A position that none of the student's acknowledged events is past."""

    def one_a_partition(self, course: str, students: Iterable[str]) -> list[str]:
        """Some of these students, whose `end`s cover them all. Never blocks."""

    def refresh(self) -> None:
        """Return once `changes`, `notebook` and `erasures` have all that was acknowledged."""

    async def refreshed(self) -> None:
        """As `refresh`, for the event loop, so that an outage holds up no thread."""

    def changes(self, after: int) -> list[Change]:
        """Those known so far, oldest first. Never blocks."""

    def publish(self, pointer: Pointer, replaces: Pointer | None, origin: str = "") -> None:
        """Return once it is durable. Raises ConflictError if another change came between."""

    def note(self, key: str, value: str) -> None:
        """Return once the `notebook` has the key, with the first value that anyone gave it."""

    def erase(self, marker: bytes) -> None:
        """Erase a student or a course, by one of `erasures`' markers. Return once it is durable."""


class Store(Protocol):
    """The evidence, arranged for reading. Raises CatchingUpError while it may lack some."""

    def tails(self, scope: str, known: Sequence[Known]) -> list[Tail]:
        """One for each of these students. An erased student has no entries."""

    def reached(self, scope: str, student: str) -> int:
        """The position up to which the store has all of this student's events."""

    def pages(self, scope: str) -> Iterator[Page]:
        """Every student, some thousands of entries at a time. Other calls may come between two."""

    def groups(self, course: str, start: str, limit: int) -> list[tuple[str, int]]:
        """The first groups from the name `start` on, each with its size."""

    def members(self, course: str, group: str | None, limit: int) -> list[str]:
        """At most so many of a group's students, or of the course's. It reads no others."""

    def last_graded(self) -> Hashable:
        """Changes whenever the grades do."""

    def has_erased(self, marker: bytes) -> bool:
        """Whether all that the marker covers is gone from the store, and deleted from the log."""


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


def entries_of(store: Store, scope: str, students: Iterable[str]) -> list[list[Entry]]:
    """Every version of each student's events."""
    return [tail.entries for tail in store.tails(scope, [Known(student) for student in students])]


def groups_of(store: Store, course: str, student: str) -> tuple[str, ...]:
    [entries] = entries_of(store, course, [student])
    return enrolled(entries)[1]
