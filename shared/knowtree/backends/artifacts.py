"""Artifacts as files in a folder, each named by its SHA-256."""

import hashlib
from pathlib import Path

from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.tables.writer import replacing


class FolderArtifacts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, content: bytes) -> str:
        name = _name(content)
        try:
            with replacing(self._folder / name) as out:
                out.write(content)
        except KnowtreeError as error:
            raise UnavailableError(str(error)) from error
        return name

    def get(self, name: str) -> bytes:
        try:
            content = (self._folder / name).read_bytes()
        except OSError as error:
            raise UnavailableError(f"cannot read the artifact {name}: {error.strerror}") from error
        if _name(content) != name:
            raise UnavailableError(f"the artifact {name} is damaged: restore it from a backup")
        return content


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}.json"
