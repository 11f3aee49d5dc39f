"""Ingest's subscription to the `answers` and `grades` topics."""

from collections.abc import Sequence
from functools import partial

from aiokafka import ConsumerRecord

from knowtree.runtime.subscription import Subscription
from knowtree.storage.kafka import rejected
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.kafka.topics import INTAKE
from knowtree.telemetry import tracing
from knowtree_ingest.records import Intake, Records


def subscription(cluster: Cluster, intake: Intake) -> Subscription:
    return Subscription(cluster, "ingest", INTAKE, partial(_take, cluster, intake))


async def _take(
    cluster: Cluster, intake: Intake, topic: str, records: Sequence[ConsumerRecord]
) -> None:
    """Return once each record is in `evidence` or in `rejected`."""
    incoming = Records([r.value for r in records], [r.timestamp for r in records], {}, {})
    parents = {}
    for place, record in enumerate(records):
        if record.headers:
            parents[place] = tracing.of_record(record.headers)
            incoming.content_types[place] = rejected.content_type(record)
    with tracing.consuming(f"process {topic}", parents.values()) as traces:
        incoming.traces.update({at: traces[parent] for at, parent in parents.items() if parent})
        refused = await intake.admit(topic, incoming)
    if refused:
        rejections = (
            rejected.Rejection.of(records[place], why)._replace(value=value)
            for place, (why, value) in refused.items()
        )
        await rejected.put(cluster, rejections)
