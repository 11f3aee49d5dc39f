"""Takes records of the `answers` and `grades` topics through the ingest handlers."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from google.protobuf.message import DecodeError
from pydantic_core import from_json, to_json

from knowtree import limits
from knowtree.contracts.events import Answer, Grade
from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.standards import caliper, xapi
from knowtree.runtime.access import OWNER, acting_as
from knowtree.runtime.rpc import fields_of
from knowtree.storage.erasures import Erasures
from knowtree.telemetry import metrics
from knowtree.v1 import ingest_pb2
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.standards import Incoming, Standard, Standards

_JSON = (b"application/json", b"text/plain")
_PROTOBUF = (b"application/x-protobuf", b"application/protobuf")


class Records(NamedTuple):
    """Some records of one topic, as columns. The last two are by place, for those that have one."""

    values: Sequence[bytes | None]
    times: Sequence[int]
    """When the topic took each, in milliseconds."""
    content_types: dict[int, bytes | None]
    traces: dict[int, bytes]


class Refused(NamedTuple):
    reason: str
    value: bytes
    """Of a record with several statements, only those that were rejected."""


class Intake(NamedTuple):
    ingest: Ingest
    standards: Standards

    async def admit(self, topic: str, records: Records) -> dict[int, Refused]:
        """Log the good ones, and return the others by their places.

        An erased student's record is not among those, so that nothing keeps it.
        """
        kind = Grade if topic.endswith(".grades") else Answer
        reasons, others = {}, []
        documents: dict[int, object] = dict(enumerate(records.values))
        # Both standards give each event an actor, and an answer has none.
        unusual = {
            place for place, v in enumerate(records.values) if not v or v.find(b'"actor"') >= 0
        }
        unusual.update(place for place, media in records.content_types.items() if media is not None)
        for place in sorted(unusual):
            value, content_type = records.values[place], records.content_types.get(place)
            time, trace = records.times[place], records.traces.get(place, b"")
            del documents[place]
            try:
                read = value if value and content_type is None else _read(kind, value, content_type)
            except KnowtreeError as error:
                reasons[place] = str(error)
                metrics.EVENTS.labels(kind.kind, "rejected").inc()
                continue
            reported = _of_standards(read) if type(read) is bytes and b'"actor"' in read else []
            others += [(place, Incoming(_standard(each), each, time, trace)) for each in reported]
            if not reported:
                documents[place] = read
        places = sorted(documents)
        in_order = list(map(documents.__getitem__, places))
        times = list(map(records.times.__getitem__, places))
        traces = [records.traces.get(place, b"") for place in places] if records.traces else []
        with acting_as(OWNER):
            receipts = await self.ingest.submit(kind, in_order, times, traces)
            refused = await self._take_others(others)
        for place, receipt in zip(places, receipts, strict=True):
            if receipt["status"] == "rejected":
                reasons[place] = receipt["reason"]
        for place, reason in reasons.items():
            value = records.values[place] or b""
            if not is_of_erased(value, self.ingest.erasures):
                refused[place] = Refused(reason, value)
        return refused

    async def _take_others(self, others: list[tuple[int, Incoming]]) -> dict[int, Refused]:
        failed: dict[int, list[tuple[str, object]]] = defaultdict(list)
        for start in range(0, len(others), limits.REQUEST_EVENTS):
            places, batch = zip(*others[start : start + limits.REQUEST_EVENTS], strict=True)
            receipts = await self.standards.submit(batch)
            for place, each, receipt in zip(places, batch, receipts, strict=True):
                is_lost = receipt["status"] == "rejected"
                if is_lost and not _names_erased(each.document, self.ingest.erasures):
                    # One that waits comes first, so that the record is tried again for it.
                    at = 0 if receipt.get("retry") else len(failed[place])
                    failed[place].insert(at, (receipt["reason"], each.document))
        return {
            p: Refused(failures[0][0], to_json([d for _, d in failures]))
            for p, failures in failed.items()
        }


def is_of_erased(value: bytes, erased: Erasures) -> bool:
    """Read as JSON and as protobuf, since a wrong content type may be why it was rejected."""
    if not (value and erased.markers):
        return False
    with suppress(DecodeError):
        # A grade has its student in the same field.
        if ingest_pb2.Answer.FromString(value).student in erased:
            return True
    return any(
        _names_erased(document, erased) for document in _documents(value, allow_partial=True)
    )


def _names_erased(document: object, erased: Erasures) -> bool:
    if not (erased.markers and isinstance(document, dict)):
        return False
    named = (document.get("student"), xapi.student_of(document), caliper.student_of(document))
    return any(isinstance(student, str | int) and str(student) in erased for student in named)


def _documents(value: bytes, *, allow_partial: bool = False) -> list[object]:
    with suppress(ValueError):
        found = from_json(value.removeprefix(BOM_UTF8), allow_partial=allow_partial)
        return list(caliper.unwrapped(found if isinstance(found, list) else [found]))
    return []


def _of_standards(value: bytes) -> list[object]:
    found = _documents(value)
    return (
        found
        if any(isinstance(document, dict) and "actor" in document for document in found)
        else []
    )


def _standard(document: object) -> Standard:
    return "xapi" if isinstance(document, dict) and "verb" in document else "caliper"


def _read(kind: type[Answer | Grade], value: bytes | None, content_type: bytes | None) -> object:
    if not value:
        raise KnowtreeError("the record has no value")
    media = (content_type or b"").partition(b";")[0].strip().lower()
    if media in _JSON or media.endswith(b"+json"):
        return value
    if media not in _PROTOBUF:
        raise KnowtreeError(
            "the content-type header must be application/json or application/x-protobuf, "
            f"not {quoted((content_type or b'').decode(errors='replace'))}"
        )
    limits.check_event(value)
    try:
        return fields_of(getattr(ingest_pb2, kind.__name__).FromString(value))
    except DecodeError as error:
        raise KnowtreeError(f"the value is not a protobuf knowtree.v1.{kind.__name__}") from error
