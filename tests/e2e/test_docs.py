"""The examples in the docs run as they are written."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import knowtree
from knowtree import papers
from tests import server as command
from tests.builders import EXAMPLE, ROOT, from_yaml
from tests.server import Server
from tests.stack import programs


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_python_page(clone, capsys):
    exec(blocks("python.md", "python"), {})
    assert "Bisection" in capsys.readouterr().out


def test_the_teaching_page(clone, capsys):
    exec(blocks("teaching.md", "python"), {})
    assert "'weight': -" in capsys.readouterr().out


def test_the_scores_and_papers_pages(clone, capsys):
    exec(blocks("scores.md", "python") + blocks("papers.md", "python"), {})
    assert {"'scaled':", "p_pass"} <= set(capsys.readouterr().out.split())
    (clone / "blueprint.yaml").write_text(blocks("papers.md", "yaml"))
    assert len(papers.assemble(EXAMPLE, "blueprint.yaml").items) == 24
    plan = knowtree.Plan.model_validate_json(blocks("teaching.md", "json").split("\n\n")[0])
    assert knowtree.Belief(knowtree.load(EXAMPLE)).next_item(plan)["item"]


def test_the_difficulty_and_points_pages(clone, capsys):
    exec(blocks("difficulty.md", "python"), {})
    assert "'chapter': '1-root-finding'" in capsys.readouterr().out
    exec(blocks("points.md", "python"), {})
    assert capsys.readouterr().out == "[2.5, 7.5]\n"
    assert from_yaml(blocks("items.md", "yaml")).model.course.details["bis-9"]["stem"]


def test_the_grades_and_training_pages(clone, capsys):
    exec(blocks("grades.md", "python"), {})
    assert capsys.readouterr().out.endswith("0.7441\n")
    assert knowtree.JobRequest.model_validate_json(blocks("training.md", "json")).id == "autumn-1"


def test_the_yaml_course():
    imported = from_yaml(blocks("files.md", "yaml"))
    assert (list(imported.model.course.items), imported.notes) == (["lin-1", "lin-2", "lin-3"], [])


def test_the_kafka_and_client_pages(clone, services, monkeypatch, capsys):
    ingest, belief = services.of("ingest")[0], services.of("belief")[0]
    variables = services.variables(url=ingest.url, belief_url=belief.url, ingest_grpc=ingest.grpc)
    path = f"{Path(programs.needed('grpcurl')).parent}{os.pathsep}{os.environ['PATH']}"
    for name, value in (variables | {"PATH": path, "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    shown = subprocess.check_output(["bash", "-ec", blocks("kafka.md", "sh")], text=True)
    assert '"verdict":"mastered","answers":1' in shown
    exec(blocks("kafka.md", "python"), {})
    assert "('item', 'bis-1'): 'mastered'" in capsys.readouterr().out
    assert knowtree.Verdicts().add(b"key", blocks("kafka.md", "json").encode()).position == 17
    exec(blocks("client.md", "python"), {})
    assert capsys.readouterr().out.startswith("uncertain 0.")


def test_the_walk_through(clone, monkeypatch, capsys):
    with Server(clone / "knowtree-data") as server:
        for line in filter(None, blocks("walk-through.md", "sh").splitlines()):
            command.knowtree(*line.split()[1:], cwd=clone)
        monkeypatch.setenv("KNOWTREE_URL", server.address["http"])
        exec(blocks("walk-through.md", "python"), {})
    assert capsys.readouterr().out.endswith("Work on: Newton's method\n")


def test_the_curl_examples(clone):
    with Server(clone / "knowtree-data") as server:
        variables = os.environ | {"KNOWTREE_URL": server.address["http"], "no_proxy": "127.0.0.1"}
        subprocess.run(["bash", "-ec", blocks("server.md", "sh")], env=variables, check=True)
        assert server.profile("nm", "s1")["bis-1"]["verdict"] == "mastered"
