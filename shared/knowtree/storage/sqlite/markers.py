"""Finds the erasure markers that go with an embedded log."""

from pathlib import Path

from knowtree.errors import KnowtreeError
from knowtree.storage.erasures import ErasureFile
from knowtree.storage.sqlite import schema

ERASURES = "erasures.json"


def markers_of(database: Path) -> ErasureFile:
    """Raises if the log has had markers, and their file is missing."""
    path = database.with_name(ERASURES)
    if not path.exists() and schema.version_of(database) >= schema.FIRST_WITH_MARKERS:
        raise KnowtreeError(
            f"{path} is missing, so erased students could come back. Put its newest copy there; "
            "each backup has one. If every copy is lost, run `knowtree new-markers`"
        )
    return ErasureFile(path)
