"""A backup: one zip with the artifacts, and the log in the form that its kind of server keeps."""

import io
import json
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from knowtree.errors import KnowtreeError, newer_format
from knowtree.formats.tables.writer import replacing
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.erasures import ErasureFile

VERSION = 1
Mode = Literal["embedded", "kafka"]
DATABASE, ERASURES, _ARTIFACTS = "knowtree.sqlite", "erasures.json", "artifacts"
_COMMANDS = {"embedded": "knowtree restore", "kafka": "knowtree topics restore"}


@contextmanager
def writing(path: Path, mode: Mode, artifacts: Artifacts) -> Iterator[ZipFile]:
    """The artifacts come last, so that they include all that the log names."""
    with replacing(path) as out, ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("backup.json", json.dumps({"version": VERSION, "mode": mode}))
        yield archive
        for name in artifacts.names():
            archive.writestr(f"{_ARTIFACTS}/{name}", artifacts.get(name))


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


def save_folder(data: Path, path: Path) -> None:
    """The server may be running: `VACUUM INTO` copies one snapshot, with no deleted bytes."""
    database = data / DATABASE
    if not database.is_file():
        raise KnowtreeError(f"{data} is not a server's data folder; name it with --data")
    with (
        writing(path, "embedded", Artifacts(data / _ARTIFACTS)) as archive,
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
    ):
        try:
            with closing(sqlite3.connect(database, timeout=60)) as db:
                db.execute("VACUUM INTO ?", [str(copy := Path(scratch, DATABASE))])
        except sqlite3.Error as error:
            raise KnowtreeError(f"cannot copy {database}: {error}") from error
        archive.write(copy, DATABASE)
        archive.writestr(ERASURES, ErasureFile(data / ERASURES).dump())


def restore_folder(path: Path, data: Path) -> None:
    """Markers that the folder still has are kept, so later erasures hold."""
    if any(data.glob(f"{DATABASE}*")):
        raise KnowtreeError(
            f"{data} has a log already. Stop its server, and move {DATABASE}* away; "
            f"leave {ERASURES}, so that later erasures still hold"
        )
    with reading(path, "embedded") as archive:
        ErasureFile(data / ERASURES).merge(archive.read(ERASURES))
        restore_artifacts(archive, Artifacts(data / _ARTIFACTS))
        with archive.open(DATABASE) as stored, replacing(data / DATABASE) as out:
            shutil.copyfileobj(stored, out, 64 * io.DEFAULT_BUFFER_SIZE)
