import signal
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest

from knowtree.errors import KnowtreeError
from knowtree.storage import backups
from tests.builders import statement, voiding
from tests.processes import start
from tests.server import Server, knowtree
from tests.stack.hosts import until


def test_a_running_servers_backup_restores_to_identical_profiles(server, course, answer, tmp_path):
    leaver, id_, data = f"leaver-{uuid4()}", str(uuid4()), tmp_path / "data"
    server.submit(
        [answer(f"bis-{n}", n, student=s, correct=n > 1) for n in (1, 2) for s in ("s", leaver)]
    )
    server.http.post("xapi/statements", json=statement(course, "bis-3", id=id_)).raise_for_status()
    server.http.post("reset-mastery", params={"course": course}).raise_for_status()
    before = server.get("profile", course=course, student="s")
    server.run("backup", file := tmp_path / "backup.zip")
    server.http.delete("student", params={"student": leaver}).raise_for_status()
    [lost] = server.submit([answer("rk-1")])
    assert "would come back" in knowtree("restore", file, "--data", data, check=False).stderr
    data.mkdir()
    (data / backups.ERASURES).write_bytes((server.data / backups.ERASURES).read_bytes())
    knowtree("restore", file, "--data", data)
    with Server(data) as restored:
        assert restored.get("profile", course=course, student="s") == before
        assert restored.get("student", student=leaver)["events"] == []
        restored.http.post("xapi/statements", json=voiding(id_)).raise_for_status()
        assert restored.profile(course)["(course)"]["answers"] == 2
        [_, newer] = restored.submit([answer("rk-2"), answer("rk-3")])
        for name in ("after", "position"):
            asked = {"course": course, "student": "s", name: lost["position"]}
            assert restored.http.get("profile", params=asked).status_code == 404
            assert restored.profile(course, **{name: newer["position"]})["rk-3"]["answers"] == 1
        then = restored.get("profile", course=course, student="s", position=before["position"])
        assert then == before
        assert "FIX" not in restored.run("doctor").stdout
    with pytest.raises(KnowtreeError, match="has a log already"):
        backups.restore_folder(file, data)
    whole = file.read_bytes()
    for damaged in (whole[:-30], whole[:999] + bytes(20) + whole[1019:]):
        file.write_bytes(damaged)
        with pytest.raises(KnowtreeError, match="not a whole"):
            backups.restore_folder(file, tmp_path / "other", no_later_erasures=True)
    assert not (tmp_path / "other").exists()


def test_a_backup_that_is_stopped_leaves_no_copy(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    data.mkdir()
    out.mkdir()
    with closing(sqlite3.connect(data / backups.DATABASE)) as database:
        # The lock holds the backup up once it has made its two temporary files.
        database.execute("BEGIN EXCLUSIVE")
        process = start(["backup", out / "backup.zip", "--data", data])
        until(lambda: len(list(out.iterdir())) == 2, "the backup to begin")
        process.send_signal(signal.SIGTERM)
    assert process.wait(60) != 0
    assert list(out.iterdir()) == []
