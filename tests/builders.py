"""Small courses and events for tests."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

import knowtree
from knowtree.files.courses import read_model
from knowtree.network.parameters import Parameters
from knowtree.tables.source import Source

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "numerical-methods.yaml"
START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def bank(items, paths=("T > A", "T > B")):
    """A course table with the items A0, A1, ... under A, and so on."""
    rows = [(f"{path.split()[-1]}{n}", path) for path in paths for n in range(items)]
    return pl.DataFrame(rows, ["item", "path"], orient="row")


def fading_model(course, fade=(0.3, 0.2)):
    return knowtree.Model(knowtree.load(course).course, Parameters(fade=fade))


def from_yaml(text):
    return read_model(Source(Path("course.yaml"), content=text.encode()))


def log(*rows, columns=("student", "item", "correct")):
    return pl.DataFrame(list(rows), list(columns), orient="row", infer_schema_length=None)


def event(item="A0", minute=0, **fields):
    """An answer's fields, as they go in JSON."""
    time = (START + timedelta(minutes=minute)).isoformat()
    usual = {"id": f"{item}@{minute}", "course": "course", "student": "s", "answered_at": time}
    outcome = {"correct", "score", "response", "omitted", "voided"} & fields.keys()
    return usual | {"item": item} | ({} if outcome else {"correct": True}) | fields


def answer(item="A0", minute=0, **fields):
    return knowtree.Answer(**event(item, minute, **fields))


def believing(model, events):
    belief = knowtree.Belief(model)
    for each in events:
        belief.add(each)
    return belief


def masteries(belief):
    return {node["node"]: node["probability"] for node in belief.profile()}


def row_of(diagnosis, node, student="s"):
    return diagnosis.filter(node=node, student=student).row(0, named=True)
