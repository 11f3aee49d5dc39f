"""`make accuracy DATA=DIR`: each test answer predicted from that student's earlier ones.

Each folder under DIR with course.csv, train.csv and test.csv is a data set. So is one with
preprocessed_data_train.csv and preprocessed_data_test.csv, as ASSISTments 2009 is published; its
q_mat.npz, if it is there, gives each item's skills. One with only the test file and q_mat.npz is a
practice log.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, roc_auc_score

import knowtree
from benchmarks import baselines, dina, held_back, practice, trial
from knowtree.calibration.measures import measure
from knowtree.course.tree import Course
from knowtree.numerics.arrays import Array
from knowtree_cli.display import show_table


def data_sets(folder: Path, scratch: Path) -> Iterator[tuple[str, Path]]:
    for root in (folder, *sorted(folder.glob("*/"))):
        if all((root / f"{name}.csv").exists() for name in ("course", "train", "test")):
            yield root.name, root
        elif (root / "preprocessed_data_train.csv").exists():
            parts = {
                name: pl.read_csv(root / f"preprocessed_data_{name}.csv", separator="\t")
                for name in ("train", "test")
            }
            course = pl.concat(parts.values()).select(item="item_id", path="skill_id")
            if (root / "q_mat.npz").exists():
                course = practice.skills_of(root, course["item"]).rename({"skill": "path"})
            course.unique(maintain_order=True).write_csv(scratch / "course.csv")
            for name, rows in parts.items():
                rows.select(student="user_id", item="item_id", correct="correct").write_csv(
                    scratch / f"{name}.csv"
                )
            yield root.name, scratch


def through_commands(root: Path, scratch: Path, levels: int) -> Array:
    model, out = scratch / "model.json", scratch / "predictions.csv"
    for command in (
        ["fit", root / "course.csv", root / "train.csv", "--out", model, "--levels", str(levels)],
        ["predict", model, root / "test.csv", "--out", out],
    ):
        subprocess.run(
            [sys.executable, "-m", "knowtree_cli", *command], check=True, stdout=subprocess.DEVNULL
        )
    return pl.read_csv(out, columns=["probability"]).to_series().to_numpy()


def with_tags(
    root: Path, course: Course, train: pl.DataFrame, test: pl.DataFrame
) -> dict[str, tuple[Array, str]]:
    """More rivals, for a course whose items test several competencies."""
    table = pl.read_csv(root / "course.csv", infer_schema=False)
    first_tags = table.unique("item", keep="first", maintain_order=True)
    model = knowtree.fit(first_tags, root / "train.csv").model
    chances = knowtree.predict(model, root / "test.csv")["probability"].to_numpy()
    methods = {"knowtree, first tag only": (chances[test["row"]], "")}
    items = course.nodes[len(course.branches) :]
    skills = sorted({n for item in items for n in item.competencies})
    if len(skills) <= dina.MOST_SKILLS:
        needs = np.array([[n in item.competencies for n in skills] for item in items], float)
        methods["DINA"] = (dina.predict(train, test, needs), "")
    return methods


def compare(root: Path, scratch: Path) -> Iterator[tuple[object, ...]]:
    course = knowtree.load(root / "course.csv").course
    items, skills = len(course.items), len(course.branches)
    numbers = [(id_, n - skills, course.nodes[n].parent) for id_, n in course.items.items()]
    numbered = pl.DataFrame(numbers, ["item", "index", "skill"], orient="row")

    def read(name: str) -> pl.DataFrame:
        rows = pl.read_csv(root / f"{name}.csv", infer_schema=False).cast({"correct": pl.Int64})
        return rows.with_row_index("row").join(numbered, "item").sort("student", "row")

    def fit_time(levels: int) -> float:
        return trial.seconds(
            lambda: knowtree.fit(root / "course.csv", root / "train.csv", levels=levels)
        )

    train, test = read("train"), read("test")
    regressed = baselines.regression(train, items, skills).predict_proba(
        baselines.features(test, items, skills)
    )
    methods = {
        "knowtree": (through_commands(root, scratch, 9)[test["row"]], fit_time(9)),
        "knowtree, Boolean": (through_commands(root, scratch, 2)[test["row"]], fit_time(2)),
        "2PL IRT": (baselines.irt(train, test, items), ""),
        "logistic regression": (
            regressed[:, 1],
            trial.seconds(lambda: baselines.regression(read("train"), items, skills)),
        ),
    }
    if any(node.also for node in course.nodes):
        methods |= with_tags(root, course, train, test)
    right = test["correct"].to_numpy()
    for name, (chance, took) in methods.items():
        figures = (
            roc_auc_score(right, chance),
            log_loss(right, chance),
            measure(right, chance).calibration_error,
        )
        yield name, *(f"{figure:.4f}" for figure in figures), took


def main(folder: Path) -> None:
    accuracies, practised, verdicts = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name, root in data_sets(folder, Path(scratch)):
            accuracies += [(name, *row) for row in compare(root, Path(scratch))]
            model = knowtree.fit(root / "course.csv", root / "train.csv").model
            test = pl.read_csv(root / "test.csv", infer_schema=False)
            verdicts.append(held_back.shares_right(name, model, test))
    for log in practice.logs(folder):
        model = knowtree.fit(log.course(), log.part(held_out=False)).model
        practised.append(practice.compare(log, model))
        if len(log.first_tags().skills) < len(log.skills):
            alone = log.first_tags()
            first = knowtree.fit(alone.course(), log.part(held_out=False)).model
            practised.append(practice.compare(alone, first))
        verdicts.append(held_back.shares_right(log.name, model, log.part(held_out=True)))
    if not verdicts:
        sys.exit(f"There is no data set in {folder}.\n{__doc__}")
    if accuracies:
        show_table(["data", "method", "AUC", "log loss", "ECE", "fit, s"], accuracies, texts=2)
    if practised:
        show_table(practice.HEADER, practised)
    show_table(held_back.HEADER, verdicts)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
