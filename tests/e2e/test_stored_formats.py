"""Data as each format wrote it, all of it made up. The fixtures are never regenerated."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import ExitStack, closing

import polars as pl
import pytest

import knowtree
from knowtree import difficulty, points
from knowtree.contracts.events import canonical
from knowtree.errors import NotFoundError, UnavailableError
from knowtree.evidence.entries import course_ref, event_of, unpack_outcome
from knowtree.items.standing import estimates
from knowtree.runtime.backends import opened
from knowtree.runtime.credentials import subject_id
from knowtree.storage import backups
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.erasures import ErasureFile
from knowtree.storage.interfaces import entries_of
from knowtree.storage.kafka import progress
from knowtree.storage.kafka.index import KafkaIndex
from knowtree.storage.sqlite import schema
from knowtree.storage.sqlite.log import SqliteBackend
from knowtree_ingest.claims import Claim, Claims
from tests.builders import ROOT, event
from tests.server import Server
from tests.stack.deployment import Deployment

STORED = ROOT / "tests" / "fixtures" / "format-1"
TRAINED = STORED.with_name("format-3")


def restore(deployment, records):
    for name, partition, key, value, headers in records:
        deployment.platform.produce(
            [bytes.fromhex(value)],
            name,
            partition=partition,
            key=key and bytes.fromhex(key),
            headers=[(header, text.encode()) for header, text in headers],
        )


def unscored(nodes):
    """As profiles were before they had scores."""
    return [{k: v for k, v in node.items() if k not in ("score", "low", "high")} for node in nodes]


def unpack(stored, folder):
    shutil.copytree(stored / "artifacts", folder / "artifacts")
    with closing(sqlite3.connect(folder / "knowtree.sqlite")) as database:
        database.executescript((stored / "knowtree.sql").read_text())


def test_a_data_folder_and_a_model_of_format_1_open_whole(tmp_path):
    unpack(STORED, tmp_path)
    replies = json.loads((STORED / "replies.json").read_text())
    with Server(tmp_path) as server:
        profile = server.get("profile", course="course", student="s")
        assert unscored(profile.pop("nodes")) == [
            pytest.approx(n) for n in replies["profile"].pop("nodes")
        ]
        assert profile == replies["profile"]
        prediction = server.get("prediction", course="course", student="s", item="A0")
        assert prediction == pytest.approx(replies["prediction"])
        assert server.submit([event("B0", 4)]) == [{"status": "duplicate", "position": 5}]
        (tmp_path / "live.json").write_text(json.dumps(server.get("model", course="course")))
    assert (
        knowtree.load(STORED / "model.json").parameters
        == knowtree.load(tmp_path / "live.json").parameters
    )


def test_erasure_markers_of_format_1_still_hold():
    erasures = ErasureFile(STORED / "erasures.json")
    assert "erased" in erasures and "s" not in erasures


def test_kafka_topics_of_format_1_open_whole(servers, tmp_path):
    """They hold the same events as the data folder, and an erased student's."""
    stored = json.loads((STORED / "topics.json").read_text())
    expected = json.loads((STORED / "replies.json").read_text())["profile"]
    settings = {"secret": stored["secret"], "artifacts": str(STORED / "artifacts")}
    with Deployment(servers, tmp_path, partitions=3, founded=False, **settings) as deployment:
        restore(deployment, stored["records"])
        deployment.platform.rewind("belief", "evidence", 3, stored["note"])
        with deployment.scale(ingest=1, belief=1).client() as client:
            deployment.settle()
            profile = client.profile("course", "s")
            assert unscored(profile.pop("nodes")) == [
                pytest.approx(node) for node in expected.pop("nodes")
            ]
            assert profile | {"position": 0} == expected | {"position": 0}
            assert client.export("erased")["events"] == []
        assert (
            "a/0/7,2026-03-02T09:00:00+00:00,a reason,{"
            in deployment.run("rejected", "list").stdout
        )


