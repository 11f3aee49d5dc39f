"""An event as the log holds it: canonical JSON, beside the fields that it is found by."""

import hashlib

from knowtree import limits
from knowtree.backends.interfaces import Record
from knowtree.contracts.events import KINDS, Answer, Indirect, canonical
from knowtree.evidence.rules import Version


def to_record(version: Version) -> Record:
    event = version.event
    content = payload = canonical(event)
    limits.check_event(payload)
    if event.undated and not isinstance(event, Indirect):
        content = canonical(event, without={event.time_field})
    node = event.item if isinstance(event, Answer) else event.node
    digest = hashlib.blake2b(content, digest_size=12).digest()
    return Record(
        event.course,
        event.student,
        event.kind,
        event.id,
        event.revision,
        node,
        digest,
        version.key,
        payload,
    )


def to_version(record: Record) -> Version:
    return Version(KINDS[record.kind].model_validate_json(record.payload), record.key)
