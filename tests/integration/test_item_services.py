"""Difficulty and scoring through the commands, the embedded server and Kafka."""

import asyncio
import io
import json
import threading
from contextlib import closing
from dataclasses import replace

import grpc
import polars as pl
import psutil
import pytest

from knowtree import Attributes, Client, Question, difficulty, limits, load, points
from knowtree.errors import NotFoundError, UnavailableError
from knowtree.runtime.live import Live, Loaded
from knowtree.runtime.worker import Worker
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree.v1 import difficulty_pb2, difficulty_pb2_grpc, scoring_pb2, scoring_pb2_grpc
from knowtree_difficulty.predicting import Predictor
from knowtree_difficulty.priors import Priors
from tests.item_builders import TEXTBOOK, questions, smooth_rule
from tests.server import Server, knowtree
from tests.stack.deployment import Deployment
from tests.stack.hosts import until

ITEMS = questions(6, seed=3)
BANK = ITEMS.with_columns(path=pl.lit("T > A"), question_type=pl.lit("single"))
ASKED = [Question(item=r[0], stem=r[1], options=r[2:6], key=r[6]) for r in ITEMS.rows()]


@pytest.fixture(scope="module")
def serving(tmp_path_factory, difficulty_file, points_file):
    options = ("--difficulty", difficulty_file, "--points", points_file)
    with Server(tmp_path_factory.mktemp("items") / "data", *options) as started:
        yield started


def publish(client, course, table, replaces=0):
    return client.publish_course(
        course, table.write_csv().encode(), replaces=replaces, format="csv"
    )


def with_priors(client, course):
    def listed():
        found = client.items(course)
        return found if all(each["source"] == "text" for each in found["items"]) else None

    return until(listed, "the priors", 30)


def test_the_commands_train_and_predict(tmp_path, points_file):
    questions(40).with_columns(pl.col("p_correct").shuffle(2)).write_csv(
        tmp_path / "items.csv", separator=";"
    )
    said = knowtree(
        "difficulty",
        "train",
        "items.csv",
        "--out",
        "d",
        "--encoder",
        "none",
        "--textbook",
        TEXTBOOK,
        cwd=tmp_path,
    )
    assert "The text predicts nothing" in said.stdout and "RMSE" in said.stdout and not said.stderr
    found = pl.read_csv(
        io.StringIO(knowtree("difficulty", "predict", "d", "items.csv", cwd=tmp_path).stdout)
    )
    assert found.columns == ["item", "p_correct", "low", "high"] and len(found) == 40
    smooth_rule(30).with_columns(seconds=999, item="=" + pl.col("item")).write_csv(
        tmp_path / "paper.csv"
    )
    done = knowtree("points", "predict", points_file, "paper.csv", "--total", 100, cwd=tmp_path)
    found = pl.read_csv(io.StringIO(done.stdout))
    assert found.columns == ["item", "points"] and found["points"].sum() == 100
    assert found["item"][0] == "'=i0" and "seconds is outside the training range" in done.stderr


def test_grpc_http_and_the_library_agree(serving, difficulty_file, points_file):
    asked = [*ASKED, Question(item="blank")]
    expected = difficulty.load(difficulty_file).predict(asked)
    paper = [Attributes(**row) for row in smooth_rule(5).drop("points").to_dicts()]
    suggested = points.load(points_file).suggest(paper, 20)
    with Client(serving.address["http"], serving.token) as client:
        assert (client.difficulty(asked), client.points(paper, 20)) == (expected, suggested)
    with grpc.insecure_channel(serving.address["grpc"]) as channel:
        stub, scoring = (
            difficulty_pb2_grpc.DifficultyStub(channel),
            scoring_pb2_grpc.ScoringStub(channel),
        )
        request = difficulty_pb2.Questions(items=[each.model_dump() for each in asked])
        assert stub.Predict(request, metadata=serving.metadata) == difficulty_pb2.Difficulties(
            results=expected
        )
        request = scoring_pb2.SuggestRequest(items=[each.model_dump() for each in paper], total=20)
        assert scoring.Suggest(request, metadata=serving.metadata) == scoring_pb2.Suggestions(
            results=suggested
        )
        summaries = stub.ListSummaries(
            difficulty_pb2.SummariesRequest(chapter="2"), metadata=serving.metadata
        )
        assert [each.title for each in summaries.summaries] == ["Numerical integration"]
        with pytest.raises(grpc.RpcError) as refusal:
            stub.Predict(difficulty_pb2.Questions(items=[{}] * 1001), metadata=serving.metadata)
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert not any(
        "torch" in each.path for each in psutil.Process(serving.process.pid).memory_maps()
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("difficulty", b"\xff{", 422, "not JSON"),
        ("difficulty", b'[{"stem": "a"}, {"steam": "b"}]', 422, "item 2: steam"),
        ("difficulty", b"[%b{}]" % (b"{}," * 1000), 413, "1,000 items"),
        ("points", b'{"p_correct": NaN}', 422, "p_correct"),
        ("points?total=0.5", b"[{}, {}]", 422, "half a point"),
    ],
)
def test_a_bad_request_is_refused(serving, path, body, status, message):
    reply = serving.http.post(path, content=body)
    assert reply.status_code == status and message in reply.json()["error"]


