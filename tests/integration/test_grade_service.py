"""Forecasts through the commands and the embedded server, on simulated students."""

import io

import grpc
import polars as pl
import pytest

from knowtree import Client, Grade, KnowtreeError, forecast
from knowtree.errors import NotFoundError
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.v1 import forecast_pb2, forecast_pb2_grpc, ingest_pb2, ingest_pb2_grpc
from tests.grade_builders import SEVEN, grade, marks
from tests.server import knowtree

NAME = "school"


@pytest.fixture(scope="module")
def model():
    return forecast.fit(marks(200, 5)).model


@pytest.fixture(scope="module")
def client(server, model):
    with Client(server.address["http"], server.token) as client:
        client.add_version("forecast", dump_grades(model), name=NAME)
        yield client


def test_the_commands_fit_forecast_and_draw(tmp_path):
    rows = marks(80, 4, blank=0.2).rename({"c00": "=cmd"})
    rows.write_csv(tmp_path / "t.csv")
    said = knowtree(
        *["grades", "fit", "t.csv", "--out", "m", "--threshold", "c01=99.5"], cwd=tmp_path
    )
    assert all(name in said.stdout for name in ("base rate", "logistic regression", "two-class"))
    assert (
        said.stderr == "note: nobody reaches the threshold, so its forecasts say little, in 'c01'\n"
    )
    found = pl.read_csv(
        io.StringIO(knowtree("grades", "forecast", "m", "t.csv", cwd=tmp_path).stdout)
    )
    own = forecast.predict(tmp_path / "m", rows)
    assert found.equals(own.with_columns(pl.col("course").replace("=cmd", "'=cmd")))
    knowtree("grades", "draw", "m", "--out", "n.svg", cwd=tmp_path)
    assert "=cmd" in (tmp_path / "n.svg").read_text()
    knowtree("grades", "export", "m", "--out", "n.bif", cwd=tmp_path)
    assert not knowtree(
        *["grades", "import", "n.bif", "--out", "back", "--threshold", "80"], cwd=tmp_path
    ).stderr
    assert "=cmd" in forecast.load(tmp_path / "back").courses


def test_the_sources_tables_give_07441_over_grpc(server, tmp_path):
    forecast.save(forecast.import_bif(SEVEN, 1), tmp_path / "m")
    assert (
        "is live"
        in server.run("models", "add", "forecast", tmp_path / "m", "--name", "seven").stdout
    )
    with grpc.insecure_channel(server.address["grpc"]) as channel:
        stub, own = forecast_pb2_grpc.ForecastStub(channel), {"metadata": server.metadata}

        def chance(**query):
            request = forecast_pb2.ForecastRequest(name="seven", courses=["R"], **query)
            return stub.Predict(request, **own).results[0].probability

        assert round(chance(grades={"Pr": "1"}), 4) == 0.7441
        assert chance(grades={"A": "1", "H": "0"}) == pytest.approx(0.5)
        sent = ingest_pb2.Grade(
            id="1", course="Pr", student="liu", grade="1", graded_at={"seconds": 9}
        )
        ingest_pb2_grpc.IngestStub(channel).SubmitGrades(ingest_pb2.Grades(grades=[sent]), **own)
        assert round(chance(student="liu"), 4) == 0.7441
        request = forecast_pb2.RiskRequest(name="seven", course="R", below=0.8, students=["liu"])
        assert stub.ListAtRisk(request, **own).results[0].drivers[0].course == "Pr"
        with pytest.raises(grpc.RpcError, match="'85' is not a grade of 'Pr'"):
            chance(grades={"Pr": "85"})


def test_a_cohort_query_gives_the_offline_forecasts_lowest_first(server, client, model, tmp_path):
    rows = marks(1200, 5, blank=0.3, seed=5).with_columns(name=pl.lit("Li"))
    rows = rows.filter(pl.any_horizontal(pl.col("^c.*$").is_not_null()))
    rows.write_csv(tmp_path / "t.csv")
    assert "'name'" in server.run("send", tmp_path / "t.csv", "--grades").stderr
    assert server.run("send", tmp_path / "t.csv", "--grades").stdout.startswith("0 accepted")
    own = forecast.predict(model, rows, courses=["c04"], explain=True)
    low = own.filter(pl.col("probability") < 0.3).sort("probability", "student")
    found = client.at_risk("c04", below=0.3, limit=10, name=NAME)
    assert (found["students"], found["at_risk"]) == (len(own), len(low)) and len(low) > 10
    said = server.run(*f"grades at-risk c04 --below 0.3 --limit 10 --name {NAME}".split()).stdout
    assert pl.read_csv(io.StringIO(said)).equals(low.drop("course").head(10))
    worst = low["student"][0]
    client.submit([Grade(**grade("c04", 50, worst))])
    assert client.at_risk("c04", below=0.3, name=NAME)["at_risk"] == len(low) - 1
    client.erase(low["student"][1])
    assert client.at_risk("c04", name=NAME)["results"][0]["student"] == low["student"][2]
    assert client.at_risk("c04", students=[], name=NAME)["students"] == 0


def test_duplicates_revisions_voids_and_erasure(server, client):
    def chance(student=None, **grades):
        found = client.forecast(student, grades=grades, courses=["c04"], name=NAME)
        return found["results"][0]["probability"]

    own = {"student": "regraded", "id": "1"}
    events = [
        grade("c00", 90, revision=1, **own),
        grade("c00", 40, **own),
        grade("c00", "90", revision=1, **own),
        grade("c01", None, voided=True, revision=1, **own),
        grade("c01", 20, **own),
        grade("c02", None, **own),
        grade("c02", True, **own),
        grade("c03", "great", **own),
    ]
    statuses = [receipt["status"][0] for receipt in server.submit(events, "grades")]
    assert "".join(statuses) == "aadaarra"
    assert chance("regraded") == chance(c00=90) > chance() > chance("regraded", c00=40)
    assert "'great' in 'c03'" in client.forecast("regraded", name=NAME)["notes"][0]
    assert [each["kind"] for each in client.export("regraded")["events"]] == ["grade"] * 5
    client.erase("regraded")
    assert chance("regraded") == chance()
    assert client.submit([Grade(**events[0])])[0]["status"] == "rejected"


def test_what_is_unknown_is_named(client):
    with pytest.raises(NotFoundError, match="unknown course 'Art'"):
        client.forecast(grades={"Art": 5}, name=NAME)
    with pytest.raises(NotFoundError, match="no forecast model 'other'"):
        client.at_risk("c00", name="other")
    with pytest.raises(NotFoundError, match="no position"):
        client.forecast("s", after=10**9, name=NAME)
    with pytest.raises(KnowtreeError, match="not a knowtree-grades file"):
        client.add_version("forecast", b"{}")
