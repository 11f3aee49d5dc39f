"""What the handlers need of storage. Methods block, and raise UnavailableError in an outage."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from knowtree.backends.erasures import Erasures
from knowtree.contracts.replies import Receipt
from knowtree.evidence.rules import Version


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

    def refresh(self) -> None:
        """Return once `changes` and `erasures` hold all that any process has had acknowledged."""

    def changes(self, after: int) -> list[Change]:
        """Those known so far, oldest first. Never blocks."""

    def publish(self, pointer: Pointer, replaces: Pointer | None) -> None:
        """Return once it is durable. Raises ConflictError if another change came between."""

    def erase(self, student: str) -> None:
        """Return once the marker is durable."""


class Store(Protocol):
    """The evidence, arranged for reading. Raises CatchingUpError while it may lack some."""

    def history(self, course: str, student: str, since: int, until: int | None) -> History:
        """The versions past the position `since`, up to `until` or as far as the store has come."""

    def answers_to(self, course: str, items: Sequence[str]) -> Iterable[list[Version]]:
        """For each student, every version of each answer that has a version on these items."""

    def has_erased(self, student: str) -> bool:
        """Whether the student is gone from the store, and deleted from the log."""
