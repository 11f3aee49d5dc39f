"""Simulated answers from `answers` to `mastery`, through one replica of each service."""

import json
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

import knowtree
from benchmarks import trial
from knowtree.files.stored import dump_model
from knowtree_cli.display import say, show_table
from tests.stack.deployment import Deployment
from tests.stack.load import Cost, cost_of, pour
from tests.stack.servers import Servers, running

_RUNS = {
    "100,000 x 10": (100_000, 10, 512, False),
    "100,000 x 10, 16 MB cache": (100_000, 10, 16, False),
    "100,000 x 40": (100_000, 40, 1024, False),
    "10,000 x 100": (10_000, 100, 512, False),
    "3,000 x 100, UUIDs": (3_000, 100, 512, True),
}
_PARSED = 200_000


def interleaved(
    model: knowtree.Model, students: int, each: int, uuids: bool = False
) -> list[bytes]:
    """Everyone gives a first answer, in a random order, then a second, and so on."""
    answers = knowtree.simulate(model, students, answers=each, seed=2).answers
    turn = pl.int_range(pl.len()).over("student")
    answers = answers.with_columns(turn=turn).sample(fraction=1, shuffle=True, seed=0)
    values = []
    for event in trial.events(answers.sort("turn", maintain_order=True).drop("turn")):
        event["answered_at"] = datetime.fromtimestamp(event["answered_at"], UTC).isoformat()
        values.append(json.dumps(event | {"id": str(uuid.uuid4())} if uuids else event).encode())
    return values


@contextmanager
def deployed(
    servers: Servers, folder: Path, model: knowtree.Model, cache_mb: int = 512
) -> Iterator[Deployment]:
    """With one student erased, so that every answer is checked against the markers."""
    servers.redis.client.flushall()
    with Deployment(servers, folder, cache_mb=cache_mb, session_seconds=10) as deployment:
        with deployment.scale(ingest=1, belief=1).client() as client:
            client.publish_model("course", dump_model(model))
            client.erase("someone else")
        deployment.settle()
        yield deployment
        deployment.scale(ingest=0, belief=0)
        topics = [deployment.platform.topic(name) for name in ("answers", "evidence", "mastery")]
        deployment.platform.administer(lambda admin: admin.delete_topics(topics))


def plain_rate(deployment: Deployment) -> float:
    where = [deployment.settings["kafka"], deployment.platform.topic("answers")]
    command = [sys.executable, "-m", "benchmarks.rivals", "subscriber", *where, str(_PARSED)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def worked_off(deployment: Deployment, values: list[bytes]) -> Cost:
    cost = cost_of(deployment, lambda: pour(deployment, values))
    partitions = deployment.survey().partitions
    if sum(each.published for each in partitions) < len(values):
        raise RuntimeError("answers were rejected")
    return cost


def main() -> None:
    model, columns = trial.fitted(), {}
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as servers:
        for name, (students, each, cache_mb, uuids) in _RUNS.items():
            values = interleaved(model, students, each, uuids)
            with deployed(servers, Path(folder), model, cache_mb) as deployment:
                empty = servers.redis.client.info()["used_memory"]
                cost, events = worked_off(deployment, values), len(values)
                held = servers.redis.client.info()["used_memory"] - empty
                plain = plain_rate(deployment)
                refill = cost_of(deployment, servers.redis.client.flushall)
            rate = events / (cost.cpu["ingest"] + cost.cpu["belief"])
            columns[name] = {
                "answers a CPU-second": f"{rate:,.0f}",
                "the plain subscriber's": f"{plain:,.0f}",
                "ratio": f"{rate / plain:.2f}",
                "answers a second": f"{events / cost.seconds:,.0f}",
                **{f"{who}, CPU us": f"{1e6 * s / events:.1f}" for who, s in cost.cpu.items()},
                "Redis bytes an answer": f"{held / events:.0f}",
                **{f"{who}, most MB": max(rss) >> 20 for who, rss in cost.memory.items()},
                "rebuilt a second": f"{events / refill.seconds:,.0f}",
            }
            say(f"{name}: {columns[name]['ratio']} times the plain subscriber")
    rows = [(what, *(column[what] for column in columns.values())) for what in columns[name]]
    show_table(["students x answers", *columns], rows)
