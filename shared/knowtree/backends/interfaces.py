"""What the handlers need of storage. Methods block, and raise UnavailableError in an outage."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from knowtree.contracts.replies import Receipt


class Record(NamedTuple):
    """One version of one event."""

    course: str
    student: str
    kind: str
    id: str
    revision: int
    node: str
    digest: bytes
    """Equal for records with the same content."""
    key: str
    """See `Version.key`."""
    payload: bytes


class Pointer(NamedTuple):
    """A course's whole standing after a change. Artifacts are named by their checksum."""

    course: str
    course_version: int
    course_artifact: str
    parameter_version: int
    parameter_artifact: str
    pinned: bool


class Log(Protocol):
    """The record: evidence in one order, and the catalog's changes in another."""

    @property
    def end(self) -> int:
        """The position of the latest record. The first is at 1."""

    def append(self, records: Sequence[Record]) -> list[Receipt]:
        """Return once all are durable. A duplicate gets the position of its original."""

    def follow(self, follower: Callable[[Sequence[Record]], None]) -> None:
        """Hand each new record to `follower` before it is acknowledged."""

    def publish(self, pointer: Pointer) -> None:
        """Return once it is durable."""

    def pointers(self) -> list[Pointer]:
        """Oldest first."""


class Store(Protocol):
    """The evidence, arranged for reading."""

    def history(self, course: str, student: str, until: int) -> list[Record]:
        """A student's records up to a position, in no particular order."""

    def answers_to(self, course: str, items: Sequence[str]) -> list[Record]:
        """Every version of each answer that has a version on one of these items, by student."""


class Artifacts(Protocol):
    def put(self, content: bytes) -> str:
        """Return its name once it is durable."""

    def get(self, name: str) -> bytes: ...
