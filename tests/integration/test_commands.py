import io
import os
import pty
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest

from tests.builders import EXAMPLE
from tests.server import KNOWTREE, knowtree


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    knowtree(
        "simulate",
        EXAMPLE,
        "--students",
        60,
        "--learning",
        0.3,
        "--out",
        "answers.csv",
        "--labels",
        "labels.csv",
        cwd=folder,
    )
    done = knowtree(
        "fit", EXAMPLE, "answers.csv", "--labels", "labels.csv", "--out", "model", cwd=folder
    )
    assert all(
        words in done.stdout
        for words in ("AUC", "log loss", "calibration", "item mean", "Students learn")
    )
    return folder


def table(done):
    return pl.read_csv(io.StringIO(done.stdout))


def on_a_terminal(*arguments, cwd):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*KNOWTREE, *arguments], stdout=theirs, cwd=cwd, env=os.environ | {"COLUMNS": "120"}
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    assert process.wait() == 0
    return shown.decode()


def test_help_imports_no_numeric_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *KNOWTREE[1:], "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "diagnose" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "numba", "polars", "scipy", "torch"}


def test_diagnose_and_predict_write_the_contracts_columns(files):
    knowtree("diagnose", "model", "answers.csv", "--out", "verdicts.csv", cwd=files)
    verdicts = pl.read_csv(files / "verdicts.csv")
    assert (
        ",".join(verdicts.columns) == "student,node,kind,probability,verdict,answers,score,low,high"
    )
    assert verdicts.height == 60 * 77
    predictions = table(knowtree("predict", "model", "answers.csv", cwd=files))
    assert predictions.columns == ["student", "item", "probability"]
    assert predictions.drop("probability").equals(
        pl.read_csv(files / "answers.csv").drop("correct")
    )


def test_a_reader_that_stops_early_causes_no_traceback(files):
    command = [*KNOWTREE, "diagnose", "model", "answers.csv"]
    with subprocess.Popen(
        command, cwd=files, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        assert run.stdout.readline().startswith(b"student,node")
        run.stdout.close()
        assert run.stderr.read() == b""


def test_a_terminal_gets_readable_tables_with_names_as_text(tmp_path):
    (tmp_path / "c.csv").write_text("item,path\nq,[red]Sets[/] > \x1b[2JMaps\n")
    (tmp_path / "a.csv").write_text("student,item,correct\ns,q,1\nt,q,0\n")
    assert "not mastered" in on_a_terminal("diagnose", "c.csv", "a.csv", cwd=tmp_path)
    tree = on_a_terminal("diagnose", "c.csv", "a.csv", "--student", "t", cwd=tmp_path)
    assert "Student t" in tree and "[red]Sets[/]" in tree and "\x1b[2J" not in tree


def test_a_log_with_its_own_column_names_is_both_course_and_answers(tmp_path):
    rows = "Who;Question;Mark;Topic;Subtopic\n1;7;1;Álgebra;Sets\n"
    rows += "2;7;0;Álgebra;Maps\n2;8;1;Álgebra;Maps\n"
    (tmp_path / "log.csv").write_text(rows, "cp1252")
    names = ["student=Who", "item=Question", "correct=Mark", "path=Topic", "path=Subtopic"]
    done = knowtree(
        "diagnose", "log.csv", "log.csv", *(f"--column={name}" for name in names), cwd=tmp_path
    )
    assert table(done).filter(node="Álgebra > Sets")["answers"].to_list() == [1, 1]
    assert table(done).filter(node="Álgebra > Maps")["answers"].to_list() == [1, 2]
    assert table(done).filter(node="Álgebra")["answers"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diagnose model missing.csv", "cannot read missing.csv"),
        ("diagnose model labels.csv --out model.csv", "no column 'item'"),
        ("diagnose model answers.csv --student nobody --out model.csv", "'nobody'"),
        ("diagnose model answers.csv --out answers.csv", "already used"),
        ("diagnose model answers.csv --column pupil=x", "FIELD=NAME"),
        ("diagnose model answers.csv --encoding klingon", "klingon"),
        ("fit model answers.csv --out m --levels 1", "levels must be"),
        ("send answers.csv", "no server is running"),
    ],
)
def test_a_mistake_gets_a_message_and_loses_nothing(files, arguments, message):
    (files / "model.csv").write_text("earlier results")
    assert message in knowtree(*arguments.split(), cwd=files, check=False).stderr
    assert (files / "model.csv").read_text() == "earlier results"