def test_a_model_of_format_2_and_bundles_of_format_1_give_the_same_results():
    folder = STORED.with_name("format-2")
    replies = json.loads((folder / "replies.json").read_bytes())
    asked = [knowtree.Question(**fields) for fields in replies["questions"]]
    found = {
        name: difficulty.load(folder / f"{name}.zip").predict(asked)
        for name in ("encoder", "vectors")
    }
    found["items"] = estimates(
        knowtree.load(folder / "model.json"), points.load(folder / "points.zip")
    )
    for name, results in found.items():
        for result, stored in zip(results, replies[name], strict=True):
            near = {k: pytest.approx(v, abs=2e-3) for k, v in stored.items() if type(v) is float}
            assert result == stored | near


@pytest.mark.parametrize("folder", ["format-3", "format-6"])
def test_a_model_gives_the_beliefs_that_it_gave_as_answers_faded(folder, tmp_path):
    """The answers have repeats, overlapping attempts, practice, ties and long gaps."""
    stored = json.loads((STORED.with_name(folder) / "fading-replies.json").read_text())
    model = knowtree.load(STORED.with_name(folder) / "fading-model.json")
    knowtree.save(model, tmp_path / "again.json")
    assert knowtree.load(tmp_path / "again.json") == model
    belief = knowtree.Belief(model)
    for fields in stored["answers"]:
        belief.add(knowtree.Answer(course="course", student="s", **fields))
        belief.profile()
    assert unscored(belief.profile()) == [
        pytest.approx(node, abs=1e-12) for node in stored["profile"]
    ]
    predictions = {item: belief.predict(item) for item in model.course.items}
    assert predictions == pytest.approx(stored["predictions"], abs=1e-12)


def trained_replies(belief, forecaster, training):
    """From factors, both grade networks, logged grades, the registry and a job."""
    versions, [job] = training.versions(), training.jobs()
    return {
        "profile": [node["probability"] for node in belief.profile("c", "s")["nodes"]],
        "forecasts": [
            own["probability"]
            for name in ("default", "seven")
            for own in forecaster.forecast("s", name=name)["results"]
        ],
        "versions": [[v.version, v.live, v.numbers, v.record and v.record.job] for v in versions],
        "job": [job.id, job.state, job.request.settings.table],
    }


def assert_as_stored(found):
    stored = json.loads((TRAINED / "replies.json").read_text())
    assert found == stored | {
        name: pytest.approx(stored[name]) for name in ("profile", "forecasts")
    }


def test_a_data_folder_of_format_2_with_models_of_format_3_opens_whole(tmp_path):
    unpack(TRAINED, tmp_path)
    with (
        Server(tmp_path) as server,
        knowtree.Client(server.address["http"], server.token) as client,
    ):
        assert_as_stored(trained_replies(client, client, client))


def test_grades_jobs_and_the_registry_on_kafka_open_whole(servers, tmp_path):
    stored = json.loads((TRAINED / "topics.json").read_text())
    settings = {"secret": stored["secret"], "artifacts": str(TRAINED / "artifacts")}
    with Deployment(servers, tmp_path, partitions=1, founded=False, **settings) as deployment:
        restore(deployment, stored["records"])
        replicas = deployment.scale(belief=1, forecast=1, training=1).replicas
        deployment.settle()
        with ExitStack() as stack:
            clients = [
                stack.enter_context(knowtree.Client(r.url, deployment.token)) for r in replicas
            ]
            assert_as_stored(trained_replies(*clients))


ENROLLED = STORED.with_name("format-4")


def assert_enrolled(client):
    rows = client.class_view("course", "B")["rows"]
    assert [(r["name"], r["groups"], r["cells"][0]["answers"]) for r in rows] == [
        ("名", ["B", "C"], 1)
    ]
    assert [own["group"] for own in client.groups("course")["groups"]] == ["B", "C"]


def test_rosters_open_whole_from_a_data_folder_of_format_3(tmp_path):
    unpack(ENROLLED, tmp_path)
    with (
        Server(tmp_path) as server,
        knowtree.Client(server.address["http"], server.token) as client,
    ):
        assert_enrolled(client)


