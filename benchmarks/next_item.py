"""A next-item call beside a profile call, for a simulated student with 30 answers."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import grpc
import polars as pl
from catsim.estimation import NumericalSearchEstimator
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector

import knowtree
from benchmarks import trial
from knowtree.formats.files.stored import dump_model
from knowtree.network import simulation
from knowtree.v1 import belief_pb2, belief_pb2_grpc
from knowtree_cli.display import show_table
from tests.server import Server


def bank(items: int, competencies: int) -> knowtree.Model:
    """Ten competencies to a section, and ten sections to a chapter."""
    paths = [f"chapter {c // 100} > section {c // 10} > skill {c}" for c in range(competencies)]
    table = pl.DataFrame(
        {"item": [f"item-{i}" for i in range(items)], "path": paths * (items // competencies)}
    )
    return simulation.invent(knowtree.load(table).course)


def milliseconds(call, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def doors(server: Server, channel: grpc.Channel, model: knowtree.Model, id_: str) -> dict:
    """Through each: next item, a whole profile, one with no items, explanation, recommendations."""
    client, belief = knowtree.Client(server.address["http"], server.token), knowtree.Belief(model)
    client.publish_model(id_, dump_model(model))
    drawn = knowtree.simulate(model, 1, answers=30).answers
    client.submit(answers := [knowtree.Answer(**event) for event in trial.events(drawn, id_)])
    for answer in answers:
        belief.add(answer)
    who, stub = {"course": id_, "student": answers[0].student}, belief_pb2_grpc.BeliefStub(channel)

    def rpc(method, request, **more):
        return lambda: method(request(**who, **more), metadata=server.metadata)

    def calls(own, **who):
        names = ("next_item", "profile", "profile", "explain", "recommend")
        return [
            partial(getattr(own, n), **who, **({"items": False} if at == 2 else {}))
            for at, n in enumerate(names)
        ]

    return {
        "library": calls(belief),
        "HTTP": calls(client, **who),
        "gRPC": [
            rpc(stub.ChooseNextItem, belief_pb2.NextItemRequest),
            rpc(stub.GetProfile, belief_pb2.ProfileRequest),
            rpc(stub.GetProfile, belief_pb2.ProfileRequest, items=False),
            rpc(stub.Explain, belief_pb2.AdviceRequest),
            rpc(stub.Recommend, belief_pb2.AdviceRequest),
        ],
    }


def catsims(items: int):
    """One ability, estimated from 30 answers, and then the most informative item at it."""
    rival, given = ItemBank.generate_item_bank(items, "2PL"), list(range(30))
    known = {"item_bank": rival, "administered_items": given}
    estimator, selector = NumericalSearchEstimator(), MaxInfoSelector()

    def choose():
        theta = estimator.estimate(**known, response_vector=[True, False] * 15, est_theta=0)
        return selector.select(**known, est_theta=theta)

    return choose


def main() -> None:
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "data")) as server,
        grpc.insecure_channel(
            server.address["grpc"], [("grpc.max_receive_message_length", -1)]
        ) as channel,
    ):
        for items, competencies in ((300, 50), (20_000, 200), (20_000, 2000), (200_000, 2000)):
            name = f"{items:,} in {competencies:,}"
            rows.append((name, "catsim", f"{milliseconds(catsims(items), 5):.2f}"))
            for door, calls in doors(server, channel, bank(items, competencies), name).items():
                rows.append(
                    (
                        name,
                        door,
                        *(f"{milliseconds(c, 5 if items > 10**5 else 41):.2f}" for c in calls),
                    )
                )
    show_table(
        ["items in skills; ms", "", "next item", "profile", "no items", "explain", "recommend"],
        rows,
        2,
    )