def test_a_sent_file_gives_the_offline_diagnosis_and_sending_again_changes_nothing(
    server, course, files
):
    server.run("publish", files / "model", "--course", course)
    for name, *flags in (("answers.csv",), ("labels.csv", "--labels")):
        assert (
            " accepted, 0 duplicate, 0 conflict, 0 rejected"
            in server.run("send", files / name, "--course", course, *flags).stdout
        )
        (copy := files / "copy.csv").write_text((files / name).read_text().replace(",", ";"))
        again = server.run("send", copy, "--course", course, *flags).stdout
        assert again.startswith("0 accepted") and "0 conflict, 0 rejected" in again
    offline = table(
        knowtree("diagnose", "model", "answers.csv", "--labels", "labels.csv", cwd=files)
    )
    for (student,), rows in offline.group_by("student"):
        live = server.profile(course, student).values()
        assert [n["probability"] for n in live] == pytest.approx(
            rows["probability"].to_list(), abs=1e-9
        )
        assert [n["verdict"] for n in live] == rows["verdict"].to_list()


def test_next_weeks_undated_file_is_new_and_later(server, course, tmp_path):
    for week, correct in enumerate((0, 1, 0)):
        (path := tmp_path / "week.csv").write_text(f"student,bis-1,rk-{week + 1}\ns,{correct},1\n")
        assert server.run("send", path, "--course", course).stdout.startswith("2 accepted")
        assert (server.profile(course)["bis-1"]["probability"] > 0.5) == correct


def test_a_later_dated_matrix_fades_an_earlier_one(server, course, files, tmp_path):
    server.run("publish", files / "model", "--course", course)
    exams = [("2026-01-05", "bis-1", "bis-2", 0), ("2026-02-05", "bis-3", "bis-4", 1)]
    rows = ["student,item,correct,answered_at,attempt"]
    for day, first, second, correct in exams:
        matrix = f"student,answered_at,{first},{second}\ns,{day},{correct},{correct}\n"
        (tmp_path / "exam.csv").write_text(matrix)
        server.run("send", tmp_path / "exam.csv", "--course", course)
        rows += [f"s,{item},{correct},{day},{day}" for item in (first, second)]
    (tmp_path / "both.csv").write_text("\n".join(rows))
    offline = table(knowtree("diagnose", files / "model", tmp_path / "both.csv"))
    live = [node["probability"] for node in server.profile(course).values()]
    assert live == pytest.approx(offline["probability"].to_list(), abs=1e-9)


def test_send_reports_bad_rows_and_sends_the_rest(server, course, tmp_path):
    rows = [
        f"s,bis-1,1,2026-01-05,{course}",
        f"s,nope,1,2026-01-05,{course}",
        "s,bis-1,1,2026-01-05,gone",
        f"s,bis-2,0,2026-01-06,{course}",
    ]
    for sent, statuses in ((3, ["accepted"]), (4, ["duplicate", "accepted"])):
        (tmp_path / "a.csv").write_text(
            "\n".join(["student,item,correct,answered_at,course", *rows[:sent]])
        )
        done = server.run(
            "send", tmp_path / "a.csv", "--out", tmp_path / "results.csv", check=False
        )
        assert (
            "line 3: unknown item 'nope'" in done.stderr
            and "line 4: unknown course 'gone'" in done.stderr
        )
        assert pl.read_csv(tmp_path / "results.csv")["status"].to_list() == [
            statuses[0],
            "rejected",
            "rejected",
            *statuses[1:],
        ]
    server.run("profile", "s", "--course", course, "--out", tmp_path / "profile.csv")
    assert pl.read_csv(tmp_path / "profile.csv")["answers"][0] == 2


def test_a_second_server_and_a_wrong_token_are_refused(server, tmp_path):
    assert "another server is using" in server.run("serve", "--port", 0, check=False).stderr
    port = server.address["grpc"].split(":")[1]
    assert (
        "cannot listen"
        in knowtree(
            "serve", "--data", tmp_path, "--port", 0, "--grpc-port", port, check=False
        ).stderr
    )
    assert "refused the token" in server.run("profile", "s", "--token", "wrong", check=False).stderr
