"""The students whose new entries are applied, and whose `mastery` events are yet to be made."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass
from time import monotonic, time

from aiokafka import ConsumerRecord

from knowtree.engine.student import Student

SHORTEST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 5, 30
"""Between these, a student waits for as long again as their record has waited in the log."""


@dataclass
class _Group:
    """The students of one partition who began to wait in one step."""

    start: int
    """The partition's position before that step."""
    deadline: float
    students: list[Student]


class Outbox:
    """While a partition is behind, its students wait here, so that later answers share an event.

    An event costs more than an answer does, and one made in a backlog would soon be out of date.
    """

    def __init__(self) -> None:
        self._queues: dict[int, deque[_Group]] = defaultdict(deque)

    def __bool__(self) -> bool:
        return bool(self._queues)

    def __iter__(self) -> Iterator[Student]:
        for queue in self._queues.values():
            for group in queue:
                yield from group.students

    def add(self, student: Student, first: ConsumerRecord) -> None:
        """`first` is this step's first record of the student's partition."""
        queue = self._queues[student.partition]
        if not queue or queue[-1].start != first.offset:
            age = time() - first.timestamp / 1000
            wait = min(max(age, SHORTEST_WAIT_SECONDS), LONGEST_WAIT_SECONDS)
            queue.append(_Group(first.offset, monotonic() + wait, []))
        queue[-1].students.append(student)

    def take(self, most: int, behind: Container[int]) -> list[Student]:
        """Remove and return those who are due, longest waiting first.

        A student is due unless their partition is among the `behind` and they can wait longer.
        """
        taken: list[Student] = []
        while len(taken) < most:
            due = self._due(behind)
            if not due:
                break
            partition = min(due, key=due.__getitem__)
            queue = self._queues[partition]
            students, room = queue[0].students, most - len(taken)
            taken += students[:room]
            del students[:room]
            if not students:
                queue.popleft()
            if not queue:
                del self._queues[partition]
        return taken

    def settled(self, partition: int, end: int) -> int:
        """Of a partition that is read up to `end`, the position up to which nobody waits."""
        queue = self._queues.get(partition)
        return queue[0].start if queue else end

    def clear(self) -> None:
        self._queues.clear()

    def _due(self, behind: Container[int]) -> dict[int, float]:
        """The first deadline of each partition that has a student due."""
        now = monotonic()
        return {
            partition: queue[0].deadline
            for partition, queue in self._queues.items()
            if partition not in behind or queue[0].deadline <= now
        }
