"""The loop of a belief worker. Any outage drops every lease, and a claim starts each afresh."""

import asyncio
import logging
import random
from collections.abc import Callable
from time import monotonic, time_ns

from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition

from knowtree.backends import entries
from knowtree.backends.kafka import rejected
from knowtree.backends.kafka.catalog import CatalogTopic
from knowtree.backends.kafka.cluster import Cluster, answered, stop
from knowtree.backends.redis.partitions import Partitions
from knowtree.catalog import Catalog
from knowtree.errors import UnavailableError
from knowtree.telemetry import pulse, tracing
from knowtree.transport.worker import Worker
from knowtree_belief.stream.applying import Applier, Batch, Outcome
from knowtree_belief.stream.erasing import Eraser
from knowtree_belief.stream.lease import Lease
from knowtree_belief.stream.leases import Leases
from knowtree_belief.stream.sweeping import Sweeper

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.25
_MOST_RECORDS, _MOST_ENTRIES = 5000, 1_000_000
_FOREIGN = "only ingest may write to the evidence topic"


class EvidenceStream(ConsumerRebalanceListener):  # type: ignore[misc]
    """It polls aiokafka itself, since it seeks, and has work to do when no record comes."""

    def __init__(
        self,
        cluster: Cluster,
        topic: CatalogTopic,
        catalog: Catalog,
        redis: Partitions,
        cache_bytes: int,
        sample: Callable[[str, str, str], None] = lambda *_: None,
    ) -> None:
        """`sample` is given the course, student and id of one event of each step."""
        self._sample = sample
        self._cluster, self._catalog, self._erasures = cluster, catalog, topic.erasures
        self._consumer = cluster.consumer(**cluster.group_options("belief"))
        self._leases = Leases(cluster, self._consumer, redis, topic.layout.partitions)
        self._applier = Applier(catalog, topic.erasures, redis, cache_bytes)
        self._sweeper = Sweeper(self._applier, topic.erasures, redis)
        self._eraser = Eraser(cluster, topic, redis)
        self._worker = Worker()
        self._stepping = asyncio.Lock()
        self._rebalancing = True
        self._records, self._ticked = 100, 0.0

    async def run(self, stopping: asyncio.Event) -> None:
        """Once `stopping` is set, finish the step in progress, commit, and leave the group."""
        self._consumer.subscribe([self._cluster.topic("evidence")], listener=self)
        try:
            async with answered(60):
                await self._consumer.start()
            while not stopping.is_set():
                pulse.beat("evidence")
                await self._turn()
            await self.on_partitions_revoked([])
        finally:
            await stop(self._consumer.stop())
            self._worker.shutdown(wait=False)

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        async with self._stepping:
            self._rebalancing = True
            await self._leases.release()
            self._applier.forget()

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._rebalancing = False
        _log.info("reading evidence partitions %s", sorted(place.partition for place in assigned))

    async def _turn(self) -> None:
        """The poll is outside the lock, because it waits for a rebalance to end."""
        busy = any(map(self._owes_sweep, self._leases.held.values()))
        try:
            async with answered(3):
                fetched = await self._consumer.getmany(
                    timeout_ms=0 if busy else 50, max_records=self._records
                )
        except UnavailableError as error:
            self._give_up(error)
        else:
            async with self._stepping:
                try:
                    await self._step(fetched)
                    return
                except UnavailableError as error:
                    self._give_up(error)
        await asyncio.sleep(2 * _TICK_SECONDS)

    def _give_up(self, error: UnavailableError) -> None:
        _log.warning("%s; trying again", error)
        self._leases.drop()
        self._applier.forget()

    async def _step(self, fetched: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        leases, ticking = self._leases, monotonic() - self._ticked > _TICK_SECONDS
        self._catalog.follow()
        if batches := await self._batches(fetched, ticking):
            await self._apply(batches)
        if owing := next(filter(self._owes_sweep, leases.held.values()), None):
            events, progress = await self._worker.run(self._sweeper.step, owing)
            await self._cluster.send("mastery", {owing.partition: events})
            owing.progress = progress
        if ticking:
            self._ticked = monotonic()
            await leases.commit()
            await leases.verify()
            # Until a rebalance ends, aiokafka still lists the partitions that it has revoked.
            if not self._rebalancing and (wanted := leases.wanted()):
                await leases.claim(wanted)
                # After the claim, so that no earlier worker has used a later model.
                await self._worker.run(self._catalog.refresh)
            for lease in leases.held.values():
                self._erase(lease)
                await self._eraser.nudge(lease)

    async def _batches(
        self, fetched: dict[TopicPartition, list[ConsumerRecord]], ticking: bool
    ) -> list[Batch]:
        """Records of a partition that is no longer held are dropped, and a claim seeks back."""
        batches = []
        for lease in self._leases.held.values():
            place = self._leases.place(lease.partition)
            if records := fetched.get(place):
                batches.append(Batch(lease, records, records[-1].offset + 1))
            elif ticking:
                async with answered():
                    position = await self._consumer.position(place)
                if position > lease.start:
                    batches.append(Batch(lease, [], position))
        return batches

    async def _apply(self, batches: list[Batch]) -> None:
        await self._leases.reserve((batch.lease, batch.end) for batch in batches)
        start = time_ns()
        outcome = await self._worker.run(self._applier.apply, batches)
        await self._publish(outcome, start)
        self._offer(random.choice(batches))
        await self._eraser.bury(outcome.erased)
        if outcome.foreign:
            strays = (rejected.Rejection.of(record, _FOREIGN) for record in outcome.foreign)
            await rejected.put(self._cluster, strays)
        for lease, _, end in batches:
            lease.applied = max(lease.applied, end)
            if not lease.refilling:
                lease.progress.published = end
            elif lease.applied >= lease.floor:
                lease.refilling, lease.doubt = False, max(lease.doubt, lease.applied)
                self._leases.seek(lease)
                _log.info("partition %d is refilled", lease.partition)
        records = sum(len(batch.records) for batch in batches)
        # Students with long histories make for smaller steps.
        self._records = min(
            _MOST_RECORDS, 1 + _MOST_ENTRIES * (records + 1) // (outcome.entries + 1)
        )

    async def _publish(self, outcome: Outcome, since: int) -> None:
        name, parents = f"process {self._cluster.topic('evidence')}", outcome.traces
        with tracing.consuming(name, parents.values(), since) as traces:
            for events in outcome.mastery.values() if parents else ():
                events[:] = [
                    (ref, event, tracing.headers(traces[parents.get(ref or b"", b"")]))
                    for ref, event, _ in events
                ]
            await self._cluster.send("mastery", outcome.mastery)

    def _offer(self, batch: Batch) -> None:
        record = random.choice(batch.records) if batch.records else None
        logged = record and record.value and entries.read(record.key, record.value, self._erasures)
        if logged and not batch.lease.refilling:
            self._sample(logged.course, logged.student, logged.entry.id)

    def _owes_sweep(self, lease: Lease) -> bool:
        return lease.progress.owes_sweep(self._catalog.position) and not lease.refilling

    def _erase(self, lease: Lease) -> None:
        if lease.erasing is not None and lease.erasing.done():
            task, lease.erasing = lease.erasing, None
            task.result()
        if lease.erasing is None and lease.erased < (markers := self._erasures.position):
            self._applier.forget_erased()
            lease.erasing = asyncio.create_task(self._eraser.erase(lease, markers, lease.applied))
