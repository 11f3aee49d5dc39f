"""The loop of a belief worker. Any outage drops every lease, and a claim starts each afresh."""

import asyncio
import logging
import random
from time import monotonic, time_ns

from aiokafka import ConsumerRebalanceListener, TopicPartition

from knowtree.errors import UnavailableError
from knowtree.evidence.entries import course_ref
from knowtree.storage.kafka import framing, rejected
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import GROUP_TIMEOUTS, Cluster, answered, stop
from knowtree.storage.redis.partitions import Partitions
from knowtree.telemetry import pulse, tracing
from knowtree_belief.stream.applying import Applier, Batch
from knowtree_belief.stream.erasing import Eraser
from knowtree_belief.stream.lease import Lease
from knowtree_belief.stream.leases import Leases
from knowtree_belief.stream.polling import FETCH_BYTES, Fetched, Poller
from knowtree_belief.stream.reporting import Events, Reporter
from knowtree_belief.stream.sweeping import Sweeper
from knowtree_belief.wiring import Engine

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.25
_MOST_WAITING = 150
"""Their refs are in the note on an offset, which Kafka limits to 4 KB by default."""
_FOREIGN = "only ingest may write to the evidence topic"


class EvidenceStream(ConsumerRebalanceListener):  # type: ignore[misc]
    """It polls aiokafka itself, since it seeks, and has work to do when no record comes."""

    def __init__(
        self,
        cluster: Cluster,
        topic: CatalogTopic,
        redis: Partitions,
        engine: Engine,
        address: str = "",
    ) -> None:
        """`address` is where this replica takes gRPC calls, for ingest to find."""
        self._cluster, self._topic, self._erasures = cluster, topic, topic.erasures
        self._loader, self._worker, self._arrivals, self._drift = engine
        self._catalog = self._loader.catalog
        group = cluster.group_options("belief", FETCH_BYTES)
        self._consumer = cluster.consumer(**group, **GROUP_TIMEOUTS)
        self._poller = Poller(self._consumer)
        self._leases = Leases(cluster, self._consumer, redis, topic, address)
        self._reporter = Reporter(self._loader, redis)
        self._applier = Applier(self._loader, self._reporter, redis)
        self._sweeper = Sweeper(self._reporter, topic.erasures, redis)
        self._eraser = Eraser(cluster, topic, redis)
        self._heard = b""
        """The catalog has been read as far as a record with this head needs."""
        self._stepping = asyncio.Lock()
        self._rebalancing = True
        self._has_events_due = False
        self._ticked = 0.0
        self._followed = 0
        """The topic's position when the worker's catalog last followed it here."""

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

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        async with self._stepping:
            self._rebalancing = True
            await self._leases.release()
            await self._forget()

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._rebalancing = False
        _log.info("reading evidence partitions %s", sorted(place.partition for place in assigned))

    async def _turn(self) -> None:
        """The poll is outside the lock, because it waits for a rebalance to end."""
        busy = self._has_events_due or any(map(self._owes_sweep, self._leases.held.values()))
        try:
            fetched = await self._poller.poll(busy, owes_events=bool(self._reporter.outbox))
        except UnavailableError as error:
            await self._give_up(error)
        else:
            async with self._stepping:
                try:
                    await self._step(fetched)
                    return
                except UnavailableError as error:
                    await self._give_up(error)
        await asyncio.sleep(2 * _TICK_SECONDS)

    async def _give_up(self, error: UnavailableError) -> None:
        _log.warning("%s; trying again", error)
        self._leases.drop()
        await self._forget()

    async def _forget(self) -> None:
        """Another worker may now add to the cached students, and publish other verdicts."""
        self._arrivals.announce({})
        self._has_events_due = False
        await self._worker.run(self._reporter.forget)

    async def _step(self, fetched: Fetched) -> None:
        leases, ticking = self._leases, monotonic() - self._ticked > _TICK_SECONDS
        if self._topic.position != self._followed:
            self._followed = self._topic.position
            await self._worker.run(self._catalog.follow)
        batches = await self._batches(fetched, ticking)
        if batches:
            await self._apply(batches)
        owing = next(filter(self._owes_sweep, leases.held.values()), None)
        if owing:
            events, progress = await self._worker.run(self._sweeper.step, owing)
            await self._cluster.send("mastery", {owing.partition: events})
            owing.progress = progress
            self._note_waiting()
        if ticking:
            self._ticked = monotonic()
            await leases.commit()
            await leases.verify()
            # Until a rebalance ends, aiokafka still lists the partitions that it has revoked.
            if not self._rebalancing and (wanted := leases.wanted()):
                await leases.claim(wanted)
                # After the claim, so that no earlier worker has used a later model.
                await self._topic.refresh()
                await self._worker.run(self._catalog.follow)
            await self._resend_repaired()
            for lease in list(leases.held.values()):
                await self._erase(lease)
                await self._eraser.nudge(lease)

    async def _batches(self, fetched: Fetched, ticking: bool) -> list[Batch]:
        """Records of a partition that is no longer held are dropped, and a claim seeks back."""
        batches = []
        for lease in self._leases.held.values():
            place = self._leases.place(lease.partition)
            records = fetched.get(place, [])
            if records:
                end = records[-1].offset + 1
            elif ticking or self._reporter.outbox:
                async with answered():
                    end = await self._consumer.position(place)
            else:
                continue
            if records or end > lease.start:
                is_behind = self._poller.is_behind(place, end, len(records))
                batches.append(Batch(lease, records, end, is_behind))
        return batches

    async def _apply(self, batches: list[Batch]) -> None:
        await self._leases.reserve((batch.lease, batch.end) for batch in batches)
        start = time_ns()
        await self._read_catalog_for(batches)
        outcome = await self._worker.run(self._applier.apply, batches)
        records = sum(len(batch.records) for batch in batches)
        self._poller.note_step(records, outcome.load)
        self._has_events_due = outcome.has_more_due
        applied = {partition: lease.applied for partition, lease in self._leases.held.items()}
        applied |= {batch.lease.partition: batch.end for batch in batches}
        shown = self._catalog.numbering.shown
        self._arrivals.announce({partition: shown(end) for partition, end in applied.items()})
        self._note_waiting()
        await self._publish(outcome.events, start)
        self._offer(random.choice(batches))
        await self._eraser.bury(outcome.erased)
        if outcome.foreign:
            strays = (rejected.Rejection.of(record, _FOREIGN) for record in outcome.foreign)
            await rejected.put(self._cluster, strays)
        for lease, _, end, _ in batches:
            lease.applied = max(lease.applied, end)
            if not lease.refilling:
                lease.progress.published = outcome.published[lease.partition]
            elif lease.applied >= lease.floor:
                lease.refilling, lease.doubt = False, max(lease.doubt, lease.applied)
                self._leases.seek(lease)
                _log.info("partition %d is refilled", lease.partition)

    def _note_waiting(self) -> None:
        """Before any commit that would pass over the events that were left out."""
        refs = {course_ref(course).decode() for course in self._reporter.waiting}
        self._reporter.waiting.clear()
        for lease in self._leases.held.values() if refs else ():
            lease.progress.waiting = tuple(sorted(refs.union(lease.progress.waiting)))
            if len(lease.progress.waiting) > _MOST_WAITING:
                raise UnavailableError("too many courses cannot be read from the artifact store")

    async def _resend_repaired(self) -> None:
        held = self._leases.held.values()
        waiting = {ref for lease in held for ref in lease.progress.waiting}
        if waiting:
            left = await self._worker.run(self._sweeper.resend_repaired, waiting)
            for lease in held:
                lease.progress.waiting = tuple(sorted(left.intersection(lease.progress.waiting)))

    async def _read_catalog_for(self, batches: list[Batch]) -> None:
        """Return once the catalog has all that ingest had when it checked these records."""
        values = (record.value for batch in batches for record in batch.records)
        newest = max(filter(None, values), default=b"")[: framing.HEAD]
        if newest > self._heard:
            await self._topic.refresh()
            self._heard = newest

    async def _publish(self, events: Events, since: int) -> None:
        name, parents = f"process {self._cluster.topic('evidence')}", events.traces
        with tracing.consuming(name, parents.values(), since) as traces:
            for records in events.by_partition.values() if parents else ():
                records[:] = [
                    (ref, event, tracing.headers(traces[parents.get(ref or b"", b"")]))
                    for ref, event, _ in records
                ]
            await self._cluster.send("mastery", events.by_partition)

    def _offer(self, batch: Batch) -> None:
        record = random.choice(batch.records) if batch.records else None
        logged = record and record.value and framing.read(record.key, record.value, self._erasures)
        if logged and not batch.lease.refilling:
            self._drift.offer(logged.scope, logged.student, logged.entry.id)

    def _owes_sweep(self, lease: Lease) -> bool:
        return lease.progress.owes_sweep(self._catalog.position) and not lease.refilling

    async def _erase(self, lease: Lease) -> None:
        if lease.erasing is not None and lease.erasing.done():
            task, lease.erasing = lease.erasing, None
            task.result()
        markers = self._erasures.position
        if lease.erasing is None and lease.erased < markers:
            await self._worker.run(self._loader.forget_erased)
            lease.erasing = asyncio.create_task(self._eraser.erase(lease, markers, lease.applied))
