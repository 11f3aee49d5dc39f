"""From a simulated answer to its `mastery` event, beside a relay that only copies it twice."""

import asyncio
import gc
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import stream, trial
from knowtree.storage.kafka.cluster import Cluster
from knowtree_cli.display import show_table
from tests.stack.deployment import Deployment
from tests.stack.servers import Servers, running

_STUDENTS, _SECONDS, _STEP = 100_000, 15, 0.005


class _Named(msgspec.Struct):
    student: str


_named = msgspec.json.Decoder(_Named).decode


async def delays(deployment: Deployment, values: list[bytes], rate: float) -> np.ndarray:
    """Median and p99 in ms. The clock starts when a record is due, however late it is sent."""
    values, partitions = values[: int(rate * _SECONDS)], deployment.plan.partitions
    due, found = defaultdict(deque), []
    for n, value in enumerate(values):
        due[_named(value).student].append(n / rate)

    async def send(cluster: Cluster) -> None:
        sent = 0
        while sent < len(values):
            ready = int((time.perf_counter() - start) * rate)
            records, sent = [(None, value, []) for value in values[sent:ready]], ready
            batches = {p: records[p::partitions] for p in range(partitions)}
            await asyncio.gather(cluster.send("answers", batches), asyncio.sleep(_STEP))

    async with Cluster(deployment.parsed()) as cluster, cluster.consumer() as consumer:
        consumer.assign([deployment.platform.place("mastery", p) for p in range(partitions)])
        await consumer.seek_to_end()
        start = time.perf_counter()
        sending = asyncio.create_task(send(cluster))
        while len(found) < len(values):
            if not (fetched := await consumer.getmany(timeout_ms=20_000)):
                raise RuntimeError("an answer had no event of its own")
            now = time.perf_counter() - start
            for records in fetched.values():
                found += [now - due[_named(record.value).student].popleft() for record in records]
        await sending
    return np.percentile(found[int(rate) :], [50, 99]) * 1000


def relayed(servers: Servers, folder: Path, values: list[bytes], rate: float) -> np.ndarray:
    with Deployment(servers, folder) as bare, ExitStack() as hops:
        bare.platform.configure("evidence", {"cleanup.policy": "delete"})
        for hop in (("answers", "evidence"), ("evidence", "mastery")):
            topics = map(bare.platform.topic, hop)
            command = [sys.executable, "-m", "benchmarks.rivals", "relay", servers.kafka.address]
            relay = hops.enter_context(
                subprocess.Popen([*command, *topics], stdout=subprocess.PIPE)
            )
            hops.callback(relay.kill)
            relay.stdout.readline()
        return bare.platform.wait(delays(bare, values, rate))


def main() -> None:
    model, rows = trial.fitted(), []
    values = stream.interleaved(model, _STUDENTS, 6)
    # Students keep one order in every round, or two of one student's answers could share an event.
    rounds = (values[at : at + _STUDENTS] for at in range(0, len(values), _STUDENTS))
    values = [v for own in rounds for v in sorted(own, key=lambda v: hash(_named(v).student))]
    gc.disable()  # a collection here would be counted as delay
    with tempfile.TemporaryDirectory() as name, running(folder := Path(name)) as servers:
        with stream.deployed(servers, folder, model) as deployment:
            top = len(values) / stream.worked_off(deployment, values).seconds
        for rate in (top / 2, top / 10):
            with stream.deployed(servers, folder, model) as deployment:
                ours = deployment.platform.wait(delays(deployment, values, rate))
            bare = relayed(servers, folder, values, rate)
            figures = (f"{figure:.1f}" for figure in (*ours, *bare, ours[1] / bare[1]))
            rows.append((f"{rate:,.0f}", *figures))
    gc.enable()
    header = ["answers a second", "median ms", "p99 ms", "relay's median", "relay's p99", "ratio"]
    show_table(header, rows)