def test_rosters_open_whole_on_kafka(servers, tmp_path):
    stored = json.loads((ENROLLED / "topics.json").read_text())
    settings = {"secret": stored["secret"], "artifacts": str(ENROLLED / "artifacts")}
    with Deployment(servers, tmp_path, partitions=1, founded=False, **settings) as deployment:
        restore(deployment, stored["records"])
        [belief] = deployment.scale(belief=1).replicas
        deployment.settle()
        with knowtree.Client(belief.url, deployment.token) as client:
            assert_enrolled(client)


def check_the_statements_of_format_5(index):
    answered, voided = (f"11111111-1111-4111-8111-11111111111{n}" for n in "12")
    claims, other = Claims(index), Claim(b"other", "c", "t")
    first, second = claims.make([(answered, other), (voided, other)])
    assert (first.first.course, first.first.student, first.voided) == ("c", "s", False)
    assert second == (other, True)


def test_an_embedded_backup_of_format_5_opens_whole(tmp_path):
    backups.restore_folder(
        ROOT / "tests" / "fixtures" / "format-5" / "embedded.zip", tmp_path, no_later_erasures=True
    )
    with closing(SqliteBackend(tmp_path / backups.DATABASE)) as log:
        [[entry]] = entries_of(log, "c", ["s"])
        course = Catalog(log, Artifacts(tmp_path / "artifacts")).model("c").course
        assert event_of("c", "s", entry).item in course.items
        check_the_statements_of_format_5(log)


def test_a_kafka_backup_of_format_5_opens_whole(servers, tmp_path):
    async def check():
        async with opened(deployment.parsed()) as backends:
            assert list(backends.catalog().model("c").course.items) == ["q1", "q2"]
            index = KafkaIndex(backends.cluster, backends.redis)
            await asyncio.to_thread(check_the_statements_of_format_5, index)

    with Deployment(servers, tmp_path, partitions=1, founded=False, secret="s" * 32) as deployment:
        file = ROOT / "tests" / "fixtures" / "format-5" / "kafka.zip"
        restoring = ("topics", "restore", file, deployment.settings["prefix"])
        assert "would come back" in deployment.run(*restoring, check=False).stderr
        done = deployment.run(*restoring, "--no-later-erasures")
        assert "Restored 1 events" in done.stdout
        asyncio.run(check())


def test_a_model_of_format_7_remembers_its_quizzes():
    course = knowtree.load(STORED.with_name("format-7") / "model.json").course
    assert course.quizzes == {"quiz 1": {"1": "A1", "2": "", "3": "B0"}}
    assert list(course.items) == ["A0", "A1", "B0", "B1"]


def test_a_model_of_format_8_keeps_its_items_competencies_and_gives_the_same_verdicts():
    folder = STORED.with_name("format-8")
    model = knowtree.load(folder / "model.json")
    assert [model.course.paths[n] for n in model.course.nodes[-1].competencies] == [
        "T > C",
        "T > A",
    ]
    found = knowtree.diagnose(model, folder / "answers.csv")
    expected = pl.read_csv(folder / "diagnosis.csv")
    assert found["verdict"].to_list() == expected["verdict"].to_list()
    assert found["probability"].to_list() == pytest.approx(
        expected["probability"].to_list(), abs=1e-9
    )


def test_a_log_of_entries_of_format_9_opens_whole(tmp_path):
    """It has every kind of event, a conflict, a revision, and an erased student's last position."""
    folder = STORED.with_name("format-9")
    unpack(folder, tmp_path)
    replies = json.loads((folder / "replies.json").read_text())
    with Server(tmp_path) as server:
        profile = server.get("profile", course="course", student="s")
        assert unscored(profile.pop("nodes")) == [
            pytest.approx(n) for n in replies["profile"].pop("nodes")
        ]
        assert profile == replies["profile"]
        assert server.get("student", student="s") == replies["export"]
        assert server.submit([event("A0")]) == [{"status": "duplicate", "position": 1}]


