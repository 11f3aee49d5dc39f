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
from statistics import median
from typing import NamedTuple

import polars as pl

import knowtree
from benchmarks import trial
from knowtree.formats.files.stored import dump_model
from knowtree.storage.kafka.cluster import Cluster
from knowtree_cli.display import say, show_table
from tests.stack.deployment import Deployment
from tests.stack.load import Cost, cost_of, pour
from tests.stack.servers import Servers, running


class Run(NamedTuple):
    students: int
    each: int
    cache_mb: int = 512
    uuids: bool = False
    others: tuple[int, ...] = (0,)
    """In turn, how many other competencies each item also tests."""


RUNS = {
    "100,000 x 10": Run(100_000, 10),
    "100,000 x 10, 16 MB cache": Run(100_000, 10, 16),
    "100,000 x 40": Run(100_000, 40, 1024),
    "10,000 x 100": Run(10_000, 100),
    "3,000 x 100, UUIDs": Run(3_000, 100, uuids=True),
    "1,000 x 1,000": Run(1_000, 1_000),
    "3,000 x 100, 1.5 competencies an item": Run(3_000, 100, 1500, others=(0, 0, 0, 0, 1, 2)),
    "3,000 x 100, 3 competencies an item": Run(3_000, 100, 1500, others=(2,)),
}
_PARSED = 40_000
_TURNS = 5


def interleaved(
    model: knowtree.Model, students: int, each: int, uuids: bool = False
) -> list[bytes]:
    """Everyone gives a first answer, in a random order, then a second, and so on."""
    # A simulated student meets an item once, so a longer history has them start again.
    items = len(model.course.items)
    sizes = [min(each - done, items) for done in range(0, each, items)]
    answers = pl.concat(
        knowtree.simulate(model, students, answers=size, seed=2).answers for size in sizes
    )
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
    """Records a CPU-second, over the first of those that are in `answers`."""
    where = [deployment.settings["kafka"], deployment.platform.topic("answers")]
    command = [sys.executable, "-m", "benchmarks.rivals", "subscriber", *where, str(_PARSED)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def worked_off(deployment: Deployment, values: list[bytes], earlier: int = 0) -> Cost:
    cost = cost_of(deployment, lambda: pour(deployment, values))
    partitions = deployment.survey().partitions
    if sum(each.published for each in partitions) < earlier + len(values):
        raise RuntimeError("answers were rejected")
    return cost


async def _events_on_mastery(deployment: Deployment) -> int:
    async with Cluster(deployment.parsed()) as cluster:
        return sum((await cluster.ends("mastery", range(deployment.plan.partitions))).values())


def measure(servers: Servers, folder: Path, model: knowtree.Model, run: Run) -> dict[str, str]:
    """The answers come in a few parts, and the plain subscriber runs after each."""
    model = trial.tagged(model, run.others)
    values = interleaved(model, run.students, run.each, run.uuids)
    part, costs, plain = len(values) // _TURNS, [], []
    with deployed(servers, folder, model, run.cache_mb) as deployment:
        empty = servers.redis.client.info()["used_memory"]
        for start in range(0, len(values), part):
            costs.append(worked_off(deployment, values[start : start + part], start))
            plain.append(plain_rate(deployment))
        held = servers.redis.client.info()["used_memory"] - empty
        events = deployment.platform.wait(_events_on_mastery(deployment))
        refill = cost_of(deployment, servers.redis.client.flushall)
    rates = [part / (cost.cpu["ingest"] + cost.cpu["belief"]) for cost in costs]
    ratios = [ours / theirs for ours, theirs in zip(rates, plain, strict=True)]
    column = {
        "answers a CPU-second": f"{median(rates):,.0f}",
        "the plain subscriber's": f"{median(plain):,.0f}",
        "ratio": f"{median(ratios):.2f}",
        "least and most": f"{min(ratios):.2f}, {max(ratios):.2f}",
        "answers an event": f"{len(values) / events:.1f}",
        "answers a second": f"{median(part / cost.seconds for cost in costs):,.0f}",
    }
    for who in costs[0].cpu:
        column[f"{who}, CPU us"] = f"{median(1e6 * cost.cpu[who] / part for cost in costs):.1f}"
    column["Redis bytes an answer"] = f"{held / len(values):.0f}"
    for who in costs[0].memory:
        column[f"{who}, most MB"] = str(max(max(cost.memory[who]) for cost in costs) >> 20)
    return column | {"rebuilt a second": f"{len(values) / refill.seconds:,.0f}"}


def main() -> None:
    model, columns = trial.fitted(), {}
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as servers:
        for name, run in RUNS.items():
            columns[name] = measure(servers, Path(folder), model, run)
            say(f"{name}: {columns[name]['ratio']} times the plain subscriber")
    rows = [(what, *(column[what] for column in columns.values())) for what in columns[name]]
    show_table(["students x answers", *columns], rows)
