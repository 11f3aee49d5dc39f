"""Publishes a file, once its changes have been shown and any loss has been agreed to."""

import sys
from pathlib import Path

import typer

from knowtree.client import Client
from knowtree.contracts.replies import Publication
from knowtree.errors import WAITS_FOR_REPAIR, ConsentError, UnavailableError, listed
from knowtree.formats.files.courses import Import
from knowtree.formats.files.stored import dump_model
from knowtree.network.model import Model
from knowtree_cli import display
from knowtree_cli.consent import asking_for_yes


def publish(
    server: Client,
    id_: str,
    file: Path,
    imported: Import,
    replaces: int | None,
    *,
    yes: bool,
    dry_run: bool,
) -> Publication | None:
    """None for a dry run. A sender who names the version that it `replaces` has seen its keys."""
    now = server.courses(archived=True).get(id_)
    current = now["parameter_version" if imported.fitted else "course_version"] if now else 0
    version = current if replaces is None else replaces
    if imported.fitted:
        if dry_run:
            return None
        published = server.publish_model(id_, dump_model(imported.model), replaces=version)
        _note(published["notes"])
        return published
    try:
        course = imported.onto(server.course(id_)) if now else imported.model.course
    except UnavailableError as error:
        if dry_run or WAITS_FOR_REPAIR not in str(error):
            raise
        return _repair(server, id_, file, version, yes)
    content = dump_model(Model(course))
    preview = server.preview_course(id_, content)
    risks = preview["losses"]
    if preview["undone"] and replaces is None:
        risks.append(
            "keys that go back to what they were before a correction, as in an out-of-date file: "
            + listed(preview["undone"])
        )
    _note([*preview["notes"], *risks])
    if dry_run:
        return None
    is_refused_anyway = version != current or (now is not None and now["pinned"])
    if risks and not (yes or is_refused_anyway or _agrees()):
        raise ConsentError("nothing was published; if you mean these changes, add --yes")
    return server.publish_course(id_, content, replaces=version, confirm=yes or bool(risks))


def _repair(server: Client, id_: str, file: Path, replaces: int, yes: bool) -> Publication:
    """The file goes as it is, since only the server has the version that it was merged into."""
    format_ = file.suffix.lower().removeprefix(".").replace("yml", "yaml")
    with asking_for_yes():
        published = server.publish_course(
            id_, file.read_bytes(), replaces=replaces, format=format_, confirm=yes
        )
    _note(published["notes"])
    return published


def _note(notes: list[str]) -> None:
    for note in notes:
        display.note(note)


def _agrees() -> bool:
    return sys.stdin.isatty() and typer.confirm("Publish all the same?", err=True)