@pytest.mark.parametrize("folder", ["format-1", "format-3", "format-4"])
def test_every_event_of_a_log_of_json_becomes_an_entry_at_its_position(folder, tmp_path):
    unpack(STORED.with_name(folder), tmp_path)
    with closing(sqlite3.connect(tmp_path / backups.DATABASE)) as old:
        [(end,)] = old.execute("SELECT max(position) FROM evidence")
        query = (
            "SELECT position, course, student, payload, key FROM evidence WHERE payload NOT NULL"
        )
        rows = old.execute(query).fetchall()
    with closing(SqliteBackend(tmp_path / backups.DATABASE)) as log:
        assert rows and log.reached("course", "s") == end
        for position, course, student, payload, key in rows:
            [entries] = entries_of(log, course, [student])
            [entry] = [entry for entry in entries if entry.position == position]
            assert canonical(event_of(course, student, entry)) == payload
            assert unpack_outcome(entry.outcome).key.hex() == key


def test_a_migration_that_is_cut_short_leaves_the_log_as_it_was(tmp_path, monkeypatch):
    unpack(STORED, tmp_path)
    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(schema, "INSERT", "INSERT INTO nowhere VALUES (?, ?, ?, ?, ?, ?, ?, ?)")
        SqliteBackend(tmp_path / backups.DATABASE)
    with closing(SqliteBackend(tmp_path / backups.DATABASE)) as log:
        assert len(entries_of(log, "course", ["s"])[0]) >= 5


def test_models_of_format_10_keep_their_scale_their_cohorts_and_their_facts():
    folder = STORED.with_name("format-10")
    found = knowtree.results(folder / "model.json", folder / "answers.csv", cohort="2026")
    expected = pl.read_csv(folder / "results.csv").to_dicts()
    assert found.to_dicts() == [pytest.approx(row) for row in expected]
    found = difficulty.predict(folder / "difficulty.zip", folder / "items.csv")
    expected = pl.read_csv(folder / "difficulties.csv")
    assert found.select(expected.columns).rows() == [pytest.approx(row) for row in expected.rows()]


def check_format_11(log, catalog):
    course = catalog.model("c").course
    assert course.statuses == {"q2": "field_test", "q3": "retired"}
    assert course.nodes[course.items["q1"]].elements[0].key == ("b", "c")
    assert (
        catalog.states.of("c") == "closed" and catalog.is_deleted("gone") and "gone" not in catalog
    )
    assert list(log.notebook.withdrawn) == [subject_id("leaver")]
    with pytest.raises(NotFoundError, match="restored"):
        catalog.numbering.logged(2)


def test_a_restored_data_folder_of_format_11_opens_whole(tmp_path):
    folder = STORED.with_name("format-11")
    unpack(folder, tmp_path)
    shutil.copy(folder / "erasures.json", tmp_path)
    with closing(SqliteBackend(tmp_path / backups.DATABASE)) as log:
        check_format_11(log, Catalog(log, Artifacts(tmp_path / "artifacts")))
        [entries] = entries_of(log, "c", ["s"])
        shown = [log.notebook.numbering.shown(entry.position) for entry in entries]
        assert shown == json.loads((folder / "positions.json").read_text())


def test_a_catalog_of_format_11_opens_whole(servers, tmp_path):
    async def check():
        async with opened(deployment.parsed()) as backends:
            check_format_11(backends.log, backends.catalog())

    folder = STORED.with_name("format-11")
    stored = json.loads((folder / "topics.json").read_text())
    settings = {"secret": stored["secret"], "artifacts": str(folder / "artifacts")}
    with Deployment(servers, tmp_path, partitions=1, founded=False, **settings) as deployment:
        restore(deployment, stored["records"])
        asyncio.run(check())
    assert progress.parse(3, stored["note"]).waiting == (course_ref("c").decode(),)
