"""The events of the `mastery` topic, and how to fold them into current verdicts."""

from dataclasses import dataclass, field
from datetime import datetime

import msgspec


class NodeMastery(msgspec.Struct, gc=False):
    node: str
    kind: str
    verdict: str
    probability: float | None
    """None for a node that has lost all its evidence."""


class LatestAnswer(msgspec.Struct, gc=False):
    """The last of a student's answers that count, by time and then by id."""

    id: str
    attempt: str | None
    answered_at: datetime


class Mastery(msgspec.Struct, gc=False):
    """Its version is (catalog, position), and a student's verdicts are a function of that."""

    course: str
    student: str
    course_version: int
    parameter_version: int
    catalog: int
    position: int
    complete: bool
    """It replaces all that came before: a node that is not listed is untested."""
    nodes: list[NodeMastery]
    latest_answer: LatestAnswer | None = None
    """None if no answer counts."""


@dataclass
class StudentVerdicts:
    course: str
    student: str
    version: tuple[int, int] = (0, 0)
    verdicts: dict[tuple[str, str], str] = field(default_factory=dict)
    """By kind and node. A node that is not here is untested."""


class Verdicts:
    """Every student's current verdicts, from `mastery` records, however often each is read."""

    def __init__(self) -> None:
        self._standings: dict[bytes, StudentVerdicts | None] = {}

    def add(self, key: bytes, value: bytes | None) -> Mastery | None:
        """Return the event if it was taken. A record with no value erases its student for good."""
        if value is None:
            self._standings[key] = None
            return None
        event = msgspec.json.decode(value, type=Mastery)
        standing = self._standings.setdefault(key, StudentVerdicts(event.course, event.student))
        version = (event.catalog, event.position)
        if standing is None or version < standing.version:
            return None
        if event.complete:
            standing.verdicts.clear()
        standing.version = version
        for node in event.nodes:
            if node.verdict == "untested":
                standing.verdicts.pop((node.kind, node.node), None)
            else:
                standing.verdicts[node.kind, node.node] = node.verdict
        return event

    def standings(self) -> dict[tuple[str, str], StudentVerdicts]:
        """By course and student."""
        return {(s.course, s.student): s for s in self._standings.values() if s is not None}
