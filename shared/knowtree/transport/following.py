"""Runs a service's work on each course, at its start and after each change to the course."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from knowtree.backends.interfaces import Pointer
from knowtree.catalog import Catalog
from knowtree.errors import UnavailableError, quoted
from knowtree.model import Model
from knowtree.transport.worker import Worker, first_refusal

_TICK_SECONDS, _RETRY_SECONDS = 0.1, 2


async def follow(
    catalog: Catalog,
    worker: Worker,
    stopping: asyncio.Event,
    work: Callable[[Pointer, Model], Awaitable[None]],
    log: logging.Logger,
) -> None:
    """Until `stopping`, which cuts the work short; so it must be safe to begin again.

    A fault in one course's work does not end the process, which may also be taking answers.
    """
    done: dict[str, Pointer] = {}

    def changed() -> list[str]:
        catalog.follow()
        return [each.course for each in catalog.pointers() if done.get(each.course) != each]

    def current(course: str) -> tuple[Pointer, Model]:
        return catalog.pointer(course), catalog.model(course)

    async def loop() -> None:
        while True:
            pause = _TICK_SECONDS
            for course in await worker.run(changed):
                try:
                    pointer, model = await worker.run(current, course)
                    await work(pointer, model)
                    done[course] = pointer
                except UnavailableError as error:
                    log.warning("course %s: %s; trying again", quoted(course), error)
                    pause = _RETRY_SECONDS
                except Exception:
                    log.exception("course %s is passed over until it changes", quoted(course))
                    done[course] = await worker.run(catalog.pointer, course)
            await asyncio.sleep(pause)

    async with first_refusal() as tasks:
        looping = tasks.create_task(loop())
        await stopping.wait()
        looping.cancel()
