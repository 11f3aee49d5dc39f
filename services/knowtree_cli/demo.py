"""The demo, which runs each command as a user would."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from knowtree_cli.options import needs
from knowtree_cli.stopping import stop_as_on_ctrl_c

_EXAMPLES = "knowtree_examples"
KNOWTREE = [sys.executable, "-m", "knowtree_cli"]
NEXT = """
Every student above is simulated. With your own files (in a clone, . .venv/bin/activate first):

  knowtree fit course.csv answers.csv --out model.json
  knowtree diagnose model.json answers.csv --out verdicts.csv
  knowtree report model.json answers.csv --out report.html

course.csv has the columns item,path, with paths like "Algebra > Equations > Solve linear".
answers.csv has student,item,correct, or is a matrix of students by items. See docs/files.md.

To go live, run `knowtree serve`, then `knowtree publish model.json` and
`knowtree send answers.csv`. See docs/server.md. The console's Start page does the same with no
terminal; what you add to this demo's is deleted when it stops."""


def step(folder: Path, why: str, command: str) -> None:
    print(f"\n# {why}\n$ knowtree {command}", flush=True)
    if subprocess.run([*KNOWTREE, *shlex.split(command)], cwd=folder).returncode:
        sys.exit("The demo has stopped at that step.")


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    command = ["serve", "--port", "0", "--grpc-port", "0", *options]
    print(f"\n# Start the server\n$ knowtree {shlex.join(command)} &", flush=True)
    server = subprocess.Popen([*KNOWTREE, *command], cwd=folder)
    try:
        while not (folder / "knowtree-data" / "address.json").exists():
            if server.poll() is not None:
                sys.exit("The server did not start.")
            time.sleep(0.1)
        yield server
    finally:
        server.terminate()
        server.wait()


def _tour(folder: Path) -> None:
    (folder / "course.yaml").write_bytes(files(_EXAMPLES).joinpath("course.yaml").read_bytes())
    step(
        folder,
        "A simulated pilot class, and a simulated teacher's judgement of it",
        "simulate course.yaml --students 200 --out pilot.csv --labels labels.csv",
    )
    step(
        folder,
        "Calibrate (the first run also compiles the network)",
        "fit course.yaml pilot.csv --labels labels.csv --out model.json",
    )
    step(
        folder,
        "Two new simulated classes",
        "simulate course.yaml --students 60 --answers 50 --seed 1 --responses --out class.csv",
    )
    make_up(folder)
    with serving(folder) as server:
        step(folder, "Publish the model", "publish model.json")
        step(
            folder, "Get one key wrong on purpose, for the Items page to find", "publish slip.yaml"
        )
        step(folder, "Put the students in classes", "send roster.csv --roster")
        step(folder, "Stream their answers", "send class.csv")
        step(folder, "Their simulated grades in other courses", "send grades.csv --grades")
        step(folder, "Train a grade forecast, in the background", "jobs start forecast --no-wait")
        step(folder, "What one simulated student knows", "profile sim1-07")
        print(NEXT)
        step(folder, "Open this link for the teacher's console. Ctrl-C stops it", "console")
        server.wait()


def make_up(folder: Path) -> None:
    """A roster with one absent student, grades with a course still to come, and a wrong key."""
    roster = [f"sim1-{n:02},Class {'AB'[n % 2]},Simulated {n}" for n in range(1, 62)]
    (folder / "roster.csv").write_text("\n".join(["student,group,name", *roster]))
    header, *rows = files(_EXAMPLES).joinpath("grades.csv").read_text().splitlines()
    ours = [row.replace("sim-0", "sim1-").rpartition(",")[0] + "," for row in rows[:61]]
    (folder / "grades.csv").write_text("\n".join([header, *ours, *rows[61:]]))
    course = (folder / "course.yaml").read_text()
    (folder / "slip.yaml").write_text(course.replace("key: linear}", "key: quadratic}"))


def demo() -> None:
    """Fit an example course to a simulated class, diagnose another, and serve the console."""
    with needs("server"):
        import uvicorn  # noqa: F401
    # The demo's commands must reach its own server, and no other.
    for name in [name for name in os.environ if name.startswith("KNOWTREE_")]:
        del os.environ[name]
    stop_as_on_ctrl_c()
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as scratch:
        _tour(Path(scratch))
