"""Data as format 1 wrote it, from simulated students. The fixtures are never regenerated."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import knowtree
from tests.builders import ROOT, event
from tests.server import Server

STORED = ROOT / "tests" / "fixtures" / "format-1"


def test_a_data_folder_and_a_model_of_format_1_open_whole(tmp_path):
    shutil.copytree(STORED / "artifacts", tmp_path / "artifacts")
    with closing(sqlite3.connect(tmp_path / "knowtree.sqlite")) as database:
        database.executescript((STORED / "knowtree.sql").read_text())
    replies = json.loads((STORED / "replies.json").read_text())
    with Server(tmp_path) as server:
        profile = server.get("profile", course="course", student="s")
        assert profile.pop("nodes") == [pytest.approx(n) for n in replies["profile"].pop("nodes")]
        assert profile == replies["profile"]
        prediction = server.get("prediction", course="course", student="s", item="A0")
        assert prediction == pytest.approx(replies["prediction"])
        assert server.submit([event("B0", 4)]) == [{"status": "duplicate", "position": 5}]
        (tmp_path / "live.json").write_text(json.dumps(server.get("model", course="course")))
    assert (
        knowtree.load(STORED / "model.json").parameters
        == knowtree.load(tmp_path / "live.json").parameters
    )
