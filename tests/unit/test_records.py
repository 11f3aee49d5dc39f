import json
from datetime import datetime, timedelta, timezone

import numpy as np
from hypothesis import example, given, reject, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import knowtree
from knowtree import Answer
from knowtree.contracts.events import microseconds
from knowtree.evidence import entries
from knowtree.evidence.marking import Marks, row_of
from knowtree.network.kernels.layout import ANSWER, WHOLE
from knowtree.storage.erasures import Erasures
from knowtree.storage.kafka import framing
from knowtree_ingest.outcomes import KnownOutcomes
from tests.builders import answer, bank, event, logged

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
def test_whatever_is_accepted_can_be_read_back_from_the_log(fields):
    try:
        event = answer(**fields)
    except ValidationError:
        reject()
    body, erasures = entries.pack(logged(event, "0123456789abcdef")), Erasures("secret")
    read = framing.read(erasures.digest(body), framing.head(1) + body, erasures)
    assert entries.event_of(read.scope, read.student, read.entry).model_dump() == event.model_dump()
    assert entries.unpack_outcome(read.entry.outcome).key.hex() == "0123456789abcdef"


def test_a_packed_answer_has_the_kernels_layout():
    marks = Marks(knowtree.load(bank(3)).course)
    entry = entries.entry_of(answer("B1", 7, score=0.25, attempt="x", mode="practice"))
    [row] = np.frombuffer(row_of(entry, marks[entry.outcome], {}), ANSWER)
    assert row.tolist() == (entry.time, 0.25, WHOLE, marks.course.items["B1"], 1, True)


ANY = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
TIMES = st.one_of(
    st.integers(0, 10**13),
    st.datetimes(timezones=ZONES | st.none()).map(datetime.isoformat),
    st.from_regex(
        r"2026-0[12]-[023]\d[T ][012]\d:00(:[056]\d([.,]\d{1,9})?)?(Z|z|\+02|-0130)?",
        fullmatch=True,
    ),
    st.sampled_from(["20260504", "1770000000", 20260504, 1770000000.5]),
)
CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "answered_at": TIMES,
        **dict.fromkeys(
            ("id", "student", "attempt"), ANY | st.sampled_from(["é" * 256, "x" * 257])
        ),
        **dict.fromkeys(("revision", "duration", "correct", "undated", "other"), ANY),
    },
)


@settings(max_examples=600)
@given(CHANGES)
@example({"answered_at": "2026-05-04T09:30:00.9999999Z"})
def test_the_quick_reading_of_an_answer_is_the_full_one_or_none(changes):
    known, usual = KnownOutcomes(0), event()
    known.learn(json.dumps(usual).encode(), entries.entry_of(Answer(**usual)))
    for name, value in changes.items():
        text = json.dumps(usual | {name: value}).encode()
        quick = known.read(text, microseconds("9000-01-01T00:00:00Z"))
        if quick is not None:
            assert entries.pack(quick) == entries.pack(logged(Answer.model_validate_json(text)))
    assert known.read(json.dumps(usual | {"id": "another"}).encode(), 2**62).entry.id == "another"
