"""The embedded server under simulated answers, with the client on the same machine."""

import http.client
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np

import knowtree
from benchmarks import trial
from knowtree.v1 import belief_pb2, belief_pb2_grpc, ingest_pb2, ingest_pb2_grpc
from knowtree_cli.display import show_table
from tests.server import Server

_STUDENTS, _EACH, _BATCH, _CALLS = 2000, 100, 1000, 500


class Doors(NamedTuple):
    """The `http` and `grpc` addresses of ingest and of belief."""

    ingest: dict[str, str]
    belief: dict[str, str]
    metadata: list[tuple[str, str]]
    settle: Callable[[], object] = lambda: None


def timed(
    call: Callable[..., object], requests: Iterable[object], size: int = 1
) -> tuple[str, float, float]:
    """Units a second, and the median and 99th percentile of a call in milliseconds."""
    times = []
    for request in requests:
        start = time.perf_counter()
        call(request)
        times.append(time.perf_counter() - start)
    return f"{size * len(times) / sum(times):,.0f}", *np.percentile(times, [50, 99]) * 1000


def over_http(server: Doors, events: list[dict], students: list[str]) -> dict[str, tuple]:
    ingest, belief = (
        http.client.HTTPConnection(door["http"].removeprefix("http://")) for door in server[:2]
    )

    def call(path: str, body: bytes | None = None) -> bytes:
        connection = ingest if body else belief
        connection.request("POST" if body else "GET", f"/v1/{path}", body, dict(server.metadata))
        response = connection.getresponse()
        if b"rejected" in (content := response.read()) or response.status != 200:
            raise RuntimeError(f"{path} failed")
        return content

    def post(body: bytes) -> None:
        call("answers", body)

    def post_and_read(student: str) -> None:
        body = json.dumps(events[-1] | {"student": student, "id": "last"}).encode()
        after = json.loads(call("answers", body))["position"]
        call(f"prediction?course=http&student={student}&item=item-1&after={after}")

    batches = [
        json.dumps(events[n : n + _BATCH]).encode()
        for n in range(_CALLS, len(events) - _BATCH, _BATCH)
    ]
    profiles = [f"profile?course=http&student={student}" for student in students]
    rates = {"answers, batches of 1,000": timed(post, batches, _BATCH)}
    server.settle()
    ingest.close()
    return rates | {
        "answers, one a call": timed(post, [json.dumps(e).encode() for e in events[:_CALLS]]),
        "profile, not cached": timed(call, profiles),
        "profile, cached": timed(call, profiles),
        "prediction, cached": timed(
            call, [f"prediction?course=http&student={s}&item=item-1" for s in students]
        ),
        "an answer, then a prediction after it": timed(post_and_read, students),
    }


def over_grpc(server: Doors, events: list[dict], students: list[str]) -> dict[str, tuple]:
    with (
        grpc.insecure_channel(server.ingest["grpc"]) as to_ingest,
        grpc.insecure_channel(server.belief["grpc"]) as to_belief,
    ):
        ingest, belief = (
            ingest_pb2_grpc.IngestStub(to_ingest),
            belief_pb2_grpc.BeliefStub(to_belief),
        )

        def signed(method: Callable[..., object]) -> Callable[[object], Any]:
            return lambda request: method(request, metadata=server.metadata)

        def post(batch: ingest_pb2.Answers) -> None:
            if (
                ingest.SubmitAnswers(batch, metadata=server.metadata).results[0].status
                != "accepted"
            ):
                raise RuntimeError("an answer was not accepted")

        answers = [
            ingest_pb2.Answer(**e | {"answered_at": {"seconds": e["answered_at"]}}) for e in events
        ]
        batches = [
            ingest_pb2.Answers(answers=answers[n : n + _BATCH])
            for n in range(_CALLS, len(events) - _BATCH, _BATCH)
        ]
        profiles = [belief_pb2.ProfileRequest(course="grpc", student=s) for s in students]
        predictions = [
            belief_pb2.PredictionRequest(course="grpc", student=s, item="item-1") for s in students
        ]

        def post_and_read(request: belief_pb2.PredictionRequest) -> None:
            answers[-1].student, answers[-1].id = request.student, "last"
            request.after = signed(ingest.SubmitAnswer)(answers[-1]).position
            signed(belief.PredictItem)(request)

        rates = {"answers, batches of 1,000": timed(post, batches, _BATCH)}
        server.settle()
        return rates | {
            "answers, one a call": timed(signed(ingest.SubmitAnswer), answers[:_CALLS]),
            "profile, not cached": timed(signed(belief.GetProfile), profiles),
            "profile, cached": timed(signed(belief.GetProfile), profiles),
            "prediction, cached": timed(signed(belief.PredictItem), predictions),
            "an answer, then a prediction after it": timed(post_and_read, predictions),
        }


def measure(server: Doors, command: Callable[..., object], folder: Path) -> None:
    model = trial.fitted()
    answers = knowtree.simulate(model, _STUDENTS, answers=_EACH, seed=1).answers
    answers = answers.sample(fraction=1, shuffle=True, seed=0)
    students, rows = answers["student"].unique(maintain_order=True).head(_CALLS).to_list(), []
    knowtree.save(model, folder / "model.json")
    for course in ("http", "grpc", "send"):
        command("publish", folder / "model.json", "--course", course)
    for name, run in (("HTTP", over_http), ("gRPC", over_grpc)):
        found = run(server, list(trial.events(answers, name.lower())), students)
        rows += [(name, what, *figures) for what, figures in found.items()]
    answers.write_csv(file := folder / "answers.csv")
    took = trial.seconds(lambda: command("send", file, "--course", "send"), 1)
    rows.append(("command", "send, 200,000 rows", f"{len(answers) / took:,.0f}", "", ""))
    show_table(["", "", "a second", "median ms", "p99 ms"], rows, texts=2)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        measure(Doors(server.address, server.address, server.metadata), server.run, Path(folder))
