"""What `knowtree doctor` looks at in Kafka, Redis and the artifact store."""

import asyncio
from math import inf

from knowtree.errors import KnowtreeError, listed
from knowtree.runtime.backends import Backends, opened
from knowtree.storage.kafka import retention, topics
from knowtree.storage.settings import Settings
from knowtree.storage.survey import survey
from knowtree.storage.upkeep import check_artifacts


def run() -> dict[str, str | KnowtreeError]:
    """What each check says or raises, from one set of connections."""
    checks = {"Kafka": _kafka, "erasure": _erasure, "Redis": _redis, "artifacts": _artifacts}
    found: dict[str, str | KnowtreeError] = {}

    async def look() -> None:
        async with opened(Settings.read(), with_redis=False) as backends:
            for name, check in checks.items():
                try:
                    found[name] = await asyncio.to_thread(check, backends)
                except KnowtreeError as error:
                    found[name] = error

    try:
        asyncio.run(look())
    except KnowtreeError as error:
        return dict.fromkeys(checks, error)
    return found


def _kafka(backends: Backends) -> str:
    cluster, found = backends.cluster, backends.topic.found
    wanted = cluster.wait(topics.usual_replicas(cluster))
    few = [name for name, topic in found.items() if topic.replicas < wanted]
    if few:
        raise KnowtreeError(
            f"these topics have fewer than {wanted} replicas: {listed(sorted(few), len(few))}; "
            "add some with Kafka's kafka-reassign-partitions"
        )
    weak = [name for name, topic in found.items() if int(topic.config["min.insync.replicas"]) < 2]
    if weak and wanted > 2:
        raise KnowtreeError(
            f"one broker's loss could lose {listed(weak)}; set min.insync.replicas=2"
        )
    return f"the topics and the secret are right; replicas: {found['evidence'].replicas}"


def _erasure(backends: Backends) -> str:
    bounds = retention.erasure_seconds(backends.topic.found)
    slowest = max(bounds, key=bounds.__getitem__)
    topic = backends.cluster.topic(slowest)
    if bounds[slowest] == inf:
        setting = "max.compaction.lag.ms" if slowest == "evidence" else "retention.ms"
        raise KnowtreeError(f"{topic} may keep an erased student for ever; set its {setting}")
    return (
        f"Kafka keeps an erased student for up to {bounds[slowest] / 86_400:.1f} days, in {topic}"
    )


def _redis(backends: Backends) -> str:
    backends.redis.connection.check()
    found = backends.cluster.wait(survey(backends.cluster, backends.topic, backends.redis))
    behind = [row.partition for row in found.partitions if row.state == "catching up"]
    if behind:
        raise KnowtreeError(
            f"it cannot yet serve partitions {listed(behind)}; start belief, or let it refill them"
        )
    return f"records waiting: {found.unread:,} for ingest, {found.unpublished:,} for belief"


def _artifacts(backends: Backends) -> str:
    return check_artifacts(backends.registry())
