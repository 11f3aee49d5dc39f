"""Adaptive tests of simulated students on Kafka: an answer in, and the next item out."""

import asyncio
import json
import random
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import grpc
import numpy as np
import uvloop

from benchmarks import stream, trial
from knowtree.v1 import ingest_pb2, ingest_pb2_grpc
from knowtree_cli.display import say, show_table
from tests.stack.deployment import Deployment, Replica
from tests.stack.load import cost_of
from tests.stack.servers import running

_CALLERS, _TEST_LENGTH, _TURNS = 64, 30, 3
_STUDENTS = (f"taker-{n}" for n in count())

Door = Callable[[list[dict]], Awaitable[list[str]]]
"""Sends these answers, and returns the next item of each."""


@asynccontextmanager
async def over_http(ingest: Replica, _: grpc.aio.Channel) -> AsyncIterator[Door]:
    """By hand, since a client library would take more of the two cores than the services do."""
    url = urlsplit(ingest.url)
    reader, writer = await asyncio.open_connection(url.hostname, url.port, limit=2**22)
    head = f"POST /v1/answer-and-next HTTP/1.1\r\nhost: x\r\nauthorization: {ingest.metadata[0][1]}"

    async def send(answers: list[dict]) -> list[str]:
        steps = [{"answer": answer} for answer in answers]
        body = json.dumps(steps if len(steps) > 1 else steps[0])
        writer.write(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        headers = await reader.readuntil(b"\r\n\r\n")
        size = int(headers.partition(b"content-length: ")[2].split()[0])
        reply = json.loads(await reader.readexactly(size))
        return [result["next"]["item"] for result in reply.get("results", [reply])]

    yield send
    writer.close()


@asynccontextmanager
async def over_grpc(ingest: Replica, channel: grpc.aio.Channel) -> AsyncIterator[Door]:
    call = ingest_pb2_grpc.IngestStub(channel).AnswerAndNext

    async def send(answers: list[dict]) -> list[str]:
        [step] = _steps(answers).steps
        return [_item_of(await call(step, metadata=ingest.metadata))]

    yield send


@asynccontextmanager
async def over_a_stream(ingest: Replica, channel: grpc.aio.Channel) -> AsyncIterator[Door]:
    call = ingest_pb2_grpc.IngestStub(channel).StreamAnswerAndNext(metadata=ingest.metadata)

    async def send(answers: list[dict]) -> list[str]:
        await call.write(_steps(answers))
        return list(map(_item_of, (await call.read()).results))

    yield send
    await call.done_writing()


def _steps(answers: list[dict]) -> ingest_pb2.Steps:
    timed = (answer | {"answered_at": {"seconds": answer["answered_at"]}} for answer in answers)
    return ingest_pb2.Steps(steps=[{"answer": answer} for answer in timed])


def _item_of(result: ingest_pb2.StepResult) -> str:
    if result.error:
        raise RuntimeError(result.error)
    return result.next.item


async def take_tests(send: Door, students: list[str], delays: list[float]) -> None:
    """Each student answers what they are given, and is right more often than not."""
    items = dict.fromkeys(students, "item-0")
    for n in range(_TEST_LENGTH):
        usual = {"id": f"a{n}", "course": "course", "answered_at": 1_770_000_000 + 60 * n}
        answers = [
            usual | {"student": student, "item": item, "correct": random.random() < 0.6}
            for student, item in items.items()
        ]
        start = time.perf_counter()
        chosen = await send(answers)
        delays += [time.perf_counter() - start] * len(answers)
        items = {student: item for student, item in zip(items, chosen, strict=True) if item}


async def run(deployment: Deployment, door, callers: int, size: int, delays: list[float]) -> None:
    """Each caller sees 256 / callers groups of `size` students through their tests."""
    [ingest] = deployment.of("ingest")

    async def call(channel: grpc.aio.Channel) -> None:
        async with door(ingest, channel) as send:
            for _ in range(max(256 // (callers * size), 1)):
                await take_tests(send, [next(_STUDENTS) for _ in range(size)], delays)

    async with grpc.aio.insecure_channel(ingest.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
        await asyncio.gather(*(call(channel) for _ in range(callers)))


WAYS = {
    "HTTP, one a call": (over_http, _CALLERS, 1),
    "gRPC, one a call": (over_grpc, _CALLERS, 1),
    "gRPC stream, one a message": (over_a_stream, _CALLERS, 1),
    "HTTP, 4 callers with batches of 100": (over_http, 4, 100),
}


def main() -> None:
    model, rows = trial.fitted(), []
    random.seed(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder)) as servers,
        stream.deployed(servers, Path(folder), model) as deployment,
        asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner,
    ):
        stream.worked_off(deployment, stream.interleaved(model, 5000, 10))
        for name, way in WAYS.items():
            turns = []
            for _ in range(_TURNS):
                delays = []
                cost = cost_of(deployment, partial(runner.run, run(deployment, *way, delays)))
                ingest, belief = (1e6 * cost.cpu[who] / len(delays) for who in ("ingest", "belief"))
                rate = 1e6 / (ingest + belief)
                waits = 1000 * np.percentile(delays, [50, 99])
                turns.append((rate, rate / stream.plain_rate(deployment), ingest, belief, *waits))
            rate, ratio, *rest = map(median, zip(*turns, strict=True))
            rows.append((name, f"{rate:,.0f}", f"{ratio:.3f}", *(f"{x:.0f}" for x in rest)))
            say(f"{name}: {ratio:.3f} times the plain subscriber")
    header = ["", "steps a CPU-second", "ratio", "ingest us", "belief us", "median ms", "p99 ms"]
    show_table(header, rows)
