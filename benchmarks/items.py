"""Made-up questions through each interface, beside the same model in eager torch."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np
import polars as pl
import psutil
import torch

from benchmarks.scale import measured
from knowtree import Attributes, Client, Question, difficulty, points
from knowtree.items.difficulty import DifficultyModel
from knowtree.items.encoder import Encoder
from knowtree.training.candidates import Candidate
from knowtree.training.difficulty import Study
from knowtree.training.pretrained import ENGLISH, Pretrained
from knowtree.v1 import difficulty_pb2, difficulty_pb2_grpc, scoring_pb2, scoring_pb2_grpc
from knowtree_cli.display import say, show_table
from tests.item_builders import TEXTBOOK, smooth_rule
from tests.server import Server

_ASKED, _CALLERS = 640, 32


def made_up(count: int, seed: int) -> pl.DataFrame:
    """Words of the example textbook, at the lengths of exam questions."""
    words = " ".join(file.read_text() for file in sorted(TEXTBOOK.iterdir())).split()
    random = np.random.default_rng(seed)

    def texts(usual: int) -> list[str]:
        sizes = random.lognormal(np.log(usual), 0.6, count).astype(int) + 1
        return [" ".join(random.choice(words, size)) for size in sizes]

    options = {f"option_{letter}": texts(6) for letter in "abcd"}
    items = {"item": [f"q{n}" for n in range(count)], "stem": texts(25), **options, "key": "A"}
    return pl.DataFrame(items | {"p_correct": random.uniform(0.2, 0.9, count)})


def in_torch(study: Study, model: DifficultyModel) -> DifficultyModel:
    """With the same preparation and batches, fused attention, and no gRPC."""
    encoder, head = Pretrained(ENGLISH), study.fit(Candidate("encoder", textbook=True))
    encoder.model.set_attn_implementation("sdpa")
    encoder.eval()

    @torch.inference_mode()
    def encode(inputs: dict[str, np.ndarray]) -> np.ndarray:
        return encoder(*(torch.as_tensor(inputs[name]) for name in encoder.inputs)).numpy()

    vocabulary = replace(model.vocabulary, encoder=Encoder(encoder.tokenizer, encode))
    return replace(model, vocabulary=vocabulary, head=head.predict)


def timed(call: Callable[[], object], process: psutil.Process) -> tuple[float, float]:
    """Seconds of wall time and of the process's CPU: the median of three runs, after one more."""
    runs = []
    for _ in range(4):
        start, used = time.perf_counter(), sum(process.cpu_times()[:2])
        call()
        runs.append((time.perf_counter() - start, sum(process.cpu_times()[:2]) - used))
    wall, cpu = map(statistics.median, zip(*runs[1:], strict=True))
    return wall, cpu


async def over_grpc(server: Server, asked: list[Question], size: int, callers: int) -> None:
    starts = iter(range(0, len(asked), size))
    async with grpc.aio.insecure_channel(server.address["grpc"]) as channel:
        predict = difficulty_pb2_grpc.DifficultyStub(channel).Predict

        async def call() -> None:
            for at in starts:
                items = [question.model_dump() for question in asked[at : at + size]]
                await predict(difficulty_pb2.Questions(items=items), metadata=server.metadata)

        await asyncio.gather(*(call() for _ in range(callers)))


def time_difficulty(folder: Path, server: Server, rival: DifficultyModel) -> None:
    rows = made_up(_ASKED, 1).rows()
    asked = [Question(item=row[0], stem=row[1], options=row[2:6], key=row[6]) for row in rows]
    few, own, served = asked[:160], psutil.Process(), psutil.Process(server.process.pid)
    model = difficulty.load(folder / "difficulty.zip", threads=1)
    client = Client(server.address["http"], server.token)
    ways = {
        "eager torch, batches": (asked, own, lambda: rival.predict(asked)),
        "eager torch, one at a time": (few, own, lambda: [rival.predict([q]) for q in few]),
        "library, batches": (asked, own, lambda: model.predict(asked)),
        "gRPC, batches": (asked, served, lambda: asyncio.run(over_grpc(server, asked, 64, 1))),
        f"gRPC, {_CALLERS} callers of one each": (
            asked,
            served,
            lambda: asyncio.run(over_grpc(server, asked, 1, _CALLERS)),
        ),
        "gRPC, one at a time": (few, served, lambda: asyncio.run(over_grpc(server, few, 1, 1))),
        "HTTP, batches": (asked, served, lambda: client.difficulty(asked)),
        "HTTP, one at a time": (few, served, lambda: [client.difficulty([q]) for q in few]),
    }
    found = []
    for name, (items, process, call) in ways.items():
        wall, cpu = timed(call, process)
        found.append((name, len(items) / cpu, 1000 * wall / len(items)))
    shown = [(n, f"{rate:,.0f}", f"{rate / found[0][1]:.2f}", f"{ms:.1f}") for n, rate, ms in found]
    show_table(["difficulty", "items a CPU-second", "ratio", "ms an item"], shown)
    apart = max(
        abs(one["p_correct"] - other["p_correct"])
        for one, other in zip(model.predict(few), rival.predict(few), strict=True)
    )
    say(
        f"They differ by {apart:.4f} at most. The server holds {served.memory_info().rss >> 20} MB."
    )


def time_points(server: Server) -> None:
    items = [Attributes(**row).model_dump() for row in smooth_rule(1000).drop("points").to_dicts()]
    with grpc.insecure_channel(server.address["grpc"]) as channel:
        suggest = scoring_pb2_grpc.ScoringStub(channel).Suggest
        for size in (1, 1000):
            request = scoring_pb2.SuggestRequest(items=items[:size])
            call = lambda: [suggest(request, metadata=server.metadata) for _ in range(20)]  # noqa: B023, E731
            say(f"Points for {size:,} over gRPC: {50 * timed(call, psutil.Process())[0]:.1f} ms")


def time_commands(folder: Path) -> None:
    rows = []
    for size in (1000, 10_000):
        made_up(size, 2).write_csv(folder / "items.csv")
        smooth_rule(size).write_csv(folder / "points.csv")
        for command in (
            "difficulty train items.csv --model encoder --out model.zip",
            "difficulty predict model.zip items.csv --out out.csv",
            "points train points.csv --out model.zip",
            "points predict model.zip points.csv --out out.csv",
        ):
            rows.append((" ".join(command.split()[:2]), f"{size:,}", measured(folder, command)))
    show_table(["command", "items", "time and memory"], rows)


def main() -> None:
    examples = difficulty.read_examples(made_up(1000, 0))
    study = Study(examples, difficulty.prepare(examples, TEXTBOOK, encoder=ENGLISH), "encoder")
    study.candidates = [Candidate("encoder", textbook=True)]
    model = study.best(lambda _: None).model
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        difficulty.save(model, folder / "difficulty.zip")
        points.save(points.train(smooth_rule(800)).model, folder / "points.zip")
        options = ("--difficulty", folder / "difficulty.zip", "--points", folder / "points.zip")
        rival = in_torch(study, model)
        torch.set_num_threads(1)
        with Server(folder / "data", *options) as server:
            time_difficulty(folder, server, rival)
            time_points(server)
        time_commands(folder)
