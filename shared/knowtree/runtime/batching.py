"""Lets concurrent callers share one round trip."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextvars import Context
from typing import Any

_LONGEST_WAIT_SECONDS = 0.02


class Batcher[Job, Result]:
    """Jobs that come while a batch is at work make up the next one. It is for the event loop."""

    def __init__(
        self,
        work: Callable[[list[Job]], Awaitable[Sequence[Result]]],
        most: int,
        *,
        size: Callable[[Job], int] = lambda _: 1,
        overlaps: bool = False,
        linger: float = 0,
    ) -> None:
        """`work` gives a result for each job, and runs in no caller's context.

        A batch is closed once the `size` of its jobs adds up to `most`. If batches `overlap`, each
        has only the jobs of one turn of the loop, and none waits for another.

        The next batch waits `linger` seconds for each job of the last one but its first, up to
        20 ms. So a lone caller never waits, and a crowd does not split into small batches.
        """
        self._work, self._most, self._size, self._overlaps = work, most, size, overlaps
        self._waiting: deque[tuple[Job, asyncio.Future[Result]]] = deque()
        self._linger, self._wait = linger, 0.0
        self._is_draining = False
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(self, job: Job) -> asyncio.Future[Result]:
        """The job's result, or its batch's exception. Cancelling drops a job that still waits."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, result))
        if not self._is_draining:
            self._is_draining = True
            self._start(self._drain())
        return result

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work, context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _drain(self) -> None:
        while batch := await self._next_batch():
            if self._overlaps:
                self._start(self._run(batch))
            else:
                await self._run(batch)
        self._is_draining = False

    async def _next_batch(self) -> list[tuple[Job, asyncio.Future[Result]]]:
        if self._wait and self._waiting:
            await asyncio.sleep(self._wait)
        batch, total = [], 0
        while self._waiting and total < self._most:
            job, result = self._waiting.popleft()
            if not result.cancelled():
                batch.append((job, result))
                total += self._size(job)
        if batch:
            self._wait = min(self._linger * (len(batch) - 1), _LONGEST_WAIT_SECONDS)
        return batch

    async def _run(self, batch: list[tuple[Job, asyncio.Future[Result]]]) -> None:
        try:
            values = await self._work([job for job, _ in batch])
        except Exception as error:
            for _, result in batch:
                if not result.done():
                    result.set_exception(error)
            return
        for (_, result), value in zip(batch, values, strict=True):
            if not result.done():
                result.set_result(value)
