"""Tries rejected records again, as after a missing item has been published."""

from collections.abc import Container
from itertools import groupby

from knowtree.storage.kafka import rejected
from knowtree.storage.kafka.cluster import Cluster
from knowtree_ingest.records import Intake, Records


async def try_again(
    cluster: Cluster, intake: Intake, sources: Container[str] | None, content_type: bytes | None
) -> tuple[set[str], dict[str, str]]:
    """The sources that are cleared, and the reason for each that is not.

    Those are not written again, so their retention is never extended.
    """
    cleared, left = set(), {}
    async for page in rejected.outstanding(cluster):
        chosen = [each for each in page if sources is None or each.source in sources]
        for topic, group in groupby(chosen, lambda each: each.source.partition("/")[0]):
            rejections = list(group)
            incoming = Records(
                [each.value for each in rejections],
                [each.time for each in rejections],
                {n: content_type or each.content_type for n, each in enumerate(rejections)},
                {},
            )
            reasons = await intake.admit(topic, incoming)
            passed = [each.source for n, each in enumerate(rejections) if n not in reasons]
            await rejected.withdraw(cluster, passed)
            cleared.update(passed)
            left.update({rejections[n].source: reason for n, (reason, _) in reasons.items()})
    return cleared, left
