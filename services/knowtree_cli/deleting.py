"""What the commands that delete for good have in common: asking first, and waiting after."""

import sys
import time
from collections.abc import Callable
from typing import Annotated

from typer import Option, confirm

from knowtree.errors import KnowtreeError

Yes = Annotated[bool, Option("--yes", help="Do not ask.")]
Wait = Annotated[int, Option(min=0, help="Seconds to wait for the deleting to finish.")]


def ask(question: str, what: str) -> None:
    """Return only if the user agrees."""
    if not sys.stdin.isatty():
        raise KnowtreeError(f"{what} cannot be undone; confirm it with --yes")
    confirm(question, abort=True)


def wait_for_deleting(is_done: Callable[[], bool], seconds: int, so_far: str) -> None:
    """Raises if it is not done in time, and says what has happened `so_far`."""
    from knowtree_cli import display

    deadline = time.monotonic() + seconds
    with display.progress("Deleting"):
        while not is_done():
            if time.monotonic() > deadline:
                raise KnowtreeError(
                    f"{so_far}, and belief is still deleting; run this again to check"
                )
            time.sleep(0.5)