def test_published_text_gets_a_prior_that_the_network_uses(serving, difficulty_file):
    expected = difficulty.predict(difficulty_file, ITEMS)["p_correct"].to_list()
    with Client(serving.address["http"], serving.token) as client:
        publish(client, "bank", BANK)
        listed = with_priors(client, "bank")
        assert [each["predicted"]["p_correct"] for each in listed["items"]] == expected
        assert all(each["points"] for each in listed["items"]) and listed["parameter_version"] == 1
        chances = [client.predict("bank", "s", item)["probability"] for item in ITEMS["item"]]
        assert chances == pytest.approx(expected, abs=0.005)
        bare = json.loads(client.model_file("bank"))
        bare["parameters"] |= {"priors": {}, "slip": 0.05}
        client.publish_model("bank", json.dumps(bare).encode(), replaces=1)
        assert client.items("bank")["items"][0]["predicted"] == listed["items"][0]["predicted"]
        publish(client, "bank", BANK.with_columns(stem=pl.lit("Calculate the curve")), replaces=1)
        assert with_priors(client, "bank")["parameter_version"] == 3
    assert "q5,text,0," in serving.run("items", "--course", "bank").stdout


def test_with_no_model_publishing_works_from_the_competency(server):
    with Client(server.address["http"], server.token) as client:
        publish(client, "no-model", BANK)
        [first, *_] = client.items("no-model")["items"]
        assert (first["source"], first["points"]) == ("competency", None)
        with pytest.raises(NotFoundError, match="--difficulty"):
            client.difficulty(ASKED)


def predictor_of(model):
    models = Live("difficulty", None, None)
    models.loaded["default"] = Loaded("", model)
    return Predictor(models)


def test_concurrent_requests_share_a_batch_and_too_many_are_refused(monkeypatch):
    sizes, busy = [], threading.Event()

    class Slow:
        def predict(self, questions):
            sizes.append(len(questions))
            busy.wait()
            return [question.item for question in questions]

    async def crowd():
        predictor = predictor_of(Slow())
        calls = [asyncio.create_task(predictor.predict([Question(item="first")]))]
        await asyncio.to_thread(until, lambda: sizes, "the first batch")
        calls += [asyncio.create_task(predictor.predict([each])) for each in ASKED]
        await asyncio.sleep(0)
        with pytest.raises(UnavailableError):
            await predictor.predict(ASKED)
        calls.pop().cancel()
        busy.set()
        return [reply["results"] for reply in await asyncio.gather(*calls)]

    monkeypatch.setattr(limits, "WAITING_ITEMS", 10)
    assert asyncio.run(crowd()) == [["first"], *([each.item] for each in ASKED[:5])]
    assert sizes == [1, 5]


def test_a_prediction_that_is_no_number_is_not_stored_and_stops_no_other_course(tmp_path, caplog):
    class Faulty:
        usual = 0.5

        def predict(self, questions):
            share = float("nan") if len(questions) > 1 else 0.5
            shares = dict.fromkeys(("p_correct", "low", "high"), share)
            return [{"item": each.item, "notes": [], **shares} for each in questions]

    async def follow():
        stopping = asyncio.Event()
        predictor = predictor_of(Faulty())
        running = asyncio.create_task(Priors(catalog, worker, predictor).run(stopping))
        await asyncio.to_thread(until, lambda: catalog.pointer("b").parameter_version, "a prior")
        stopping.set()
        await running

    with closing(SqliteBackend(tmp_path / "log")) as log, Worker() as worker:
        catalog = Catalog(log, Artifacts(tmp_path))
        for name, table in (("a", BANK), ("b", BANK[:1])):
            catalog.create(replace(load(table).course, id=name), None, 0)
        asyncio.run(follow())
    assert catalog.pointer("a").parameter_version == 0 and "'a' is passed over" in caplog.text


def test_on_kafka_a_published_item_gets_its_prior_and_points(
    servers, tmp_path, difficulty_file, points_file
):
    def on_topic(count):
        latest = {json.loads(r.key)[1]: r.value for r in deployment.platform.read("items")}
        found = [json.loads(value) for value in latest.values() if value]
        return found if [each["source"] for each in found] == ["text"] * count else None

    settings = {"difficulty": difficulty_file, "points": points_file}
    with Deployment(servers, tmp_path, partitions=2, **settings) as deployment:
        with deployment.scale(ingest=1, belief=1, scoring=1).client() as client:
            publish(client, "bank", BANK)
            deployment.of("ingest")[0].http.put("pin", params={"course": "bank"}).raise_for_status()
            deployment.scale(difficulty=2)
            assert client.courses()["bank"]["parameter_version"] == 0
            deployment.of("ingest")[0].http.put(
                "pin", params={"course": "bank", "pinned": False}
            ).raise_for_status()
            [first, *_] = until(lambda: on_topic(6), "the estimates", 30)
            assert first["points"] and (first["course"], first["parameter_version"]) == ("bank", 1)
            deployment.settle()
            chance = client.predict("bank", "s", first["item"])["probability"]
            assert chance == pytest.approx(first["predicted"]["p_correct"], abs=0.005)
            listed = deployment.run("items", scoring_url=deployment.of("scoring")[0].url)
            assert "q5,text,0," in listed.stdout
            deployment.scale(scoring=0)
            publish(client, "bank", BANK[:4], replaces=1)
            deployment.scale(scoring=1)
            until(lambda: on_topic(4), "the removed items to go", 30)
            assert client.courses()["bank"]["parameter_version"] == 1
        deployment.scale(difficulty=0, scoring=0)
