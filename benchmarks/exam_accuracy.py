"""Predicted marks and scaled scores on real answers, beside a 2PL model's."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import knowtree
from benchmarks import baselines
from knowtree import PaperItem
from knowtree_cli.display import show_table

SETS = ("timss2011", "ecpe", "fraction")


def halves(rows, seed):
    """Each student's answers, dealt at random into those that are known and those of a paper."""
    shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
    is_paper = pl.int_range(pl.len()).over("student") % 2 == 1
    both = shuffled.filter(pl.len().over("student") > 1).with_columns(is_paper=is_paper)
    return both.filter(~pl.col("is_paper")).drop("is_paper"), both.filter("is_paper")


def predicted_papers(model, known, asked):
    """A row for each student, in the order of their ids, with the marks that they really got."""
    evidence = known.partition_by("student", as_dict=True)
    who = {"course": model.course.id, "answered_at": "2026-01-01T00:00:00Z"}
    found = []
    for (student,), rows in sorted(asked.partition_by("student", as_dict=True).items()):
        belief = knowtree.Belief(model)
        for item, right in evidence[student,].select("item", "correct").rows():
            belief.add(knowtree.Answer(id=item, student=student, item=item, correct=right, **who))
        chances = np.array([belief.predict(item) for item in rows["item"]])
        forecast = belief.predict_paper([PaperItem(item=item) for item in rows["item"]])
        apart = np.sqrt((chances * (1 - chances)).sum())
        found.append({**forecast, "got": rows["correct"].sum(), "apart": apart})
    return pl.DataFrame(found)


def measures(course, train, test):
    model = knowtree.fit(course, train).model
    numbers = {item: n for n, item in enumerate(model.course.items)}
    train, test = (
        rows.with_columns(index=pl.col("item").replace_strict(numbers)) for rows in (train, test)
    )
    table = baselines.fit_irt(train, len(numbers))
    known, asked = halves(test, seed=0)
    found = predicted_papers(model, known, asked)
    student = asked["student"].rank("dense").to_numpy() - 1
    chances = baselines.irt_students(table, known)[1][student, asked["index"].to_numpy()]
    got, miss = found["got"], (found["got"] - found["marks"]).abs()
    scores = knowtree.results(model, test.drop("index")).filter(node="(course)")
    return (
        len(found),
        f"{got.is_between(found['low'], found['high']).mean():.1%}",
        f"{(miss <= 1.2816 * found['apart']).mean():.1%}",
        miss.mean(),
        np.abs(got.to_numpy() - np.bincount(student, chances)).mean(),
        np.corrcoef(scores["scaled"], baselines.irt_students(table, test)[0])[0, 1],
    )


def read(path):
    return pl.read_csv(path, schema_overrides={"student": pl.String, "item": pl.String})


def main(data: Path) -> None:
    rows = [
        (
            name,
            *measures(
                data / name / "course.csv",
                *(read(data / name / f"{part}.csv") for part in ("train", "test")),
            ),
        )
        for name in SETS
    ]
    header = ["set", "students", "covered", "if independent", "mean error", "2PL's", "r with 2PL"]
    show_table(header, rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
