"""Artifacts in a folder or an object store, each named by its SHA-256."""

import hashlib
import re
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from knowtree.errors import DamagedError, KnowtreeError, UnavailableError
from knowtree.formats.tables.writer import replacing

_NAME = re.compile(r"[0-9a-f]{64}\.(zip|json)")


class Artifacts:
    """Methods block, and raise UnavailableError. Each object store fails with errors of its own."""

    def __init__(self, place: Path | str) -> None:
        """`place` is a folder, or an fsspec URL."""
        if isinstance(place, Path):
            self._files, self._root = LocalFileSystem(), str(place.absolute())
            return
        try:
            self._files, self._root = fsspec.url_to_fs(place)
        except (ImportError, ValueError) as error:
            raise KnowtreeError(f"cannot use the artifact store: {error}") from error

    def put(self, content: bytes) -> str:
        """Return its name once it is durable."""
        name = _name(content)
        try:
            if isinstance(self._files, LocalFileSystem):
                with replacing(Path(self._root, name)) as out:
                    out.write(content)
            else:
                self._files.pipe_file(f"{self._root}/{name}", content)
        except Exception as error:
            raise UnavailableError(f"cannot store an artifact: {error}") from error
        return name

    def names(self) -> list[str]:
        try:
            found = self._files.find(self._root, maxdepth=1)
        except Exception as error:
            raise UnavailableError(f"cannot list the artifacts: {error}") from error
        return list(filter(_NAME.fullmatch, (path.rpartition("/")[2] for path in found)))

    def get(self, name: str) -> bytes:
        try:
            content: bytes = self._files.cat_file(f"{self._root}/{name}")
        except Exception as error:
            raise UnavailableError(f"cannot read the artifact {name}: {error}") from error
        if _name(content) != name:
            raise DamagedError(f"the artifact {name} is damaged: restore it from a backup")
        return content


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}.{'zip' if content[:2] == b'PK' else 'json'}"
