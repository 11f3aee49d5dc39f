"""Decides how many evidence records the stream takes in its next step."""

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from knowtree.storage.kafka.cluster import answered

FETCH_BYTES = 2**20
_FEWEST_RECORDS, _MOST_RECORDS = 100, 20_000
_RECORDS_OF_A_BACKLOG = 500
"""So many of one partition pile up only in a burst, or while the stream is busy."""
_WAIT_MILLISECONDS = 50
_LULL_MILLISECONDS = 10
"""Once no record has come for so long, a backlog is over."""

Fetched = dict[TopicPartition, list[ConsumerRecord]]


class Poller:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._records = _FEWEST_RECORDS

    async def poll(self, is_busy: bool, owes_events: bool) -> Fetched:
        """It waits less if there is other work. Raises UnavailableError if Kafka is away."""
        wait = _LULL_MILLISECONDS if owes_events else _WAIT_MILLISECONDS
        async with answered(3):
            fetched: Fetched = await self._consumer.getmany(
                timeout_ms=0 if is_busy else wait, max_records=self._records
            )
        return fetched

    def is_behind(self, place: TopicPartition, end: int, records: int) -> bool:
        """Whether more is likely to follow at once the records that a poll gave up to `end`."""
        # The high-water mark is as old as the fetch, which was sent before the last step.
        return records >= _RECORDS_OF_A_BACKLOG or end < (self._consumer.highwater(place) or 0)

    def note_step(self, records: int, load: float) -> None:
        """Take how many records a step read, and what share of a step they took."""
        is_full = 2 * records >= self._records
        if records and (is_full or load > 1):
            fitting = int(records / max(load, 1e-6))
            self._records = max(min(fitting, 2 * self._records, _MOST_RECORDS), _FEWEST_RECORDS)
