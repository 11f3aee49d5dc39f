"""The log as handlers see it: the `evidence` and `catalog` topics."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat

from knowtree import limits
from knowtree.contracts.replies import Receipt
from knowtree.errors import LimitError
from knowtree.evidence.entries import Logged, pack
from knowtree.storage.interfaces import Change, Pointer
from knowtree.storage.kafka import framing
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import NO_HEADERS, Cluster, Outgoing
from knowtree.telemetry import tracing


class KafkaLog:
    """For any thread but the event loop's. A position is an offset plus one."""

    def __init__(
        self,
        cluster: Cluster,
        catalog: CatalogTopic,
        limiter: Callable[[], Callable[[Logged], bool] | None],
    ) -> None:
        self._cluster, self._catalog, self._limiter = cluster, catalog, limiter
        self.erasures, self.notebook = catalog.erasures, catalog.notebook
        self._partitions = catalog.layout.partitions

    def append(self, events: Sequence[Logged], traces: Sequence[bytes] = ()) -> list[Receipt]:
        """A duplicate is logged again, under its original's key, and compaction drops one."""
        head, digest = framing.head(self._catalog.position), self.erasures.digest
        is_too_many = self._limiter()
        receipts: list[Receipt] = []
        records: dict[int, list[Outgoing]] = defaultdict(list)
        waiting: dict[int, list[Receipt]] = defaultdict(list)
        for event, trace in zip(events, traces or repeat(b""), strict=False):
            body = pack(event)
            try:
                limits.check_event(body)
                if is_too_many and is_too_many(event):
                    raise LimitError(limits.full_student())
            except LimitError as error:
                receipts.append({"status": "rejected", "reason": str(error)})
                continue
            partition = framing.partition_of(event.scope, event.student, self._partitions)
            headers = tracing.headers(trace) if trace else NO_HEADERS
            records[partition].append((digest(body), head + body, headers))
            receipt: Receipt = {"status": "accepted"}
            receipts.append(receipt)
            waiting[partition].append(receipt)
        sent = self._cluster.wait(self._cluster.send("evidence", records))
        for partition, offsets in sent.items():
            for receipt, offset in zip(waiting[partition], offsets, strict=True):
                receipt["position"] = offset + 1
        return receipts

    async def end(self, course: str, student: str) -> int:
        partition = framing.partition_of(course, student, self._partitions)
        return (await self._cluster.ends("evidence", [partition]))[partition]

    def one_a_partition(self, course: str, students: Iterable[str]) -> list[str]:
        found = {framing.partition_of(course, s, self._partitions): s for s in students}
        return list(found.values())

    def refresh(self) -> None:
        self._cluster.wait(self._catalog.refresh())

    async def refreshed(self) -> None:
        await self._catalog.refresh()

    def changes(self, after: int) -> list[Change]:
        return self._catalog.changes(after)

    def publish(self, pointer: Pointer, replaces: Pointer | None, origin: str = "") -> None:
        self._cluster.wait(self._catalog.publish(pointer, replaces, origin))

    def note(self, key: str, value: str) -> None:
        self._cluster.wait(self._catalog.note(key, value))

    def erase(self, marker: bytes) -> None:
        self._cluster.wait(self._catalog.erase(marker))
