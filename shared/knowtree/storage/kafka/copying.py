"""Copies a log to new topics, which may have another number of partitions."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable

from knowtree.errors import KnowtreeError
from knowtree.evidence import entries
from knowtree.storage.erasures import Erasures
from knowtree.storage.kafka import framing, topics
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster, Outgoing

Page = list[tuple[bytes | None, bytes]]
"""Records' keys and values."""


async def copy(old: Cluster, new: Cluster, plan: topics.Plan, say: Callable[[int], None]) -> int:
    """Return the number of events copied. Running it again only makes duplicates."""
    found = await topics.inspect(old)
    for name in topics.INTAKE:
        await _check_drained(old, name, found[name].partitions)
    ends = await old.ends("evidence", range(found["evidence"].partitions))
    source = CatalogTopic(old)
    await source.load()
    copied = await fill(
        new, plan, source, lambda name: pages(old, name, found[name].partitions), say
    )
    if await old.ends("evidence", ends) != ends:
        raise KnowtreeError("the log grew while it was copied; stop the services, and copy again")
    return copied


async def fill(
    new: Cluster,
    plan: topics.Plan,
    source: CatalogTopic,
    pages_of: Callable[[str], AsyncIterator[Page]],
    say: Callable[[int], None],
) -> int:
    await topics.create(new, plan)
    target = CatalogTopic(new)
    await target.open(founding=True)
    await target.adopt(source)
    async for page in pages_of("statements"):
        await new.send("statements", {0: [(None, value, []) for _, value in page]})
    head, copied = framing.head(target.position), 0
    async for page in pages_of("evidence"):
        moved: dict[int, list[Outgoing]] = defaultdict(list)
        for key, value in page:
            logged = kept(key, value, target.erasures)
            if logged:
                to = framing.partition_of(logged.scope, logged.student, target.layout.partitions)
                moved[to].append((key, head + value[framing.HEAD :], []))
        await new.send("evidence", moved)
        copied = copied + sum(map(len, moved.values()))
        say(copied)
    return copied


async def pages(cluster: Cluster, name: str, partitions: int) -> AsyncIterator[Page]:
    async for records in cluster.scan(name, await cluster.ends(name, range(partitions))):
        yield [(record.key, record.value) for record in records if record.value]


def kept(key: bytes | None, value: bytes, erasures: Erasures) -> entries.Logged | None:
    logged = framing.read(key, value, erasures)
    return logged if logged and not erasures.covers(logged.scope, logged.student) else None


async def _check_drained(cluster: Cluster, name: str, partitions: int) -> None:
    ends = await cluster.ends(name, range(partitions))
    committed = await cluster.committed("ingest", name, ends)
    behind = {p: end for p, end in ends.items() if committed[p][0] < end}
    async for records in cluster.scan(name, behind):
        if any(record.offset >= committed[record.partition][0] for record in records):
            raise KnowtreeError(
                f"{cluster.topic(name)} has records that ingest has not read; stop the "
                "producers, and let ingest finish"
            )
