"""Tries rejected records again, as after a missing item has been published."""

import asyncio
import logging
from collections.abc import Callable
from itertools import groupby

from knowtree.errors import WAITS_FOR_REPAIR, UnavailableError
from knowtree.runtime.subscription import Subscription
from knowtree.runtime.worker import Worker, until
from knowtree.storage.catalog import Catalog
from knowtree.storage.kafka import rejected
from knowtree.storage.kafka.cluster import Cluster
from knowtree_ingest.records import Intake, Records

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 1


async def try_again(
    cluster: Cluster,
    intake: Intake,
    is_chosen: Callable[[rejected.Rejection], bool],
    content_type: bytes | None = None,
) -> tuple[set[str], dict[str, str]]:
    """The sources that are cleared, and the reason for each that is not.

    Those are not written again, so their retention is never extended.
    """
    cleared, left = set(), {}
    async for page in rejected.outstanding(cluster):
        for topic, group in groupby(
            filter(is_chosen, page), lambda each: each.source.partition("/")[0]
        ):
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


class WaitingRecords:
    """Records of a course that cannot be read wait in `rejected`. This takes them once it can.

    The catalog is ingest's own, and is used on the worker.
    """

    def __init__(
        self,
        cluster: Cluster,
        intake: Intake,
        catalog: Catalog,
        worker: Worker,
        reading: Subscription,
    ) -> None:
        self._reading = reading
        self._cluster, self._intake, self._catalog, self._worker = cluster, intake, catalog, worker

    async def run(self, stopping: asyncio.Event) -> None:
        await until(stopping, self._watch())

    async def _watch(self) -> None:
        is_due = True  # an earlier replica may have left some
        while True:
            try:
                is_due |= await self._worker.run(self._catalog.find_repairs)
                if is_due:
                    # A batch that met the damage may still be on its way to `rejected`.
                    await self._reading.finish_batch()
                    await try_again(self._cluster, self._intake, _is_waiting)
                is_due = False
            except UnavailableError as error:
                _log.warning("%s; trying again", error)
            await asyncio.sleep(_PAUSE_SECONDS)


def _is_waiting(rejection: rejected.Rejection) -> bool:
    return WAITS_FOR_REPAIR in rejection.reason
