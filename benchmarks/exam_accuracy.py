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
DEALS = 5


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


def paper_measures(model, table, test, seed):
    """Coverage, coverage if answers were independent, and the mean error beside the 2PL model's.

    The last is the standard error of the gap between those two.
    """
    known, asked = halves(test, seed)
    found = predicted_papers(model, known, asked)
    student = asked["student"].rank("dense").to_numpy() - 1
    chances = baselines.irt_students(table, known)[1][student, asked["index"].to_numpy()]
    got, miss = found["got"], (found["got"] - found["marks"]).abs()
    rivals = np.abs(got.to_numpy() - np.bincount(student, chances))
    return (
        got.is_between(found["low"], found["high"]).mean(),
        (miss <= 1.2816 * found["apart"]).mean(),
        miss.mean(),
        rivals.mean(),
        (miss - rivals).std() / len(miss) ** 0.5,
    )


def measures(course, train, test):
    model = knowtree.fit(course, train).model
    scores = knowtree.results(model, test).filter(node="(course)")
    index = pl.col("item").replace_strict({item: n for n, item in enumerate(model.course.items)})
    table = baselines.fit_irt(train.with_columns(index=index), len(model.course.items))
    test = test.with_columns(index=index)
    means = np.mean([paper_measures(model, table, test, seed) for seed in range(DEALS)], axis=0)
    ability, _ = baselines.irt_students(table, test)
    return len(scores), *means.tolist(), np.corrcoef(scores["scaled"], ability)[0, 1]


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
    header = ["set", "students", "covered", "if apart", "error", "2PL's", "SE of gap", "r"]
    show_table(header, rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
