"""Lets aiokafka read past a header whose name is not UTF-8.

Kafka takes such a record. aiokafka then raises at it on every fetch, so one sender's mistake would
stop a partition for good. It has no option for this, so `tolerate` replaces the class with which
it opens a fetch's bytes. A batch that fails is read again with aiokafka's parser in Python.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

_LENGTH = slice(8, 12)
"""In a batch, the bytes with the length of all that follows them (Kafka, "Record Batch")."""


def tolerate() -> None:
    fetcher.MemoryRecords = _Batches


class _Batches:
    def __init__(self, fetched: bytes) -> None:
        self._batches, self._rest = MemoryRecords(fetched), memoryview(fetched)
        self.has_next, self.size_in_bytes = self._batches.has_next, self._batches.size_in_bytes

    def next_batch(self) -> _Batch:
        end = _LENGTH.stop + int.from_bytes(self._rest[_LENGTH])
        content, self._rest = self._rest[:end], self._rest[end:]
        return _Batch(self._batches.next_batch(), content)


class _Batch:
    def __init__(self, batch: Any, content: memoryview) -> None:
        self._batch, self._content = batch, content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._batch))
        except UnicodeDecodeError:
            again: Any = iter(_DefaultRecordBatchPy(self._content))  # which decompresses it
            again._buffer = _Lenient(again._buffer)
            return iter(list(again))


class _Lenient(bytearray):
    """Its slices decode with a replacement for each byte that is not text."""

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _Lenient(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return super().decode(encoding, "replace")
