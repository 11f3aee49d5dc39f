"""Ingest's subscription to the `answers` and `grades` topics."""

from collections.abc import Sequence
from functools import partial

from aiokafka import ConsumerRecord

from knowtree.runtime.subscription import Subscription
from knowtree.storage.kafka import rejected
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.kafka.topics import INTAKE
from knowtree.telemetry import tracing
from knowtree_ingest.records import Intake


def subscription(cluster: Cluster, intake: Intake) -> Subscription:
    return Subscription(cluster, "ingest", INTAKE, partial(_take, cluster, intake))


async def _take(
    cluster: Cluster, intake: Intake, topic: str, records: Sequence[ConsumerRecord]
) -> None:
    """Return once each record is in `evidence` or in `rejected`."""
    parents = [tracing.of_record(r.headers) if r.headers else b"" for r in records]
    with tracing.consuming(f"process {topic}", parents) as traces:
        incoming = [
            (r.value, rejected.content_type(r) if r.headers else None, r.timestamp, traces[parent])
            for r, parent in zip(records, parents, strict=True)
        ]
        refused = await intake.admit(topic, incoming)
    if refused:
        rejections = (
            rejected.Rejection.of(records[place], why)._replace(value=value)
            for place, (why, value) in refused.items()
        )
        await rejected.put(cluster, rejections)
