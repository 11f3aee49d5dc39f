"""Reads of the store that take a while: waiting for a position, and going through a course."""

from collections.abc import Callable, Iterable

from knowtree.errors import CatchingUpError, NotFoundError
from knowtree.evidence.entries import Entry
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Log, Store


def catching_up(position: int) -> CatchingUpError:
    return CatchingUpError(f"catching up with position {position}; ask again shortly")


async def check_position(log: Log, scope: str, student: str, position: int) -> None:
    """Raise NotFoundError for a caller's position that the student's part of the log lacks."""
    end = log.notebook.numbering.shown(await log.end(scope, student))
    if position > end:
        raise NotFoundError(f"the log has no position {position}; it ends at {end}")


async def until_stored(
    store: Store, reader: Worker, scope: str, student: str, position: int
) -> None:
    """Raise CatchingUpError unless the store reaches the position within a few seconds."""

    def check() -> None:
        if store.reached(scope, student) < position:
            raise catching_up(position)

    await reader.run_when_ready(check)


async def each_student[Found](
    store: Store, reader: Worker, scope: str, find: Callable[[str, list[Entry]], Iterable[Found]]
) -> list[Found]:
    """All that `find` gives for each student and their entries.

    It runs on the reader a page at a time, so other calls take their turn between two pages.
    """
    pages, found = store.pages(scope), list[Found]()

    def take_page() -> bool:
        page = next(pages, None)
        for student, entries in page or ():
            found.extend(find(student, entries))
        return page is not None

    await reader.run_when_ready(store.reached, scope, "")
    while await reader.run(take_page):
        pass
    return found
