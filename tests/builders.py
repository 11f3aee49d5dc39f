"""Small courses and events for tests."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import knowtree
from knowtree.evidence.entries import Logged, entry_of
from knowtree.formats.files.courses import read_model
from knowtree.formats.tables.source import Source
from knowtree.network.parameters import Parameters

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "numerical-methods.yaml"
START = datetime(2026, 3, 2, 9, tzinfo=UTC)
DAY = 24 * 60
"""In minutes."""


def bank(items, paths=("T > A", "T > B")):
    """A course table with the items A0, A1, ... under A, and so on."""
    rows = [(f"{path.split()[-1]}{n}", path) for path in paths for n in range(items)]
    return pl.DataFrame(rows, ["item", "path"], orient="row")


def with_rules(model, **rules):
    """A model, or a course on priors, with these fields of its parameters changed."""
    model = knowtree.load(model)
    return knowtree.Model(model.course, Parameters(**dict(model.parameters) | rules))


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


def crossed(students, seed=0, strength=1.3, ability=0.0):
    """A course of 4 topics by 3 competencies, and simulated answers to 7 competencies a student.
    A knack that the tree does not know of helps in each topic's first, and hinders in its last."""
    rng = np.random.default_rng(seed)
    course = bank(4, [f"T{n // 3} > {name}" for n, name in enumerate("ABCDEFGHIJKL")])
    knack = strength * np.tile([1, 0, -1], 4) * rng.normal(size=(students, 1))
    level = ability + rng.normal(size=(students, 1)) + 0.4 * rng.normal(size=knack.shape) + knack
    given = rng.random(level.shape).argsort(axis=1)[:, :7]
    student = np.repeat(np.arange(students), 28)
    competency = np.repeat(given.ravel(), 4)
    place = np.tile(np.arange(4), students * 7)
    chance = 1 / (1 + np.exp(-level[student, competency] - 0.4 * (place - 1)))
    answers = {
        "student": [f"s{seed}-{n}" for n in student],
        "item": course["item"].gather(4 * competency + place),
        "correct": (rng.random(len(chance)) < chance) * 1,
    }
    return course, pl.DataFrame(answers)


def statement(course, item="bis-1", student="s", **fields):
    """An xAPI statement. A field that is None is left out."""
    whole = {
        "actor": {"account": {"homePage": "https://school.example", "name": student}},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
        "object": {"id": item},
        "result": {"success": True},
        "context": {"contextActivities": {"grouping": {"id": course}}},
        "timestamp": START.isoformat(),
    }
    return {name: own for name, own in (whole | fields).items() if own is not None}


def voiding(target, **fields):
    verb, reference = "http://adlnet.gov/expapi/verbs/voided", {"objectType": "StatementRef"}
    actor = {"mbox": "mailto:office@school.example"}
    return {"actor": actor, "verb": {"id": verb}, "object": reference | {"id": target}, **fields}


def caliper_event(course, item="bis-1", student="s", minute=0, score=None, **response):
    """An item's completion, or with a `score` out of 4 its grade."""
    attempt = {"id": f"{item}/{student}/1", "type": "Attempt", "assignee": student}
    attempt |= {
        "assignable": {"id": item, "type": "AssessmentItem"},
        "endedAtTime": START.isoformat(),
    }
    time = (START + timedelta(minutes=minute)).isoformat()
    usual = {"id": f"urn:{minute}", "eventTime": time, "group": {"id": course}}
    if score is not None:
        marks = {"id": "score", "type": "Score", "maxScore": 4, "scoreGiven": score}
        graded = {"type": "GradeEvent", "action": "Graded", "actor": "grader", "object": attempt}
        return usual | graded | {"generated": marks}
    done = {"type": "AssessmentItemEvent", "action": "Completed", "actor": student, "object": item}
    return usual | done | {"generated": {"id": "response", "attempt": attempt, **response}}


def logged(event, key=""):
    """The event as ingest hands it to the log."""
    return Logged(event.scope, event.student, entry_of(event, key))
