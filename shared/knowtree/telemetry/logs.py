"""A service's log: a JSON object a line, on stderr."""

import logging
import sys
import traceback
from time import monotonic
from typing import Any

import structlog
from structlog.typing import EventDict

from knowtree.telemetry import tracing

_QUIET_SECONDS = 10
_TALKATIVE = ("knowtree_belief", "knowtree_ingest", "knowtree_training", "knowtree_server")


def start(service: str, *, is_talkative: bool = True) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_Unrepeated())
    stamp = structlog.processors.TimeStamper("iso", key="time")
    about = (structlog.stdlib.add_log_level, structlog.stdlib.add_logger_name, stamp)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            structlog.processors.JSONRenderer(),
            foreign_pre_chain=[*about, lambda _, __, line: _completed(line, service)],
        )
    )
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    # Notes on a user's file may name students, and the caller gets them in the reply.
    notes = logging.getLogger("knowtree")
    notes.handlers, notes.propagate = [logging.NullHandler()], False
    for name in _TALKATIVE if is_talkative else ():
        logging.getLogger(name).setLevel(logging.INFO)
    sys.excepthook = lambda *fault: logging.critical("the process failed", exc_info=fault)


def _completed(line: EventDict, service: str) -> EventDict:
    fault: Any = line.pop("exc_info", None)
    if fault and fault[1]:
        line["exception"] = described(fault[1])
    parent = tracing.current()
    if parent:
        line["trace_id"] = parent.decode().split("-")[1]
    return {"service": service, **line}


def described(error: BaseException) -> str:
    """Its type and where it was raised. Its message may quote evidence, and is left out."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    causes = "".join(described(cause) + "\n" for cause in inner if cause)
    return f"{causes}Traceback (most recent call last):\n{frames}{type(error).__name__}"


class _Unrepeated(logging.Filter):
    """An outage brings the same line many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now = monotonic()
        self._said = {line: at for line, at in self._said.items() if now - at < _QUIET_SECONDS}
        # asyncio reports the failure of a Kafka request that was given up on during an outage.
        raised_by = type(record.exc_info[1]).__module__ if record.exc_info else ""
        is_kafkas = record.name.startswith("aiokafka")
        if is_kafkas or raised_by.startswith("aiokafka"):
            record.exc_info = None
        return self._said.setdefault(record.msg if is_kafkas else record.getMessage(), now) is now
