"""Fits the example course to a simulated class, and diagnoses another through the server."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KNOWTREE = [sys.executable, "-m", "knowtree_cli"]
NEXT = """
Every student above is simulated. With your own files:

  . .venv/bin/activate
  knowtree fit course.csv answers.csv --out model.json
  knowtree diagnose model.json answers.csv --out verdicts.csv

course.csv has the columns item,path, with paths like "Algebra > Equations > Solve linear".
answers.csv has student,item,correct, or is a matrix of students by items. See docs/files.md.

To go live, run `knowtree serve`, then `knowtree publish model.json` and
`knowtree send answers.csv`. See docs/server.md."""


def step(folder: Path, why: str, command: str) -> None:
    print(f"\n# {why}\n$ knowtree {command}", flush=True)
    subprocess.run([*KNOWTREE, *shlex.split(command)], cwd=folder, check=True)


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[None]:
    command = ["serve", "--port", "0", "--grpc-port", "0", *options]
    print(f"\n# Start the server\n$ knowtree {shlex.join(command)} &", flush=True)
    server = subprocess.Popen([*KNOWTREE, *command], cwd=folder)
    try:
        while not (folder / "knowtree-data" / "address.json").exists():
            if server.poll() is not None:
                sys.exit("The server did not start.")
            time.sleep(0.1)
        yield
    finally:
        server.terminate()
        server.wait()


def main(folder: Path) -> None:
    shutil.copy(Path(__file__).with_name("numerical-methods.yaml"), folder / "course.yaml")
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
        "A new simulated class",
        "simulate course.yaml --students 30 --answers 50 --seed 1 --out class.csv",
    )
    with serving(folder):
        step(folder, "Publish the model", "publish model.json")
        step(folder, "Stream the class's answers", "send class.csv")
        step(folder, "What one simulated student knows", "profile sim1-07")
    print(NEXT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
