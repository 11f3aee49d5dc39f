"""The commands that export and erase a student."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from knowtree.errors import ConsentError, quoted
from knowtree_cli.deleting import Wait, Yes, ask, wait_for_deleting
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
    yes: Yes = False,
    unknown: Annotated[
        bool, Option("--unknown", help="With --yes: also if nothing is kept on the id.")
    ] = False,
    wait: Wait = 600,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """Erase a student from every course. It cannot be undone, and the id is refused for ever."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server:
        if not yes:
            events = len(server.export(student)["events"])
            whom = f"with {events:,} events" if events else "on whom nothing is kept"
            ask(f"Erase {quoted(student)}, {whom}, and refuse that id for good?", "erasure")
        try:
            erased = server.erasure(student, unknown=unknown or not yes)
        except ConsentError as error:
            raise ConsentError(f"{error}. To refuse it for good, add --unknown") from None
        if not erased["done"]:
            wait_for_deleting(lambda: server.erase(student), wait, "the student no longer counts")
    count = f", with {erased['events']:,} events" if "events" in erased else ""
    display.say(f"Erased {quoted(student)}{count}.")
