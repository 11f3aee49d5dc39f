"""Takes records of the `answers` and `grades` topics through the ingest handler."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress

from google.protobuf.message import DecodeError
from pydantic_core import from_json

from knowtree import limits
from knowtree.backends.erasures import Erasures
from knowtree.contracts.events import Answer, Grade
from knowtree.errors import KnowtreeError, quoted
from knowtree.transport.rpc import fields_of
from knowtree.v1 import ingest_pb2
from knowtree_ingest.evidence import Ingest

_JSON = (b"application/json", b"text/plain")
_PROTOBUF = (b"application/x-protobuf", b"application/protobuf")

Incoming = tuple[bytes | None, bytes | None, int]
"""A value, its content type, and when the topic took it."""


async def admit(ingest: Ingest, topic: str, records: Sequence[Incoming]) -> dict[int, str]:
    """Log the good ones, and return each other one's reason by its place.

    An erased student's record gets no reason, so that nothing keeps it.
    """
    kind = Grade if topic.endswith(".grades") else Answer
    reasons, places, documents, times = {}, [], [], []
    for place, (value, content_type, time) in enumerate(records):
        try:
            documents.append(
                value if value and content_type is None else _read(kind, value, content_type)
            )
        except KnowtreeError as error:
            reasons[place] = str(error)
            continue
        places.append(place)
        times.append(time)
    for place, receipt in zip(places, await ingest.submit(kind, documents, times), strict=True):
        if receipt["status"] == "rejected":
            reasons[place] = receipt["reason"]
    return {
        n: why for n, why in reasons.items() if not is_of_erased(records[n][0], ingest.erasures)
    }


def is_of_erased(value: bytes | None, erased: Erasures) -> bool:
    """Read as JSON and as protobuf, since a wrong content type may be why it was rejected."""
    if not (value and erased.markers):
        return False
    with suppress(DecodeError):
        # A grade has its student in the same field.
        if ingest_pb2.Answer.FromString(value).student in erased:
            return True
    with suppress(ValueError):
        fields = from_json(value.removeprefix(BOM_UTF8), allow_partial=True)
        student = fields.get("student") if isinstance(fields, dict) else None
        return isinstance(student, str | int) and str(student) in erased
    return False


def _read(kind: type[Answer | Grade], value: bytes | None, content_type: bytes | None) -> object:
    if not value:
        raise KnowtreeError("the record has no value")
    media = (content_type or b"").partition(b";")[0].strip().lower()
    if media in _JSON:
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
