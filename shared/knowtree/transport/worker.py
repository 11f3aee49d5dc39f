"""The thread on which handlers run."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Worker(ThreadPoolExecutor):
    """One call at a time, so handlers need no locks and no query sees half a change."""

    def __init__(self) -> None:
        super().__init__(1, "handlers")

    async def run(self, call: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self, call, *arguments)
