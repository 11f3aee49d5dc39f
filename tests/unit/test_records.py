from datetime import timedelta, timezone

from hypothesis import example, given, reject, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from knowtree.backends import entries
from knowtree.backends.erasures import Erasures
from knowtree.backends.records import to_record, to_version
from knowtree.evidence.rules import Version
from tests.builders import answer

VALUES = st.none() | st.text() | st.floats() | st.integers()
ZONES = st.integers(-1400, 1400).map(lambda minutes: timezone(timedelta(minutes=minutes)))
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "student": st.text(min_size=1),
        "answered_at": st.datetimes(timezones=ZONES),
        "correct": st.booleans(),
        "score": st.floats(0, 1),
        "response": VALUES | st.lists(VALUES) | st.dictionaries(st.text(), VALUES),
        "revision": st.integers(0, 2**63),
        **dict.fromkeys(("manual", "omitted", "voided", "undated"), st.booleans()),
    },
)


@settings(max_examples=500)
@given(FIELDS)
@example({"answered_at": "1900-01-01T00:00:00+01:00"})
def test_whatever_is_accepted_can_be_read_back_from_either_log(fields):
    try:
        version = Version(answer(**fields), "0123456789abcdef")
    except ValidationError:
        reject()
    record = to_record(version)
    assert to_record(to_version(record.kind, record.payload, record.key)) == record
    body, erasures = entries.to_body(version), Erasures("secret")
    logged = entries.read(erasures.digest(body), entries.head(1) + body, erasures)
    event, key, _ = entries.to_version(logged.course, logged.student, logged.entry)
    assert (event.model_dump(), key) == (version.event.model_dump(), version.key)
