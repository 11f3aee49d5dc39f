import asyncio
import copy
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowtree.formats.standards import caliper, xapi
from knowtree.formats.standards.reported import Other, bears_out, outcome_of
from knowtree.runtime.access import OWNER, acting_as
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.standards import Incoming, Standards
from tests.builders import START, caliper_event, from_yaml, statement, voiding

COURSE = from_yaml("""
competencies:
- name: c
  items:
  - {id: several, key: [a, c], options: [a, b, c]}
  - {id: cloze, elements: [{id: 1, type: text, key: x}, {id: 2, key: 5}]}
  - {id: pairs, elements: [{id: red, key: green}, {id: blue, key: orange}]}
  - essay
""").model.course
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "type"]), inner)
    ),
    max_leaves=4,
)


def read(**fields):
    return xapi.read(statement("c", **fields), lambda content: content.ljust(16)[:16], START)


@pytest.mark.parametrize(
    ("result", "score"),
    [
        ({"score": {"raw": 50, "min": 0, "max": 100, "scaled": 0.0}, "success": False}, 0.5),
        ({"score": {"raw": 0, "min": -1, "max": 4}}, 0),
        ({"score": {"scaled": -0.25}}, 0),
        ({"score": {"scaled": 0.4}, "success": True}, 0.4),
        ({"score": {"raw": 3}, "success": True}, 1),
        ({"response": "a"}, None),
    ],
)
def test_a_statements_score(result, score):
    assert read(result=result).score == score


@pytest.mark.parametrize(
    ("item", "result", "outcome"),
    [
        ("several", {"response": "c[,]a"}, {"response": ["c", "a"], "score": None}),
        ("cloze", {"response": "x[,]6"}, {"response": {"1": "x", "2": "6"}, "score": None}),
        ("pairs", {"response": "red[.]green"}, {"response": {"red": "green"}, "score": None}),
        ("several", {"response": "slug", "success": True}, {"score": 1, "manual": False}),
        ("several", {"response": "b", "success": True}, {"score": 1, "manual": False}),
        ("essay", {"response": "", "completion": False}, {"omitted": True}),
    ],
)
def test_a_statements_outcome(item, result, outcome):
    definition = {"interactionType": "matching" if item == "pairs" else "choice"}
    said, node = (
        read(result=result, object={"id": item, "definition": definition}),
        COURSE.nodes[COURSE.items[item]],
    )
    assert outcome_of(said, node, bears_out(said, node)) == outcome


def test_who_and_what_a_statement_is_about():
    question = {"id": "https://lms.example/question/question.php?cmid=7&id=42"}
    said = read(
        actor={"mbox": "mailto:A@School.example"}, object=question, result={"duration": "PT1M0.5S"}
    )
    assert (said.student, said.items[1], said.duration.total_seconds()) == (
        "a@school.example",
        "42",
        60.5,
    )


def test_a_whole_tests_grade_is_no_answer_and_a_persons_is_manual():
    graded = caliper_event("c", score=1)
    assert caliper.read(graded | {"actor": {"id": "t", "type": "Person"}}).manual
    graded["object"]["assignable"]["type"] = "Assessment"
    assert isinstance(caliper.read(graded), Other)


def places(value, above=()):
    yield above
    if isinstance(value, dict):
        for name, own in value.items():
            yield from places(own, (*above, name))


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("statements")
    with closing(SqliteBackend(folder / "log")) as log, Worker() as worker, acting_as(OWNER):
        (catalog := Catalog(log, Artifacts(folder))).create(COURSE, None, 0)
        standards = Standards(Ingest(catalog, log, log, worker), catalog, log, worker, worker)
        yield lambda *each: asyncio.run(standards.submit([Incoming(*own) for own in each]))


@settings(max_examples=400)
@given(st.data())
def test_any_one_field_may_hold_anything_and_its_neighbour_still_counts(submit, data):
    result = {"response": "a", "duration": "PT1S", "score": {"raw": 1, "min": 0, "max": 2}}
    whole = [
        ("xapi", statement("course", "several", result=result)),
        ("xapi", voiding("11111111-1111-4111-8111-111111111111")),
        ("caliper", caliper_event("course", "cloze", values=["x"])),
        ("caliper", caliper_event("course", "essay", score=2)),
    ]
    standard, document = copy.deepcopy(data.draw(st.sampled_from(whole)))
    holder = top = {"document": document}
    *path, last = data.draw(st.sampled_from(list(places(document, ("document",)))))
    for name in path:
        holder = holder[name]
    holder[last] = data.draw(JSON | st.sampled_from(["9999-12-31T23:59:59-23:00", "0001-01-01"]))
    odd, good = submit((standard, top["document"]), whole[0])
    assert good["status"] in ("accepted", "duplicate") and (
        odd["status"] != "rejected" or odd["reason"]
    )
