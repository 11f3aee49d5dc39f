"""A backup: one zip with the artifacts, and the log in the form that its kind of server keeps."""

import json
import logging
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, cast
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from knowtree.errors import DamagedError, KnowtreeError, newer_format
from knowtree.formats.tables.writer import replacing
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.erasures import ErasureFile
from knowtree.storage.interfaces import Log
from knowtree.storage.registry import Registry
from knowtree.storage.sqlite.catalog import StoredCatalog, note_restore
from knowtree.storage.sqlite.markers import ERASURES, markers_of

VERSION = 1
Mode = Literal["embedded", "kafka"]
DATABASE, _ARTIFACTS = "knowtree.sqlite", "artifacts"
NO_LATER_ERASURES = "If nothing was erased or deleted since the backup, add --no-later-erasures"
_log = logging.getLogger("knowtree")
_COMMANDS = {"embedded": "knowtree restore", "kafka": "knowtree topics restore"}


@contextmanager
def writing(path: Path, mode: Mode) -> Iterator[ZipFile]:
    with replacing(path) as out, ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("backup.json", json.dumps({"version": VERSION, "mode": mode}))
        yield archive


def save_artifacts(archive: ZipFile, registry: Registry) -> None:
    """Call it last, with the registry as the saved log has it.

    Raises if a live artifact is damaged or missing. Any other such one is left out, with a note.
    """
    live = registry.live_artifacts()
    for name in sorted({*live, *registry.artifacts.names()}):
        try:
            archive.writestr(f"{_ARTIFACTS}/{name}", registry.artifacts.get(name))
        except DamagedError as error:
            if name in live:
                raise KnowtreeError(
                    f"nothing was saved, since {live[name]} could not be restored: {error}. "
                    "Publish the same file again, or take it from an earlier backup"
                ) from error
            _log.warning("%s, and is left out; nothing that is live needs it", error)


@contextmanager
def reading(path: Path, mode: Mode) -> Iterator[ZipFile]:
    """Every checksum is verified first, so that no half of a damaged backup is restored."""
    try:
        with ZipFile(path) as archive:
            about = json.loads(archive.read("backup.json"))
            version, own_mode, damaged = about["version"], about["mode"], archive.testzip()
    except OSError as error:
        raise KnowtreeError(f"cannot read {path}: {error.strerror}") from error
    except (BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError) as error:
        raise KnowtreeError(f"{path} is not a whole knowtree backup") from error
    if damaged:
        raise KnowtreeError(f"{path} is not a whole knowtree backup")
    if version != VERSION:
        raise newer_format(str(path), version, VERSION)
    if own_mode != mode:
        raise KnowtreeError(f"{path} is of the other kind of server; use `{_COMMANDS[own_mode]}`")
    with ZipFile(path) as archive:
        yield archive


def restore_artifacts(archive: ZipFile, artifacts: Artifacts) -> None:
    """Each is named afresh by its content."""
    for name in archive.namelist():
        if name.startswith(f"{_ARTIFACTS}/"):
            artifacts.put(archive.read(name))


def registry_in(database: Path, data: Path) -> Registry:
    """To read, from a folder's log or a copy of it. The server may be running."""
    try:
        markers = markers_of(data / DATABASE)
        with closing(sqlite3.connect(database, timeout=60)) as db:
            stored = StoredCatalog(db, markers)
    except sqlite3.Error as error:
        raise KnowtreeError(f"cannot read {database}: {error}") from error
    return Registry(cast(Log, stored), Artifacts(data / _ARTIFACTS))


def save_folder(data: Path, path: Path) -> None:
    """The server may be running: `VACUUM INTO` copies one snapshot, with no deleted bytes."""
    database = data / DATABASE
    if not database.is_file():
        raise KnowtreeError(f"{data} is not a server's data folder; name it with --data")
    with (
        writing(path, "embedded") as archive,
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
    ):
        copy = Path(scratch, DATABASE)
        try:
            with closing(sqlite3.connect(database, timeout=60)) as db:
                db.execute("VACUUM INTO ?", [str(copy)])
        except sqlite3.Error as error:
            raise KnowtreeError(f"cannot copy {database}: {error}") from error
        archive.write(copy, DATABASE)
        archive.writestr(ERASURES, markers_of(database).dump())
        save_artifacts(archive, registry_in(copy, data))


def restore_folder(path: Path, data: Path, *, no_later_erasures: bool = False) -> None:
    """The folder must have the newest markers, unless the backup's are said to be those."""
    if any(data.glob(f"{DATABASE}*")):
        raise KnowtreeError(
            f"{data} has a log already. Stop its server, and move {DATABASE}* away; "
            f"leave {ERASURES}, so that later erasures still hold"
        )
    with reading(path, "embedded") as archive:
        markers, saved = ErasureFile(data / ERASURES), archive.read(ERASURES)
        if not (no_later_erasures or markers.is_version_of(saved)):
            raise KnowtreeError(
                f"students who were erased since the backup would come back. Copy the server's "
                f"newest {ERASURES} into {data} first. {NO_LATER_ERASURES}"
            )
        markers.merge(saved)
        restore_artifacts(archive, Artifacts(data / _ARTIFACTS))
        _restore_log(archive, data)


def _restore_log(archive: ZipFile, data: Path) -> None:
    """It is made ready beside its place, so that no server finds half of it."""
    try:
        with tempfile.TemporaryDirectory(dir=data) as scratch:
            copy = Path(archive.extract(DATABASE, scratch))
            note_restore(copy)
            with copy.open("rb") as ready, replacing(data / DATABASE) as out:
                shutil.copyfileobj(ready, out)
    except (OSError, sqlite3.Error) as error:
        raise KnowtreeError(f"cannot write the log into {data}: {error}") from error


def dated_file(folder: Path) -> Path:
    return folder / f"knowtree-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.zip"


def keep_newest(folder: Path, count: int) -> None:
    """Delete all but so many of the backups that `dated_file` has named."""
    dated = sorted(folder.glob(f"knowtree-{'[0-9]' * 8}T{'[0-9]' * 6}Z.zip"))
    for older in dated[:-count]:
        older.unlink()
