"""Predicts the difficulty and points of three new questions, which a simulated class then answers.

Arguments are passed on to `knowtree difficulty train`.
"""

import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import knowtree
from knowtree.network.parameters import ItemParameters, Parameters
from knowtree_cli.connection import connect
from knowtree_cli.demo import serving, step

NEXT = """
Every answer above is simulated, under a made-up rule that calculations are harder, and the points
are made up too. Real questions are far less predictable: see docs/difficulty.md."""


def make_up(folder: Path) -> None:
    bank, random = pl.read_csv(folder / "bank.csv", infer_schema=False), np.random.default_rng(0)
    level = bank["cognitive_level"].cast(pl.Float64).to_numpy()
    course = knowtree.load(folder / "bank.csv").course
    ease = 1.3 * (2 - level) + random.normal(0, 0.5, len(bank))
    truth = {
        item: ItemParameters(course.keys[item], 1.3, own, ((0.2, 0.03),))
        for item, own in zip(bank["item"], ease, strict=True)
    }
    answers = knowtree.simulate(knowtree.Model(course, Parameters(items=truth)), 300).answers
    usual = answers["item"].replace_strict(bank["item"], 25 * level)
    answers = answers.with_columns(duration=(usual * random.lognormal(0, 0.3, len(usual))).round())
    is_old = ~pl.col("item").str.starts_with("new")
    answers.write_csv(folder / "later.csv")
    answers.filter(is_old).write_csv(folder / "pilot.csv")
    bank.filter(is_old).write_csv(folder / "old.csv")
    bank.filter(~is_old).write_csv(folder / "new.csv")
    worth = level * 0.75 + bank["knowledge_points"].cast(pl.Float64).to_numpy() / 2
    raters = {f"rater_{n}": (worth + random.normal(0, 0.2, len(bank))).round(1) for n in range(5)}
    rated = bank.select(
        "item", "knowledge_points", "cognitive_level", type="question_type", **raters
    )
    rated.filter(is_old).write_csv(folder / "rated.csv")
    rated.filter(~is_old).drop(raters).write_csv(folder / "paper.csv")


def show_new(folder: Path, why: str, source: str) -> None:
    print(f"\n# {why} (`knowtree items` lists them all)", flush=True)
    with connect(folder / "knowtree-data", None, None) as server:
        for _ in range(600):
            new = [each for each in server.items("bank")["items"] if each["item"].startswith("new")]
            if all(each["source"] == source for each in new):
                break
            time.sleep(0.1)
    for each in new:
        print("{item}: {p_correct:.2f} right, from its {source}; {points} points".format(**each))


def main(folder: Path) -> None:
    shutil.copytree(Path(__file__).with_name("items"), folder, dirs_exist_ok=True)
    make_up(folder)
    step(folder, "A chapter's summary", "difficulty summarise textbook --chapter 1 --words 40")
    step(
        folder,
        "Learn difficulty from 36 questions and a simulated class (this downloads an encoder)",
        "difficulty train old.csv --answers pilot.csv --textbook textbook --out difficulty.zip "
        + shlex.join(sys.argv[1:]),
    )
    step(
        folder,
        "Questions that nobody has answered",
        "difficulty predict difficulty.zip new.csv --explain",
    )
    step(folder, "Learn points from five made-up raters", "points train rated.csv --out points.zip")
    step(folder, "Share out a paper of 10 points", "points predict points.zip paper.csv --total 10")
    step(
        folder, "Calibrate the bank on the old questions", "fit bank.csv pilot.csv --out model.json"
    )
    with serving(folder, "--difficulty", "difficulty.zip", "--points", "points.zip"):
        step(folder, "Publish it", "publish model.json")
        show_new(folder, "The server gives the new questions their priors and points", "text")
        step(
            folder,
            "The simulated class answers them too",
            "fit bank.csv later.csv --difficulty difficulty.zip --out model.json",
        )
        step(folder, "Publish that", "publish model.json")
        show_new(folder, "Answers now outweigh the text", "answers")
    print(NEXT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
