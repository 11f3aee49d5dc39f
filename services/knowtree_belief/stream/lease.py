"""A worker's hold on one evidence partition."""

import asyncio
from dataclasses import dataclass
from typing import Self

from knowtree.storage.kafka.progress import Progress
from knowtree.storage.redis.partitions import State, lost


@dataclass
class Lease:
    partition: int
    owner: str
    progress: Progress
    applied: int
    floor: int
    doubt: int
    """An earlier worker may have published up to here, in other steps, so events are complete."""
    refilling: bool
    """Redis is being brought to `floor`, and nothing is published meanwhile."""
    erased: int
    bound: int = 0
    """As Kafka has it. Nothing past it is applied or published."""
    note: str = ""
    """The progress that Kafka has."""
    nudge_at: float = 0
    erasing: asyncio.Task[None] | None = None

    @classmethod
    def taken(cls, partition: int, state: State, progress: Progress, end: int) -> Self:
        """Compaction keeps a duplicate's last copy, so a refill is whole only at the log's end."""
        refilling = state.applied < progress.published
        floor = max(state.floor or 0, end if refilling else progress.floor(end))
        progress.bound = doubt = max(floor, state.applied)
        return cls(
            partition, state.owner, progress, state.applied, floor, doubt, refilling, state.erased
        )

    def check(self, state: State) -> None:
        """Raise if Redis has gone back, or has given the partition to another worker."""
        if (state.owner, state.applied, state.floor) != (self.owner, self.applied, self.floor):
            raise lost()

    @property
    def start(self) -> int:
        """Where to read from."""
        return self.applied if self.refilling else self.progress.published
