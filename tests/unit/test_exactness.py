import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree.evidence.entries import entry_of
from knowtree.evidence.rules import precedence
from knowtree.network.kernels.layout import TERMS
from tests import strategies
from tests.builders import answer, bank, believing, masteries
from tests.oracle import Oracle


def near(expected):
    return pytest.approx(expected, rel=0, abs=1e-9)


@settings(max_examples=120)
@given(st.data())
def test_every_posterior_equals_pgmpys(data):
    model = data.draw(strategies.models())
    events = data.draw(strategies.histories(model.course))
    expected = Oracle(model, events).masteries()
    assert masteries(believing(model, events)) == near(expected)

    live = knowtree.Belief(model)
    for event in sorted(events, key=lambda e: (e.time, e.id)):
        live.add(event)
        live.profile()
    assert masteries(live) == near(expected)
    for item in model.course.items:
        path = live.path(item)
        assert path == near({node: expected[node] for node in path})


@settings(max_examples=60)
@given(st.data())
def test_a_belief_at_a_time_equals_pgmpys_on_the_answers_until_then(data):
    model = data.draw(strategies.models())
    events = data.draw(strategies.histories(model.course))
    then = answer(minute=data.draw(st.sampled_from([3, 719, 1500, 3000, 3001, 9000])))
    known = [event for event in events if event.kind != "answer" or event.time <= then.time]
    belief = believing(model, events)
    latest = masteries(belief)
    found = {node["node"]: node["probability"] for node in belief.profile(at=then.answered_at)}
    assert found == near(Oracle(model, known, then.time).masteries())
    assert masteries(belief) == near(latest)


@settings(max_examples=30)
@given(st.data())
def test_the_chance_of_a_new_item_equals_pgmpys(data):
    model = data.draw(strategies.models())
    item = data.draw(st.sampled_from(list(model.course.items)))
    events = [
        e for e in data.draw(strategies.histories(model.course)) if getattr(e, "item", "") != item
    ]
    assert believing(model, events).predict(item) == near(Oracle(model, events).chance(item))


@st.composite
def messy_streams(draw, course, makers):
    """Duplicates, revisions, conflicts and voids, shuffled."""
    events = []
    for _ in range(draw(st.integers(1, 24))):
        id_, revision = f"e{draw(st.integers(0, 11))}", draw(st.sampled_from([0, 0, 1, 2]))
        event = draw(draw(st.sampled_from(makers))(course, id_, revision))
        voided = draw(st.integers(0, 5)) == 0
        events += [event.model_copy(update={"voided": voided})] * draw(st.integers(1, 2))
    return draw(st.permutations(events))


def standing(events, course):
    ranked = sorted(events, key=lambda event: precedence(entry_of(event), course))
    return [e for e in {(e.kind, e.id): e for e in ranked}.values() if not e.voided]


@pytest.mark.parametrize("shared", [False, True])
@settings(max_examples=60)
@given(data=st.data())
def test_incremental_equals_from_scratch_after_every_event(data, shared):
    model = data.draw(strategies.models(shared))
    events = data.draw(messy_streams(model.course, [strategies.answers] * 3 + [strategies.hints]))
    live = knowtree.Belief(model)
    for seen, event in enumerate(events, 1):
        live.add(event)
        if data.draw(st.integers(0, 3)) or seen == len(events):
            scratch = believing(model, standing(events[:seen], model.course))
            assert masteries(live) == near(masteries(scratch))
            assert [n["answers"] for n in live.profile()] == [
                n["answers"] for n in scratch.profile()
            ]


@pytest.mark.parametrize("shared", [False, True])
@settings(max_examples=25)
@given(data=st.data())
def test_a_table_gives_what_the_stream_gives(data, shared):
    model = data.draw(strategies.models(shared, context=np.linspace(-0.3, 0.4, TERMS).tolist()))
    events = data.draw(messy_streams(model.course, [strategies.answers]))
    rows = [event.model_dump(mode="json", exclude={"undated"}) for event in events]
    table = pl.DataFrame(rows, infer_schema_length=None).with_columns(
        response=pl.Series(
            [e.response and str(e.response).replace("'", '"') for e in events], dtype=pl.String
        )
    )
    diagnosis, live = knowtree.diagnose(model, table), believing(model, events)
    assert dict(diagnosis.select("node", "probability").rows()) == near(masteries(live))

    item = data.draw(st.sampled_from(list(model.course.items)))
    question = pl.DataFrame({"student": "s", "item": item, "answered_at": "2026-04-01"})
    predicted = knowtree.predict(model, pl.concat([table, question], how="diagonal_relaxed"))
    assert predicted["probability"][-1] == near(live.predict(item, at="2026-04-01T00:00:00Z"))


@pytest.mark.parametrize(("competencies", "tags"), [(3, 1), (400, 1), (400, 8)])
def test_a_belief_stays_the_same_as_it_outgrows_its_room(competencies, tags):
    course = bank(1200 // competencies, [f"T{c % 7} > C{c}x" for c in range(competencies)])
    paths = (np.roll(course["path"].to_list(), 51 * tag) for tag in range(tags))
    model = knowtree.load(pl.concat(course.with_columns(path=path) for path in paths))
    items = list(model.course.items)
    events = [
        answer(
            items[n * 37 % 1200],
            n,
            correct=n % 3 > 0,
            attempt=f"a{n // 2}",
            mode=("exam", "practice")[n % 2],
        )
        for n in range(1500)
    ]
    live = knowtree.Belief(model)
    for n, event in enumerate(events):
        live.add(event)
        live.predict(items[n * 101 % 1200])
    assert masteries(live) == near(masteries(believing(model, events)))
