"""Artifacts in a folder or an object store, each named by its SHA-256."""

import hashlib
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from knowtree.errors import DamagedError, KnowtreeError, MissingError, UnavailableError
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
        name = _name_of(content)
        try:
            if isinstance(self._files, LocalFileSystem):
                with replacing(Path(self._root, name)) as out:
                    out.write(content)
            else:
                self._files.pipe_file(f"{self._root}/{name}", content)
        except Exception as error:
            raise UnavailableError(f"cannot store an artifact: {error}") from error
        return name

    def mend(self, name: str, dump: Callable[[], bytes]) -> None:
        """If it is damaged or missing, and `dump` gives what it held, store that again."""
        try:
            self.get(name)
        except DamagedError:
            content = dump()
            if _name_of(content) == name:
                self.put(content)

    def names(self) -> list[str]:
        try:
            self._files.invalidate_cache()
            found = self._files.find(self._root, maxdepth=1)
        except Exception as error:
            raise UnavailableError(f"cannot list the artifacts: {error}") from error
        return list(filter(_NAME.fullmatch, (path.rpartition("/")[2] for path in found)))

    def ages(self, names: Iterable[str]) -> dict[str, float]:
        """The seconds since each was last stored."""
        try:
            times = {name: self._files.modified(f"{self._root}/{name}") for name in names}
        except Exception as error:
            raise UnavailableError(f"cannot list the artifacts: {error}") from error
        return {name: time.time() - stored.timestamp() for name, stored in times.items()}

    def remove(self, name: str) -> None:
        try:
            self._files.rm_file(f"{self._root}/{name}")
        except Exception as error:
            raise UnavailableError(f"cannot remove the artifact {name}: {error}") from error

    def get(self, name: str) -> bytes:
        try:
            content: bytes = self._files.cat_file(f"{self._root}/{name}")
        except FileNotFoundError as error:
            raise MissingError(f"the artifact {name} is missing") from error
        except Exception as error:
            raise UnavailableError(f"cannot read the artifact {name}: {error}") from error
        if _name_of(content) != name:
            raise DamagedError(f"the artifact {name} is damaged")
        return content


def _name_of(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}.{'zip' if content[:2] == b'PK' else 'json'}"
