"""What a bank's own columns add to a prediction of difficulty, on real items.

It is part of `make item-accuracy`. Each fifth of the items is predicted from the rest.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from knowtree import difficulty
from knowtree.training.difficulty import Study
from knowtree_cli.display import show_table

_FEWEST_ANSWERS = 10


def mathe(data: Path) -> tuple[pl.DataFrame, list[str]]:
    """It has no stems, so its keywords stand in. Its level is its authors' rating."""
    text = (data / "mathe" / "as-published.csv").read_text("cp1252")
    log = pl.read_csv(text.encode(), separator=";").unique(
        ["Student ID", "Question ID"], keep="first"
    )
    items = log.group_by(item="Question ID").agg(
        stem=pl.format("{} {}", pl.col("Keywords").min(), pl.col("Question ID").first()),
        level=pl.col("Question Level").min(),
        path=pl.format("{} > {}", "Topic", "Subtopic").min(),
        p_correct=pl.col("Type of Answer").mean(),
        answers=pl.len(),
    )
    items = items.filter(pl.col("answers") >= _FEWEST_ANSWERS).sort("item")
    return items.with_columns(fold=pl.int_range(pl.len()) % 5), ["level", "path"]


def gsat(data: Path) -> tuple[pl.DataFrame, list[str]]:
    """An item's id ends with its number in its paper."""
    items = pl.read_csv(data / "gsat-social" / "items.csv")
    return items.with_columns(number=pl.col("item").str.extract(r"(\d+)$")), ["number"]


def held_out(items: pl.DataFrame) -> tuple[float, float, float]:
    """The default model's RMSE with no encoder, the mean's, and the answers that it saves."""
    examples, fold = difficulty.read_examples(items), items["fold"].to_numpy()
    materials, labels = difficulty.prepare(examples, encoder="none"), items["p_correct"].to_numpy()
    errors = np.empty((2, len(labels)))
    for held in (fold == each for each in np.unique(fold)):
        train, test = ([examples[n] for n in np.flatnonzero(rows)] for rows in (~held, held))
        model = Study(train, materials, "auto").best(lambda _: None).model
        found = model.predict_wordings([example.wording for example in test])
        errors[0, held] = [each["p_correct"] for each in found] - labels[held]
        errors[1, held] = model.usual - labels[held]
    of_model, of_mean = (errors**2).mean(axis=1)
    return (
        of_model**0.5,
        of_mean**0.5,
        np.mean(labels * (1 - labels)) * (1 / of_model - 1 / of_mean),
    )


def main(data: Path) -> None:
    rows = []
    for name, (items, columns) in (("MathE", mathe(data)), ("GSAT", gsat(data))):
        rows.append((name, "text", len(items), *held_out(items.drop(columns))))
        rows.append((name, ", ".join(["text", *columns]), len(items), *held_out(items)))
    show_table(["set", "from", "items", "RMSE", "the mean's", "answers saved"], rows, texts=2)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
