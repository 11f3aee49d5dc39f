"""Keeps xAPI's two rules on ids: the first statement stands, and a void may come before it.

An answer writes its claim and then looks for a void. A void writes itself and then looks for the
claim. The index has one order, so at least one of them sees the other.

A claim is encrypted under its statement's id, which only the answer holds. Once the student is
erased, nothing that is kept here can open it.
"""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from knowtree.storage.interfaces import Index

_EVERY_COURSE = ""


class Claim(msgspec.Struct, array_like=True, frozen=True):
    """All that a second copy needs to be logged as the first was. A void's has no course."""

    digest: bytes
    course: str = ""
    student: str = ""
    time: int = 0
    undated: bool = False
    with_response: bool = False

    def matches(self, other: Claim) -> bool:
        is_same_time = self.time == other.time or self.undated or other.undated
        return self.digest == other.digest and is_same_time


class Settlement(NamedTuple):
    first: Claim
    voided: bool


class Claims:
    """Methods block, and raise UnavailableError."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def make(self, claims: Sequence[tuple[str, Claim]]) -> list[Settlement]:
        new = [(_key(id_), _cipher(id_).encrypt(_encode(claim), None)) for id_, claim in claims]
        asked = [
            key
            for (id_, claim), (name, _) in zip(claims, new, strict=True)
            for key in (name, _key(id_, _EVERY_COURSE), _key(id_, claim.course))
        ]
        found = iter(self._index.settle(new, asked) if claims else [])
        return [
            Settlement(claim if first in (sealed, None) else _opened(id_, first), any(voids))
            for (id_, claim), (_, sealed), first, *voids in zip(
                claims, new, found, found, found, strict=True
            )
        ]

    def void(self, ids: Sequence[str], courses: Collection[str] | None) -> list[Claim | None]:
        """In these courses, or in all. Each statement's claim, if it has come."""
        within = [_EVERY_COURSE] if courses is None else courses
        new = [(_key(id_, course), b"\1") for id_ in ids for course in within]
        found = self._index.settle(new, list(map(_key, ids))) if ids else []
        return [
            _opened(id_, sealed) if sealed else None for id_, sealed in zip(ids, found, strict=True)
        ]


_encode = msgspec.msgpack.encode


def _key(id_: str, voided_in: str | None = None) -> bytes:
    return hashlib.blake2b(_encode([id_, voided_in]), digest_size=16, person=b"index").digest()


def _cipher(id_: str) -> AESSIV:
    return AESSIV(hashlib.blake2b(id_.encode(), digest_size=32, person=b"claim").digest())


def _opened(id_: str, sealed: bytes | None) -> Claim:
    return msgspec.msgpack.decode(_cipher(id_).decrypt(sealed or b"", None), type=Claim)
