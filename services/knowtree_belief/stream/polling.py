"""Decides which evidence records the stream takes in its next step."""

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from knowtree.storage.kafka.cluster import answered

FETCH_BYTES = 2**21
"""Enough to fill the largest step from one partition."""
_STEP_SECONDS = 0.5
"""Under a backlog a step is sized to take about so long, since queries wait for it."""
_BEHIND_SECONDS = 0.15
"""A step that takes longer shows that there is a backlog."""
_FEWEST_RECORDS, _MOST_RECORDS = 100, 20_000
_MOST_EVENTS = 10_000
"""A step's events are all in memory until it ends."""
_WAIT_MILLISECONDS = 50

Fetched = dict[TopicPartition, list[ConsumerRecord]]


class Poller:
    """Under a backlog the partitions take turns, and each fills a step by itself.

    A step then has more answers from fewer students. A student's answers in one step share an
    event, which costs more than they do.
    """

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._records = _FEWEST_RECORDS
        self._is_behind = False
        self._turn = 0

    async def poll(self, held: list[TopicPartition], may_wait: bool) -> Fetched:
        """Raises UnavailableError if Kafka is away."""
        is_behind, self._is_behind = self._is_behind, False
        async with answered(3):
            fetched = await self._from_one(held) if is_behind and len(held) > 1 else {}
            wait = _WAIT_MILLISECONDS if may_wait else 0
            return fetched or await self._consumer.getmany(
                timeout_ms=wait, max_records=self._records
            )

    def note_step(self, records: int, events: int, seconds: float) -> None:
        """Take how many records a step read, how many events it made, and its CPU time."""
        self._is_behind = seconds > _BEHIND_SECONDS
        is_full = 2 * records >= self._records
        if records and (is_full or seconds > _STEP_SECONDS):
            load = max(seconds / _STEP_SECONDS, events / _MOST_EVENTS, 1e-6)
            fitting = int(records / load)
            self._records = max(min(fitting, 2 * self._records, _MOST_RECORDS), _FEWEST_RECORDS)

    async def _from_one(self, held: list[TopicPartition]) -> Fetched:
        """Up to a step's records from the partition whose turn it is.

        It polls twice, since the first may give only what was fetched before the backlog grew.
        """
        self._turn += 1
        place = held[self._turn % len(held)]
        records: list[ConsumerRecord] = []
        for wait in (0, _WAIT_MILLISECONDS):
            room = self._records - len(records)
            if wait and not (records and room):
                break
            fetched = await self._consumer.getmany(place, timeout_ms=wait, max_records=room)
            records += fetched.get(place, ())
        return {place: records} if records else {}
