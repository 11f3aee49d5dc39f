"""The commands that export and erase a student."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, confirm

from knowtree.errors import KnowtreeError, quoted
from knowtree_cli.options import DATA, Data, Token, Url, check_output

Student = Annotated[str, Argument(metavar="STUDENT")]


def export(
    student: Student,
    out: Annotated[Path | None, Option(help="Write the JSON here.")] = None,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """Write every event that is kept on a student, in every course, as JSON."""
    from knowtree.formats.tables.writer import replacing
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    check_output(out, kind=".json")
    with connect(data, url, token) as server:
        kept = server.export(student)
    text = json.dumps(kept, indent=1, ensure_ascii=out is None) + "\n"
    if out is None:
        sys.stdout.write(text)
        return
    with replacing(out) as file:
        file.write(text.encode())
    display.say(f"Wrote {len(kept['events']):,} events to {out}")


def erase(
    student: Student,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    wait: Annotated[int, Option(min=0, help="Seconds to wait for the deleting to finish.")] = 600,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """Erase a student from every course. It cannot be undone, and the id is refused for ever."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server:
        if not yes:
            if not sys.stdin.isatty():
                raise KnowtreeError("erasure cannot be undone; confirm it with --yes")
            events = len(server.export(student)["events"])
            confirm(f"Erase {quoted(student)}, with {events:,} events, for good?", abort=True)
        deadline = time.monotonic() + wait
        with display.progress("Deleting"):
            while not (done := server.erase(student)) and time.monotonic() < deadline:
                time.sleep(0.5)
    if not done:
        raise KnowtreeError(
            "the student no longer counts, and belief is still deleting; run this again to check"
        )
    display.say(f"Erased {quoted(student)}.")
