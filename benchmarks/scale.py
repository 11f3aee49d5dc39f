"""Wall time and peak memory of each command, on simulated answers of 100 a student."""

import os
import tempfile
import time
from pathlib import Path

import polars as pl

import knowtree
from benchmarks import trial
from knowtree_cli.display import show_table
from tests.server import peak_bytes

_COMMANDS = {
    "fit": "fit course.csv answers.csv --out model.json",
    "diagnose": f"diagnose model.json answers.csv --out {os.devnull}",
    "predict": f"predict model.json answers.csv --out {os.devnull}",
}


def write_files(folder: Path, size: int, full: bool) -> None:
    trial.course_table().write_csv(folder / "course.csv")
    answers = knowtree.simulate(folder / "course.csv", size // 100, answers=100).answers
    if full:
        row = pl.int_range(pl.len())
        answers = answers.with_columns(
            id=pl.format("{}-{}", row.hash(1), row.hash(2)).str.head(36),
            answered_at=pl.from_epoch(row + 1_770_000_000).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        ).sample(fraction=1, shuffle=True, seed=0)
    answers.write_csv(folder / "answers.csv")


def measured(folder: Path, command: str) -> str:
    start = time.perf_counter()
    gigabytes = peak_bytes(command, folder) / 1e9
    return f"{time.perf_counter() - start:.1f} s, {gigabytes:.2f} GB"


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for size, full in (
            (10_000, False),
            (10_000, False),
            (1_000_000, False),
            (10_000_000, False),
            (10_000_000, True),
        ):
            write_files(Path(scratch), size, full)
            name = f"{size:,}" + ", with ids and times" * full
            rows.append(
                (name, *(measured(Path(scratch), command) for command in _COMMANDS.values()))
            )
    show_table(["answers", *_COMMANDS], rows[1:])  # the first row may include compilation
