"""The commands that check a deployment, and that back up and restore a data folder."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit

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


def backup(file: Backup, data: Data = DATA) -> None:
    """Save the embedded server's data in one file, even while it runs."""
    from knowtree_cli import display

    with needs("server"):
        from knowtree.storage import backups
    check_output(file, data / backups.DATABASE, data / backups.ERASURES, kind=".zip")
    os.umask(0o077)
    stop_as_on_ctrl_c()
    with display.progress("Saving"):
        backups.save_folder(data, file)
    display.say(f"Wrote {file}. It holds students' answers, and not the token.")


def restore(file: Backup, data: Data = DATA) -> None:
    """Put a backup into a data folder that has no log."""
    from knowtree_cli import display

    with needs("server"):
        from knowtree.storage import backups
    os.umask(0o077)
    stop_as_on_ctrl_c()
    with display.progress("Restoring"):
        backups.restore_folder(file, data)
    display.say(f"Restored. Start it with: knowtree serve --data {data}")
