"""Checks a quiet system against an offline `knowtree diagnose`. It imports nothing of knowtree."""

import json
from itertools import cycle, groupby
from operator import itemgetter

import httpx
import polars as pl
import pytest

from tests.server import knowtree
from tests.stack.platform import Platform

_COURSE = "chaos"


def diagnosed(folder):
    """Each student's (probability, verdict, answers), by kind and node."""
    events = pl.read_ndjson(folder / "acknowledged.jsonl", infer_schema_length=None)
    options = ["--course", folder / "course.yaml", "--out", folder / "verdicts.csv"]
    if "node" in events.columns:
        labels = events.filter(pl.col("node").is_not_null()).select("student", "node", "mastered")
        labels.write_csv(folder / "labels.csv")
        options += ["--labels", folder / "labels.csv"]
    answers = events.filter(pl.col("item").is_not_null())
    answers.drop("node", "mastered", "judged_at", strict=False).write_parquet(
        folder / "all.parquet"
    )
    knowtree("diagnose", folder / "model.json", folder / "all.parquet", *options)
    for student, rows in groupby(pl.read_csv(folder / "verdicts.csv").iter_rows(), itemgetter(0)):
        yield student, {(kind, node): rest for _, node, kind, *rest in rows}


def folded(platform):
    """The rule in docs/kafka.md."""
    students = {}

    def fold(record):
        event = json.loads(record.value)
        version = (event["catalog"], event["position"])
        held, verdicts = students.get(event["student"], ((0, 0), {}))
        if version >= held:
            verdicts = {} if event["complete"] else verdicts
            verdicts |= {(node["kind"], node["node"]): node["verdict"] for node in event["nodes"]}
            students[event["student"]] = (version, verdicts)

    platform.read("mastery", fold)
    return {student: verdicts for student, (_, verdicts) in students.items()}


def problems(folder, variables):
    platform = Platform(variables["KNOWTREE_KAFKA"], variables["KNOWTREE_PREFIX"])
    headers = {"authorization": f"Bearer {variables['KNOWTREE_TOKEN']}"}
    replicas = cycle(variables["KNOWTREE_BELIEF_URLS"].split())
    told, students = folded(platform), 0
    if rejected := platform.read("rejected"):
        yield f"{len(rejected)} good events were rejected, such as {rejected[0].headers}"
    with httpx.Client(headers=headers, timeout=30, trust_env=False) as http:
        for student, expected in diagnosed(folder):
            query, students = {"course": _COURSE, "student": student}, students + 1
            reply = http.get(f"{next(replicas)}/v1/profile", params=query).raise_for_status().json()
            served = {(node["kind"], node["node"]): node for node in reply["nodes"]}
            verdicts = told.pop(student, {})
            for name, (probability, verdict, answers, *score) in expected.items():
                node = served[name]
                if abs(node["probability"] - probability) > 1e-9 or node["answers"] != answers:
                    yield f"{student}: the profile has {node}, not {expected[name]}"
                shown = [node["score"], node["low"], node["high"]]
                if shown != score and shown != pytest.approx(score, abs=1e-6):
                    yield f"{student}: the profile has {node}, not the score {score}"
                if {node["verdict"], verdicts.get(name, "untested")} != {verdict}:
                    yield f"{student}, {name}: {verdict}, but {verdicts.get(name)} on mastery"
    if told or not students:
        yield f"{students} students were diagnosed, and mastery has {len(told)} others"
    print(f"Compared the profiles and folded verdicts of {students:,} simulated students.")
    platform.close()
