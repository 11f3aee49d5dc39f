"""The permanent topics in a backup. Each is a member, of MessagePack pages after their lengths."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from zipfile import ZipFile

import msgspec

from knowtree.errors import KnowtreeError
from knowtree.storage import backups
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.kafka import copying, topics
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster, answered
from knowtree.storage.kafka.copying import Page
from knowtree.storage.kafka.log import KafkaLog
from knowtree.storage.registry import Registry

_decode = msgspec.msgpack.Decoder(Page).decode


async def save(cluster: Cluster, path: Path, say: Callable[[int], None]) -> int:
    """Return the number of events. The services may run: what an event needs is read after it."""
    catalog = CatalogTopic(cluster)
    await catalog.open()
    artifacts, saved = Artifacts(cluster.settings.artifact_store()), 0
    with backups.writing(path, "kafka") as archive:
        for name in ("evidence", "statements", "catalog"):
            with archive.open(name, "w", force_zip64=True) as out:
                async for page in copying.pages(cluster, name, catalog.found[name].partitions):
                    if name == "evidence":
                        page = [
                            record for record in page if copying.kept(*record, catalog.erasures)
                        ]
                        saved = saved + len(page)
                        say(saved)
                    packed = msgspec.msgpack.encode(page)
                    out.write(len(packed).to_bytes(8) + packed)
        await catalog.read()
        log = KafkaLog(cluster, catalog, lambda: None)
        backups.save_artifacts(archive, Registry(log, artifacts))
    return saved


async def restore(
    path: Path,
    old: Cluster,
    new: Cluster,
    plan: topics.Plan,
    say: Callable[[int], None],
    no_later_erasures: bool,
) -> int:
    """Into `new`. `old` must have the newest markers, unless the backup's are said to be those."""
    with backups.reading(path, "kafka") as archive:
        source = CatalogTopic(old)
        source.replay([value async for page in _pages(archive, "catalog") for _, value in page])
        async with answered():
            is_left = old.topic("catalog") in await old.admin.list_topics()
        later = CatalogTopic(old)
        if is_left:
            await later.read()
        if not (no_later_erasures or later.follows_from(source)):
            raise KnowtreeError(
                "students who were erased since the backup would come back. Set KNOWTREE_PREFIX "
                f"to the topics that it was taken from. {backups.NO_LATER_ERASURES}"
            )
        for marker, place in later.erasures.markers.items():
            source.erasures.add(marker, place)
        backups.restore_artifacts(archive, Artifacts(new.settings.artifact_store()))
        return await copying.fill(new, plan, source, lambda name: _pages(archive, name), say)


async def _pages(archive: ZipFile, name: str) -> AsyncIterator[Page]:
    with archive.open(name) as stored:
        while size := int.from_bytes(stored.read(8)):
            yield _decode(stored.read(size))
