"""An entry as a row of the table `evidence`, beside the columns that it is found by."""

import zlib
from typing import NamedTuple

from knowtree.evidence.copies import content_of
from knowtree.evidence.entries import Logged, name_of, pack, unpack_outcome

INSERT = "INSERT INTO evidence VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


class Row(NamedTuple):
    position: int
    course: str
    student: str
    kind: str
    id: str
    revision: int
    checksum: int
    """Of the content. It only narrows a search, so two contents may share one."""
    entry: bytes


def row_of(event: Logged) -> Row:
    """The event's entry must have its position."""
    entry = event.entry
    kind, id_ = name_of(entry, unpack_outcome(entry.outcome))
    checksum = zlib.crc32(content_of(entry))
    return Row(
        entry.position, event.scope, event.student, kind, id_, entry.revision, checksum, pack(entry)
    )
