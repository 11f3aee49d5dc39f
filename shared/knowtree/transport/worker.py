"""The thread on which handlers run."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import TypeVar, TypeVarTuple

from knowtree.errors import CatchingUpError

_PATIENCE_SECONDS = 3

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Worker(ThreadPoolExecutor):
    """One call at a time, so handlers need no locks and no query sees half a change."""

    def __init__(self) -> None:
        super().__init__(1, "handlers")

    async def run(self, call: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self, call, *arguments)

    async def run_when_ready(
        self, call: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Try again for a few seconds while the store is catching up."""
        start = monotonic()
        while True:
            try:
                return await self.run(call, *arguments)
            except CatchingUpError:
                if (waited := monotonic() - start) > _PATIENCE_SECONDS:
                    raise
            await asyncio.sleep(0.001 + waited / 5)
