"""Grade forecasts for simulated cohorts, beside one pgmpy query a student."""

import logging
import os
import statistics
import tempfile
import time
from pathlib import Path

import grpc
import numpy as np
import polars as pl
from pgmpy.inference import VariableElimination
from pydantic_core import to_json

from benchmarks.trial import seconds
from knowtree import Client, forecast
from knowtree.formats.files.bif import STATES, to_pgmpy
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.grades.model import GradeModel, reaching
from knowtree.v1 import forecast_pb2, forecast_pb2_grpc
from knowtree_cli.display import say, show_table
from tests.grade_builders import grade, long, marks
from tests.server import Server, peak_bytes
from tests.stack.deployment import Deployment
from tests.stack.load import pour
from tests.stack.servers import running

_STUDENTS, _QUERIED, _BLANK = 50_000, 300, 0.4
_METHODS = ("two-class", "gaussian")


def pgmpy_rate(model: GradeModel, values: np.ndarray, asked: int) -> float:
    """By variable elimination, which is pgmpy's quickest way to one marginal."""
    names, oracle = list(model.courses), VariableElimination(to_pgmpy(model))
    known = [
        {names[n]: STATES[int(v)] for n, v in enumerate(own) if v == v}
        for own in reaching(values[:_QUERIED], model.scales)
    ]
    start = time.perf_counter()
    exact = [oracle.query([names[asked]], own, show_progress=False).values[1] for own in known]
    rate = _QUERIED / (time.perf_counter() - start)
    np.testing.assert_allclose(
        model.forecast(values[:_QUERIED], np.array([asked]))[:, 0], exact, atol=1e-9
    )
    return rate


def median_ms(call, times: int = 200) -> str:
    return f"{1000 * statistics.median(seconds(call, 1) for _ in range(times)):.1f}"


def served(
    name: str, url: str, address: str, token: str, course: str, rates: dict, calls: list
) -> None:
    with Client(url, token) as client, grpc.insecure_channel(address) as channel:
        stub, shown = (
            forecast_pb2_grpc.ForecastStub(channel),
            [("authorization", f"Bearer {token}")],
        )
        for method in _METHODS:
            client.forecast(name=method)
            for state, repeats in (("first", 1), ("again", 3)):
                taken = seconds(lambda m=method: client.at_risk(course, name=m), repeats)
                rates.setdefault(f"{name}, at-risk, {state}", []).append(_STUDENTS / taken)
        one = {"student": "s1-7", "courses": [course], "name": "gaussian"}
        group = [f"s1-{n}" for n in range(30)]
        calls.append(
            (
                name,
                median_ms(lambda: client.forecast(**one)),
                median_ms(
                    lambda: stub.Predict(forecast_pb2.ForecastRequest(**one), metadata=shown)
                ),
                median_ms(lambda: client.forecast("s1-7", name="gaussian")),
                median_ms(lambda: client.at_risk(course, students=group, name="gaussian"), 50),
            )
        )


def cohort(courses: int, folder: Path, deployment: Deployment) -> None:
    """Every student lacks the last course in the network's order, which is asked about."""
    fitted = forecast.fit(marks(5000, courses, _BLANK)).model
    models = {method: fitted.model_copy(update={"method": method}) for method in _METHODS}
    course = fitted.scales[asked := fitted.two_class.order[-1]].course
    rows = marks(_STUDENTS, courses, _BLANK, seed=1).with_columns(
        pl.lit(None, pl.Float64).alias(course)
    )
    values, rates, calls = rows.drop("student").to_numpy(), {}, []
    rival = pgmpy_rate(models["two-class"], values, asked)
    for name, work in {
        "the model, on an array": lambda own: own.forecast(values, np.array([asked])),
        "forecast.predict, on a data frame": lambda own: forecast.predict(
            own, rows, courses=[course]
        ),
    }.items():
        rates[name] = [_STUDENTS / seconds(lambda o=own, w=work: w(o)) for own in models.values()]
    rows.write_csv(folder / "t.csv")
    with (
        Server(folder / f"data{courses}") as server,
        Client(server.address["http"], server.token) as client,
    ):
        sent = seconds(lambda: server.run("send", folder / "t.csv", "--grades"), 1)
        for method, own in models.items():
            client.add_version("forecast", dump_grades(own), name=method)
        served("embedded", *server.address.values(), server.token, course, rates, calls)
    events = [to_json(grade(c, mark, s)) for s, c, mark in long(rows).rows()]
    poured = seconds(lambda: (pour(deployment, events, "grades"), deployment.settle(900)), 1)
    with Client(deployment.of("training")[0].url, deployment.token) as client:
        for method, own in models.items():
            client.add_version("forecast", dump_grades(own), name=method)
    replica = deployment.of("forecast")[0]
    served("on Redis", replica.url, replica.grpc, deployment.token, course, rates, calls)
    say(f"{courses} courses, {len(events):,} grades. pgmpy: {rival:,.0f} students a second.")
    say(
        f"Grades a second: {len(events) / sent:,.0f} by send, {len(events) / poured:,.0f} by Kafka."
    )
    table = [(n, f"{a:,.0f}", f"{a / rival:,.0f}", f"{b:,.0f}") for n, (a, b) in rates.items()]
    show_table(["Students a second", "two-class", "times pgmpy", "gaussian"], table)
    show_table(["Median ms", "one course, HTTP", "gRPC", "every course", "30 at risk"], calls)


def commands(folder: Path) -> None:
    rows = []
    for students, courses in ((100, 7), (100, 7), (50_000, 60), (500_000, 60)):
        marks(students, courses, _BLANK).write_csv(folder / "t.csv")
        rows.append([f"{students:,} x {courses}"])
        for command in ("fit t.csv --out m", f"forecast m t.csv --out {os.devnull}"):
            start, peak = time.perf_counter(), peak_bytes(f"grades {command}", folder)
            rows[-1].append(f"{time.perf_counter() - start:.1f} s, {peak / 1e9:.2f} GB")
    show_table(["students x courses", "fit", "forecast"], rows[1:])


def main() -> None:
    logging.getLogger("knowtree").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        commands(folder := Path(name))
        with running(folder) as servers:
            for courses in (7, 60):
                with Deployment(servers, folder, session_seconds=10) as deployment:
                    cohort(
                        courses,
                        folder,
                        deployment.scale(ingest=1, belief=1, training=1, forecast=1),
                    )
