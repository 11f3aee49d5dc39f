"""The thread on which handlers run, and the tasks that run beside them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import Any

from knowtree.errors import CatchingUpError, KnowtreeError

PATIENCE_SECONDS = 3
"""How long a call waits for a store that is catching up."""


class Worker(ThreadPoolExecutor):
    """One call at a time, so handlers need no locks and no query sees half a change."""

    def __init__(self) -> None:
        super().__init__(1, "handlers")

    async def run[Result, *Arguments](
        self, call: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """The call has this task's context, and so its caller."""
        within = partial(copy_context().run, call, *arguments)
        return await asyncio.get_running_loop().run_in_executor(self, within)

    async def run_when_ready[Result, *Arguments](
        self, call: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Try again for a few seconds while the store is catching up."""
        start = monotonic()
        while True:
            try:
                return await self.run(call, *arguments)
            except CatchingUpError:
                waited = monotonic() - start
                if waited > PATIENCE_SECONDS:
                    raise
            await asyncio.sleep(0.001 + waited / 5)


@asynccontextmanager
async def first_refusal() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises a refusal as it is, and so shows it with no traceback."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except* KnowtreeError as refusals:
        raise refusals.exceptions[0] from None


async def until(stopping: asyncio.Event, work: Coroutine[Any, Any, None]) -> None:
    """Run the work, and cancel it once `stopping` is set."""
    async with first_refusal() as tasks:
        working = tasks.create_task(work)
        await stopping.wait()
        working.cancel()
