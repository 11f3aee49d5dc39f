"""`make item-accuracy DATA=DIR`: difficulty and points on items that training has not seen.

Each folder under DIR with an items.csv is a data set: for difficulty if it has the columns stem and
fold, with any textbook/ beside it, and for points if it has the columns points and test.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from knowtree import difficulty, points
from knowtree.formats.files import bundles
from knowtree.items.difficulty import bounded
from knowtree.items.inputs import Inputs
from knowtree.training.comparing import measured
from knowtree.training.difficulty import Study
from knowtree_cli.display import say, show_table
from tests.item_builders import smooth_rule


def compare_difficulty(root: Path, items: pl.DataFrame) -> None:
    """The default goes through its stored form. It chooses a model within each training set."""
    book = root / "textbook" if (root / "textbook").is_dir() else None
    examples, fold = difficulty.read_examples(items.drop("fold")), items["fold"].to_numpy()
    labels = np.array([example.p_correct for example in examples])
    materials = difficulty.prepare(examples, book)
    unrounded = difficulty.prepare(examples, book, quantise=False)
    predicted: dict[str, np.ndarray] = defaultdict(lambda: np.empty(len(labels)))
    covered, widths, chosen = defaultdict(lambda: np.empty(len(labels))), [], []
    for held in (fold == each for each in np.unique(fold)):
        train, test = ([examples[n] for n in np.flatnonzero(rows)] for rows in (~held, held))
        for name, own in (("default", materials), ("default, not quantised", unrounded)):
            model = Study(train, own, "auto").best(lambda _: None).model
            model = bundles.parse_difficulty(bundles.dump_difficulty(model), name, 2)
            found = difficulty.predict(model, items.filter(held).drop("p_correct", "fold"))
            predicted[name][held] = found["p_correct"]
            covered[name][held] = pl.Series(labels[held]).is_between(found["low"], found["high"])
            if name == "default":
                chosen.append(model.name)
                widths += list(found["high"] - found["low"])
        study = Study(train, materials, "all")
        inputs = Inputs([example.wording for example in test], study.vocabulary)
        for candidate in study.candidates:
            predicted[str(candidate)][held] = bounded(study.fit(candidate).predict(inputs))
    late, ones = fold >= np.unique(fold)[-2], np.ones(len(labels))
    rows = [
        (
            name,
            *(f"{figure:.4f}" for figure in measured(labels, own, ones, flat=name == "mean")),
            f"{measured(labels[late], own[late], ones[late]).rmse:.4f}",
            covered[name].mean() if name in covered else None,
        )
        for name, own in predicted.items()
    ]
    show_table([root.name, "RMSE", "r", "R2", "RMSE, last 2 folds", "covered"], rows)
    say(f"The default chose {', '.join(chosen)}. Its mean interval is {np.mean(widths):.2f} wide.")


def compare_points(root: Path, items: pl.DataFrame) -> None:
    """Every fifth test is held out in turn."""
    fold, truth = items["test"].rank("dense") % 5, items["points"].cast(float).to_numpy()
    predicted: dict[str, np.ndarray] = defaultdict(lambda: np.empty(len(items)))
    for held in ((fold == each).to_numpy() for each in range(5)):
        train, test = items.filter(~held), items.filter(held)
        usual = train.group_by("type").agg(pl.col("points").cast(float).mode().min())
        predicted["commonest value for the type"][held] = test["type"].replace_strict(*usual)
        for kind in ("auto", "network"):
            model = points.train(train, model=kind).model
            predicted[kind][held] = points.predict(model, test.drop("points"))["points"]
    rows = [
        (
            name,
            np.abs(own - truth).mean(),
            np.sqrt(np.mean((own - truth) ** 2)),
            np.mean(own == truth),
        )
        for name, own in predicted.items()
    ]
    show_table([root.name, "mean error", "RMSE", "share exact"], rows)


def simulated_points() -> None:
    table = smooth_rule(1200, seed=1)
    trained = points.train(table[:800])
    errors = (points.predict(trained.model, table[800:])["unrounded"] - table["points"][800:]).abs()
    say(f"A simulated rule, {trained.model.name}: the largest of 400 errors is {errors.max():.4f}")


def main(folder: Path) -> None:
    simulated_points()
    for file in sorted([*folder.glob("items.csv"), *folder.glob("*/items.csv")], reverse=True):
        items = pl.read_csv(file, infer_schema=False)
        if {"stem", "fold"} <= set(items.columns):
            compare_difficulty(file.parent, items)
        if {"points", "test"} <= set(items.columns):
            compare_points(file.parent, items)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
