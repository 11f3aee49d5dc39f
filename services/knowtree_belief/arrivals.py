"""Wakes the queries that wait for this replica's stream to reach their position."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from knowtree.contracts.queries import StudentQuery


class Arrivals:
    """It is for the event loop, and only saves asking: the store has the last word."""

    def __init__(self, partition_of: Callable[[str, str], int] = lambda *_: 0) -> None:
        """`partition_of` is given a course and a student."""
        self._partition_of = partition_of
        self._applied: Mapping[int, int] = {}
        self._moved = asyncio.Event()

    def announce(self, applied: Mapping[int, int]) -> None:
        """Say how far the store has come in each partition that this replica holds."""
        self._applied = applied
        self._moved.set()
        self._moved = asyncio.Event()

    async def wait(self, queries: Iterable[StudentQuery], seconds: float) -> None:
        """Return once the stream has brought what the queries name, or after so many seconds.

        Another replica's partitions are not waited for.
        """
        needed: dict[int, int] = {}
        for query in queries:
            if query.after:
                partition = self._partition_of(query.course, query.student)
                needed[partition] = max(query.after, needed.get(partition, 0))
        if self._is_behind(needed):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while self._is_behind(needed):
                        await self._moved.wait()

    def _is_behind(self, needed: dict[int, int]) -> bool:
        return any(self._applied.get(p, position) < position for p, position in needed.items())
