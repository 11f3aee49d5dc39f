"""Creates the topics, and refuses settings that would lose answers."""

import asyncio
from typing import NamedTuple

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code

from knowtree.errors import KnowtreeError
from knowtree.storage.kafka.cluster import RECORD_BYTES, Cluster, answered

_SINGLE = ("rejected", "catalog", "items", "jobs", "statements")
NAMES = ("answers", "evidence", "mastery", "grades", *_SINGLE)
INTAKE = ("answers", "grades")
"""Those that platforms write events to."""
_ASKS_A_BROKER = 10
_DAY_MS = 86_400_000


class Plan(NamedTuple):
    partitions: int = 12
    replicas: int | None = None
    """By default, what `usual_replicas` gives."""
    keep_days: float = 7
    """How long `answers`, `grades`, `mastery`, `rejected` and `jobs` keep a record."""


class Found(NamedTuple):
    partitions: int
    replicas: int
    """Of the partition that has the fewest."""
    config: dict[str, str]


def _configs(plan: Plan, replicas: int) -> dict[str, dict[str, object]]:
    """Kafka deletes and compacts only closed segments, so `segment.ms` bounds erasure too."""
    keep = int(plan.keep_days * _DAY_MS)
    step = max(keep // 7, 1)
    every = {
        "min.insync.replicas": min(2, replicas),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": 2 * RECORD_BYTES,
    }
    passing = {**every, "retention.ms": keep, "retention.bytes": -1, "segment.ms": step}
    stamped = {"message.timestamp.type": "LogAppendTime"}
    permanent = {**every, "retention.ms": -1, "retention.bytes": -1}
    compacted = {"segment.ms": step, "max.compaction.lag.ms": step, "min.compaction.lag.ms": 0}
    intake = {**passing, **stamped, "cleanup.policy": "delete", "max.message.bytes": 2**20}
    return {
        "answers": intake,
        "grades": intake,
        "jobs": {**passing, **stamped, "cleanup.policy": "delete"},
        "evidence": {**permanent, **compacted, "cleanup.policy": "compact"},
        "mastery": {**passing, "cleanup.policy": "delete"},
        "rejected": {**passing, **stamped, "cleanup.policy": "delete"},
        "catalog": {**permanent, **stamped, "cleanup.policy": "delete"},
        "statements": {**permanent, "cleanup.policy": "delete"},
        "items": {**permanent, **compacted, "cleanup.policy": "compact"},
    }


async def usual_replicas(cluster: Cluster) -> int:
    """Three, or fewer on a cluster that is meant to have fewer brokers.

    Kafka lists only the brokers that are up. What it asks for its own offsets counts those that are
    down too, where this user may read that setting.
    """
    setting = "offsets.topic.replication.factor"
    async with answered():
        brokers = (await cluster.admin.describe_cluster())["brokers"]
        asked = ConfigResource(ConfigResourceType.BROKER, brokers[0]["node_id"], {setting: None})
        [reply] = await cluster.admin.describe_configs([asked])
    of_offsets = [int(entry[1]) for *_, entries in reply.resources for entry in entries]
    return min(3, max([len(brokers), *of_offsets]))


async def create(cluster: Cluster, plan: Plan) -> list[str]:
    """Create those that are missing, and return their names. The others are left as they are."""
    replicas = plan.replicas or await usual_replicas(cluster)
    async with answered(60):
        wanted = [
            NewTopic(
                cluster.topic(name),
                1 if name in _SINGLE else plan.partitions,
                replicas,
                topic_configs={key: str(value) for key, value in config.items()},
            )
            for name, config in _configs(plan, replicas).items()
        ]
        created = []
        for topic, code, message in (await cluster.admin.create_topics(wanted)).topic_errors:
            error = for_code(code)
            if error is NoError:
                created.append(topic)
            elif error is not TopicAlreadyExistsError:
                raise KnowtreeError(f"Kafka refused to create {topic}: {message or error.message}")
        await _until_known(cluster, {topic.name for topic in wanted})
    return sorted(created)


async def _until_known(cluster: Cluster, topics: set[str]) -> None:
    """Brokers hear of a new topic one by one, and aiokafka asks any of them at random."""
    brokers = len((await cluster.admin.describe_cluster())["brokers"])
    in_a_row = 0
    while in_a_row <= _ASKS_A_BROKER * (brokers - 1):
        in_a_row = in_a_row + 1 if topics <= set(await cluster.admin.list_topics()) else 0
        await asyncio.sleep(0.02)


async def inspect(cluster: Cluster) -> dict[str, Found]:
    """Each topic as it is, or a refusal that says what to mend."""
    names = {cluster.topic(name): name for name in NAMES}
    async with answered():
        missing = sorted(names.keys() - set(await cluster.admin.list_topics()))
        # Asked for by name, a missing topic could be created by the broker, with its defaults.
        if missing:
            raise KnowtreeError(f"Kafka has no topic {missing[0]}; run `knowtree topics create`")
        described = await cluster.admin.describe_topics(list(names))
        [reply] = await cluster.admin.describe_configs(
            [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in names]
        )
    found = {}
    for topic in described:
        copies = [len(partition["replicas"]) for partition in topic["partitions"]]
        found[names[topic["topic"]]] = Found(len(copies), min(copies, default=0), {})
    for code, message, _, topic, entries in reply.resources:
        if code:
            raise KnowtreeError(f"cannot read the settings of {topic}: {message}")
        config = found[names[topic]].config
        config.update(entry[:2] for entry in entries)
        for key, (value, why) in _required(names[topic]).items():
            if config[key] != value:
                raise KnowtreeError(
                    f"the topic {topic} has {key}={config[key]}, {why}; set it to {value}"
                )
    for name in ("catalog", "jobs", "statements"):
        if found[name].partitions != 1:
            raise KnowtreeError(f"the topic {cluster.topic(name)} must have one partition")
    return found


def _required(name: str) -> dict[str, tuple[str, str]]:
    drops, loses = "which would drop answers", "which would lose courses, erasures or voids"
    stamped = {"message.timestamp.type": ("LogAppendTime", "so key corrections cannot be dated")}
    uncompacted = {"cleanup.policy": ("delete", "which would drop records that share a key")}
    permanent = uncompacted | dict.fromkeys(("retention.ms", "retention.bytes"), ("-1", loses))
    return {
        "answers": stamped | uncompacted,
        "evidence": {
            "cleanup.policy": ("compact", drops),
            "unclean.leader.election.enable": ("false", drops),
        },
        **dict.fromkeys(("mastery", "grades", "jobs"), uncompacted),
        "catalog": stamped | permanent,
        "statements": permanent,
    }.get(name, {})
