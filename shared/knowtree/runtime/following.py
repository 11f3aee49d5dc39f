"""Runs a service's work on each course, at its start and after each change to the course."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Sequence

from knowtree.errors import NotFoundError, UnavailableError, quoted
from knowtree.network.model import Model
from knowtree.runtime.worker import Worker, until
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Pointer

_TICK_SECONDS, _RETRY_SECONDS = 0.1, 2


async def follow(
    catalog: Catalog,
    worker: Worker,
    stopping: asyncio.Event,
    work: Callable[[Pointer, Model], Awaitable[None]],
    log: logging.Logger,
    also: Callable[[], Hashable] = lambda: None,
) -> None:
    """Until `stopping`, which cuts the work short; so it must be safe to begin again.

    Every course is worked on again when what `also` gives has changed.
    A fault in one course's work does not end the process, which may also be taking answers.
    """
    done: dict[str, Hashable] = {}
    quiet: Hashable = None

    def changed() -> Sequence[tuple[str, Hashable]]:
        nonlocal quiet
        catalog.follow()
        if quiet == (at := (catalog.generation, also())):
            return []
        now = [
            (pointer.course, (catalog.changes_to(pointer.course), at[1]))
            for pointer in catalog.pointers()
        ]
        left = [(course, state) for course, state in now if done.get(course) != state]
        quiet = None if left else at
        return left

    async def loop() -> None:
        while True:
            pause = _TICK_SECONDS
            for course, state in await worker.run(changed):
                try:
                    await work(*await worker.run(catalog.served, course))
                except UnavailableError as error:
                    log.warning("course %s: %s; trying again", quoted(course), error)
                    pause = _RETRY_SECONDS
                    continue
                except NotFoundError:  # it has just been deleted
                    continue
                except Exception:
                    log.exception("course %s is passed over until it changes", quoted(course))
                done[course] = state
            await asyncio.sleep(pause)

    await until(stopping, loop())
