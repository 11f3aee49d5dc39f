"""The commands that check a deployment, and that back up and restore a data folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from knowtree.errors import KnowtreeError
from knowtree.storage.folder import DataFolder
from knowtree_cli.options import (
    DATA,
    BeliefUrl,
    ConsoleUrl,
    Data,
    DifficultyUrl,
    ForecastUrl,
    ScoringUrl,
    Token,
    TrainingUrl,
    Url,
    check_output,
    needs,
)
from knowtree_cli.stopping import stop_as_on_ctrl_c

Backup = Annotated[Path, Argument(metavar="FILE", help="The backup, a zip.")]
Keep = Annotated[
    int | None, Option(min=1, help="FILE is a folder: add a dated backup, and keep so many.")
]
NoLaterErasures = Annotated[
    bool, Option("--no-later-erasures", help="Nothing has been erased or deleted since the backup.")
]


def doctor(
    context: Context,
    data: Data = DATA,
    url: Url = None,
    belief_url: BeliefUrl = None,
    difficulty_url: DifficultyUrl = None,
    scoring_url: ScoringUrl = None,
    forecast_url: ForecastUrl = None,
    training_url: TrainingUrl = None,
    console_url: ConsoleUrl = None,
    token: Token = None,
) -> None:
    """Check the settings and connections here, and say what to mend."""
    from knowtree_cli import display

    with needs("server"):
        from knowtree.telemetry import logs
        from knowtree_cli import doctor_checks
    logs.start("command", is_talkative=False)
    given = {"ingest": url, "belief": belief_url, "difficulty": difficulty_url}
    given |= {"scoring": scoring_url, "forecast": forecast_url, "training": training_url}
    urls = {
        name: address for name, address in (given | {"console": console_url}).items() if address
    }
    if not urls and (folder := DataFolder(data)).address.exists():
        urls["ingest"] = json.loads(folder.address.read_text())["http"]
        token = token or folder.read_token()
    root: Any = context.find_root().command
    options = {p.envvar for name in ("serve", "run", "doctor") for p in root.commands[name].params}
    faults: list[str] = []
    for name, check in doctor_checks.checks(data, urls, token, options - {None}):
        try:
            with needs("distributed"):
                display.say(f"ok    {name}: {check()}")
        except KnowtreeError as error:
            display.say(f"FIX   {name}: {'as above' if str(error) in faults else error}")
            faults.append(str(error))
    if faults:
        raise Exit(1)


@contextmanager
def saving(file: Path, keep: int | None, *inputs: Path) -> Iterator[Path]:
    """Yield where a backup goes. Older ones are deleted only once it has been written."""
    from knowtree.storage import backups

    target = backups.dated_file(file) if keep else file
    check_output(target, *inputs, kind=".zip")
    os.umask(0o077)
    stop_as_on_ctrl_c()
    yield target
    if keep:
        backups.keep_newest(file, keep)


def backup(file: Backup, keep: Keep = None, data: Data = DATA) -> None:
    """Save the embedded server's data in one file, even while it runs."""
    from knowtree_cli import display

    with needs("server"):
        from knowtree.storage import backups
    with (
        saving(file, keep, data / backups.DATABASE) as target,
        display.progress("Saving"),
    ):
        backups.save_folder(data, target)
    display.say(f"Wrote {target}. It holds students' answers, and not the token.")


def restore(file: Backup, no_later_erasures: NoLaterErasures = False, data: Data = DATA) -> None:
    """Put a backup into a data folder that has the newest erasure markers, and no log."""
    from knowtree_cli import display

    with needs("server"):
        from knowtree.storage import backups
    os.umask(0o077)
    stop_as_on_ctrl_c()
    with display.progress("Restoring"):
        backups.restore_folder(file, data, no_later_erasures=no_later_erasures)
    display.say(f"Restored. Start it with: knowtree serve --data {data}")


def new_markers(data: Data = DATA) -> None:
    """Let a server start whose erasure markers are lost for good."""
    from knowtree_cli import display

    with needs("server"):
        from knowtree.storage.backups import DATABASE
        from knowtree.storage.erasures import ErasureFile
        from knowtree.storage.sqlite.markers import ERASURES
    if (data / ERASURES).exists() or not (data / DATABASE).exists():
        raise KnowtreeError(f"{data} is not a data folder that has lost its {ERASURES}")
    os.umask(0o077)
    ErasureFile(data / ERASURES).keep()
    display.say("No id is refused now. Erase again each student who had been erased.")
