"""Copies a log to new topics, which may have another number of partitions."""

from collections import defaultdict
from collections.abc import Callable

from knowtree.backends import entries
from knowtree.backends.erasures import Erasures
from knowtree.backends.kafka import topics
from knowtree.backends.kafka.catalog import CatalogTopic
from knowtree.backends.kafka.cluster import Cluster, Outgoing
from knowtree.errors import KnowtreeError


async def copy(old: Cluster, new: Cluster, plan: topics.Plan, say: Callable[[int], None]) -> int:
    """Return the number of events copied. Running it again only makes duplicates."""
    found = await topics.inspect(old)
    for name in topics.INTAKE:
        await _check_drained(old, name, found[name].partitions)
    source, target = CatalogTopic(old), CatalogTopic(new)
    await source.load()
    await topics.create(new, plan)
    await target.open(founding=True)
    await target.adopt(source)
    head, copied = entries.head(target.position), 0
    ends = await old.ends("evidence", range(found["evidence"].partitions))
    async for records in old.scan("evidence", ends):
        moved: dict[int, list[Outgoing]] = defaultdict(list)
        for record in records:
            if logged := _kept(record.key, record.value, target.erasures):
                to = entries.partition_of(logged.course, logged.student, target.layout.partitions)
                moved[to].append((record.key, head + record.value[entries.HEAD :], []))
        await new.send("evidence", moved)
        say(copied := copied + sum(map(len, moved.values())))
    if await old.ends("evidence", ends) != ends:
        raise KnowtreeError("the log grew while it was copied; stop the services, and copy again")
    return copied


def _kept(key: bytes, value: bytes | None, erasures: Erasures) -> entries.Logged | None:
    logged = entries.read(key, value, erasures) if value is not None else None
    return logged if logged and logged.student not in erasures else None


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
