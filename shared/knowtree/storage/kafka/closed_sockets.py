"""Lets aiokafka take a write to a closed socket for an outage, under uvloop too.

aiokafka learns that a broker has gone a turn of the loop after the socket closes. A request in that
turn is dropped by asyncio's own loop, but uvloop raises RuntimeError for it. aiokafka does not
expect that, so it would end the process, or the task that sends or fetches.
"""

from typing import Any

from aiokafka.conn import AIOKafkaConnection, CloseReason

_send = AIOKafkaConnection.send


def tolerate() -> None:
    AIOKafkaConnection.send = _send_if_open


def _send_if_open(connection: Any, *arguments: Any, **options: Any) -> Any:
    """On a connection that it knows to be closed, aiokafka raises KafkaConnectionError."""
    writer = connection._writer
    if writer is not None and writer.is_closing():
        connection.close(reason=CloseReason.CONNECTION_BROKEN)
    return _send(connection, *arguments, **options)
