"""Follows the catalog, and keeps the `items` topic at each item's present estimate."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

import msgspec

from knowtree.network.model import Model
from knowtree.runtime.following import follow
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Pointer
from knowtree.storage.kafka.cluster import Cluster, Outgoing
from knowtree_scoring.suggesting import Scorer

_log = logging.getLogger(__name__)
_RECORDS_A_SEND = 10_000


class ItemStream:
    """Replicas write the same events, so any may stop, and a repeat does no harm."""

    def __init__(self, cluster: Cluster, catalog: Catalog, worker: Worker, scorer: Scorer) -> None:
        self._cluster, self._catalog, self._worker, self._scorer = cluster, catalog, worker, scorer
        self._told: dict[str, dict[str, int]] | None = None
        """By course and item, a hash of the last estimate that this replica wrote."""

    async def run(self, stopping: asyncio.Event) -> None:
        await follow(
            self._catalog, self._worker, stopping, self._publish, _log, self._scorer.version
        )

    async def _publish(self, pointer: Pointer, model: Model) -> None:
        all_told, self._told = self._told or await self._on_topic(), None
        course, found = pointer.course, await self._scorer.estimates(pointer, model)
        told, now = all_told[course], {each["item"]: hash(repr(each)) for each in found["items"]}
        about = {name: value for name, value in found.items() if name != "items"}
        values: dict[str, bytes | None] = dict.fromkeys(told.keys() - now.keys())
        for each in found["items"]:
            if told.get(each["item"]) != now[each["item"]]:
                values[each["item"]] = msgspec.json.encode(about | each)
        records: list[Outgoing] = [
            (msgspec.json.encode([course, item]), value, []) for item, value in values.items()
        ]
        for at in range(0, len(records), _RECORDS_A_SEND):
            await self._cluster.send("items", {0: records[at : at + _RECORDS_A_SEND]})
        all_told[course], self._told = now, all_told

    async def _on_topic(self) -> dict[str, dict[str, int]]:
        """After a start or a failure, each item is written afresh, or deleted if it has gone."""
        found: dict[str, dict[str, int]] = defaultdict(dict)
        async for records in self._cluster.scan("items", await self._cluster.ends("items", [0])):
            for record in records:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    course, item = msgspec.json.decode(record.key, type=tuple[str, str])
                    found[course][item] = 0
                    if record.value is None:
                        del found[course][item]
        return found
