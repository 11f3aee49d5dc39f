"""How an entry is put in a record of the `evidence` topic, and where that record goes.

A record's value is one byte of format version, four of catalog position (how far ingest had read),
and then its *body*: a packed `Logged`. Its key is a keyed hash of the body.
"""

import zlib

import msgspec

from knowtree.errors import newer_format
from knowtree.evidence.entries import Logged, course_ref, pack
from knowtree.storage.erasures import Erasures

VERSION = 1
HEAD = 5

_unpack_logged = msgspec.msgpack.Decoder(Logged).decode


def head(catalog: int) -> bytes:
    return bytes([VERSION]) + catalog.to_bytes(HEAD - 1)


def read(key: bytes | None, value: bytes, erasures: Erasures) -> Logged | None:
    """None for a record that ingest did not write, which its keyed key gives away."""
    body = value[HEAD:]
    if key != erasures.digest(body):
        return None
    if value[0] != VERSION:
        raise newer_format("the evidence topic", value[0], VERSION)
    return _unpack_logged(body)


def partition_of(scope: str, student: str, partitions: int) -> int:
    return zlib.crc32(f"{scope}\0{student}".encode()) % partitions


def ref_of(scope: str, marker: bytes) -> bytes:
    """Stands for a student in a course wherever a key is needed, and reveals no id."""
    return course_ref(scope) + marker.hex().encode()


def start_of(scope: str) -> bytes:
    """How the body of every record of this scope starts."""
    return pack((scope, 0, 0))[:-2]
