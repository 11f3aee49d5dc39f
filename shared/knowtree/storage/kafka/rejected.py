"""The `rejected` topic. A record's key is its source's place, and a null value withdraws it."""

from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

from aiokafka import ConsumerRecord

from knowtree.storage.kafka.cluster import RECORD_BYTES, Cluster, Outgoing

CONTENT_TYPE = "content-type"
VERSION = 1


class Rejection(NamedTuple):
    source: str
    """topic/partition/offset"""
    time: int
    """When the source topic took it, in milliseconds."""
    reason: str
    content_type: bytes | None
    value: bytes

    @classmethod
    def of(cls, record: ConsumerRecord, reason: str) -> Rejection:
        source = f"{record.topic}/{record.partition}/{record.offset}"
        return cls(source, record.timestamp, reason, content_type(record), record.value or b"")


def content_type(record: ConsumerRecord) -> bytes | None:
    """Empty if the header has no value. Several are joined, as in HTTP."""
    values = {value or b"" for name, value in record.headers if name.lower() == CONTENT_TYPE}
    return b",".join(sorted(values))[:200] if values else None


async def put(cluster: Cluster, rejections: Iterable[Rejection]) -> None:
    await cluster.send("rejected", {0: [_record(rejection) for rejection in rejections]})


async def withdraw(cluster: Cluster, sources: Iterable[str]) -> None:
    await cluster.send("rejected", {0: [(source.encode(), None, []) for source in sources]})


async def outstanding(cluster: Cluster) -> AsyncIterator[list[Rejection]]:
    """Each source's latest rejection, unless it is withdrawn. Only keys are held in memory."""
    ends = await cluster.ends("rejected", [0])
    latest = {}
    async for records in cluster.scan("rejected", ends):
        latest.update({record.key: record.offset for record in records})
    async for records in cluster.scan("rejected", ends):
        yield [_rejection(r) for r in records if r.value is not None and latest[r.key] == r.offset]


def _record(rejection: Rejection) -> Outgoing:
    """Only a record that was compressed to pass the limit of `answers` is ever cut short."""
    headers = [
        ("version", b"%d" % VERSION),
        ("reason", rejection.reason.encode()),
        ("time", b"%d" % rejection.time),
    ]
    if rejection.content_type is not None:
        headers.append((CONTENT_TYPE, rejection.content_type))
    return rejection.source.encode(), rejection.value[:RECORD_BYTES], headers


def _rejection(record: ConsumerRecord) -> Rejection:
    headers = dict(record.headers)
    return Rejection(
        (record.key or b"").decode(errors="replace"),
        int(headers.get("time", record.timestamp)),
        headers.get("reason", b"").decode(errors="replace"),
        content_type(record),
        record.value,
    )
