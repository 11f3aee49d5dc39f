"""Reads an answer quickly if one with the same outcome has been checked before.

A cohort gives few distinct outcomes. The rules for an outcome stay in `Answer` and `checked`, and
here only the fields that differ from one student to the next are checked.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from pydantic_core import SchemaValidator, core_schema

from knowtree import limits
from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.evidence.entries import Entry, Logged

_MOST_KNOWN = 100_000
_LONGEST_OUTCOME = 200
_MOST_SECONDS = 10**10
_EARLIEST = (datetime(1974, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND
"""An earlier time, or a number that could be a date or milliseconds, gets the full check."""
_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.ID_LENGTH)]


class _PlainAnswer(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """It takes nothing that `Answer` would refuse or read otherwise, outside the outcome."""

    id: _Id
    course: str
    student: _Id
    item: str
    answered_at: str | int
    revision: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    attempt: _Id | None = None
    duration: Annotated[float, msgspec.Meta(ge=0)] | None = None
    correct: bool | None = None
    score: float | None = None
    response: msgspec.Raw = msgspec.Raw()
    mode: str = "exam"
    manual: bool = False
    omitted: bool = False
    voided: bool = False
    undated: bool = False


_decode = msgspec.json.Decoder(_PlainAnswer).decode
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_JSON_TEXTS = (bytes, msgspec.Raw)
# msgspec would round a time to the microsecond, where `Answer` cuts it off.
_read_time = SchemaValidator(core_schema.datetime_schema(tz_constraint="aware")).validate_python


class KnownOutcomes:
    """They hold for one generation of the catalog."""

    def __init__(self, generation: int) -> None:
        self.generation = generation
        self._outcomes: dict[tuple[object, ...], bytes] = {}

    def read(self, document: Any, latest: int) -> Logged | None:
        """The answer in a document, or None if it needs the full check.

        `latest` is the last time that an answer may have.
        """
        if type(document) not in _JSON_TEXTS or len(document) > limits.EVENT_BYTES:
            return None
        try:
            answer = _decode(document)
            outcome = self._outcomes.get(_said_in(answer))
            time = _time_in(answer.answered_at)
        except _UNREADABLE:
            return None
        if outcome is None or not _EARLIEST <= time <= latest:
            return None
        entry = Entry(0, answer.id, answer.revision, time, answer.attempt, answer.duration, outcome)
        return Logged(answer.course, answer.student, entry)

    def learn(self, document: Any, checked: Entry) -> None:
        """Remember the outcome of an answer that has passed the full check."""
        if type(document) not in _JSON_TEXTS:
            return
        if len(self._outcomes) >= _MOST_KNOWN:
            self._outcomes.clear()
        with suppress(*_UNREADABLE):
            answer = _decode(document)
            if len(answer.response) <= _LONGEST_OUTCOME:
                self._outcomes[_said_in(answer)] = checked.outcome


def _time_in(written: str | int) -> int:
    """In microseconds. It is 0, or else raises, for a time that needs the full check."""
    if isinstance(written, int):
        return written * 1_000_000 if written < _MOST_SECONDS else 0
    return int((_read_time(written) - EPOCH) // MICROSECOND) if written[4:5] == "-" else 0


def _said_in(answer: _PlainAnswer) -> tuple[object, ...]:
    return (
        answer.course,
        answer.item,
        answer.correct,
        answer.score,
        bytes(answer.response) if answer.response else b"",
        answer.mode,
        answer.manual,
        answer.omitted,
        answer.voided,
        answer.undated,
    )
