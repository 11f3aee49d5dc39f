"""The index of statements: the `statements` topic is the record, and a Redis hash its view.

A record is one byte of format version, and MessagePack pairs. The topic has one partition, so every
replica agrees on which value came first. Whoever finds Redis behind brings it up to date.
"""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from time import monotonic

import msgspec

from knowtree.errors import CatchingUpError, newer_format
from knowtree.storage.interfaces import Pair
from knowtree.storage.kafka.cluster import Cluster, Outgoing
from knowtree.storage.redis.partitions import Partitions

VERSION = 1
_PAIRS_A_RECORD = 250
_PATIENCE_SECONDS, _FILLING_SECONDS = 0.05, 3
_decode = msgspec.msgpack.Decoder(list[Pair]).decode


class KafkaIndex:
    """For any thread but the event loop's."""

    def __init__(self, cluster: Cluster, redis: Partitions) -> None:
        self._cluster, self._redis = cluster, redis

    def settle(self, new: Sequence[Pair], asked: Sequence[bytes]) -> list[bytes | None]:
        return self._cluster.wait(self._settle(new, asked))

    async def _settle(self, new: Sequence[Pair], asked: Sequence[bytes]) -> list[bytes | None]:
        end = (await self._cluster.ends("statements", [0]))[0]
        found = await self._at(end, end, [], [*(key for key, _ in new), *asked])
        absent = [pair for pair, old in zip(new, found, strict=False) if old is None]
        if not absent:
            return found[len(new) :]
        records: list[Outgoing] = [
            (None, bytes([VERSION]) + msgspec.msgpack.encode(absent[at : at + _PAIRS_A_RECORD]), [])
            for at in range(0, len(absent), _PAIRS_A_RECORD)
        ]
        offsets = (await self._cluster.send("statements", {0: records}))[0]
        start, end = offsets[0], offsets[-1] + 1
        if end - start > len(offsets):  # another replica's records are among ours
            start, absent = end, []
        return await self._at(start, end, absent, asked)

    async def _at(
        self, start: int, end: int, pairs: Sequence[Pair], asked: Sequence[bytes]
    ) -> list[bytes | None]:
        """The values once Redis has reached `end`. The `pairs` are all from `start` to there."""
        began = monotonic()
        while True:
            reached, values = await asyncio.to_thread(self._redis.index, start, end, pairs, asked)
            if reached >= end:
                return values
            if monotonic() - began < _PATIENCE_SECONDS:
                await asyncio.sleep(0.003)
            else:
                await self._fill(reached, start, began + _FILLING_SECONDS)

    async def _fill(self, reached: int, end: int, deadline: float) -> None:
        async with aclosing(self._cluster.scan("statements", {0: end}, reached, 50)) as pages:
            async for records in pages:
                if records:
                    pairs = [pair for record in records for pair in _pairs(record.value)]
                    start, reached = reached, records[-1].offset + 1
                    await asyncio.to_thread(self._redis.index, start, reached, pairs, [])
                if monotonic() > deadline:
                    raise CatchingUpError("catching up with the statements; send again shortly")
        await asyncio.to_thread(self._redis.index, reached, end, [], [])


def _pairs(value: bytes | None) -> list[Pair]:
    """A record that is not knowtree's is passed over, since it can never be removed."""
    if value and VERSION < value[0] < ord("\t"):
        raise newer_format("the statements topic", value[0], VERSION)
    try:
        return _decode((value or b"")[1:])
    except msgspec.DecodeError:
        return []
