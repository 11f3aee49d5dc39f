"""`make teaching-accuracy DATA=DIR`: item analysis and adaptive tests on real data.

DIR has formats/moodle-statistics, and data sets with course.csv, train.csv and test.csv.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import knowtree
from benchmarks.accuracy import data_sets
from benchmarks.adaptive import sit
from knowtree.calibration.measures import measure
from knowtree_cli.display import show_table

_LENGTHS, _RANDOM_ORDERS = (3, 5, 8, 12), 5


def moodle(folder: Path) -> None:
    """A row for a random slot's question, or for a variant, is of an item that only some had.
    For the former, Moodle correlates with the whole score, the item's own mark included."""
    steps, marks, expected = (
        pl.read_csv(folder / f"{name}00.csv", infer_schema=False)
        for name in ("steps", "results", "qstats")
    )
    rows, worst = [], 0.0
    for row in expected.iter_rows(named=True):
        slot, part = row["slot"], row["subqname"] or row["variant"]
        parts = steps[f"{'randqs' if row['subqname'] else 'variants'}.{slot}"] if part else None
        answers = pl.concat(
            marks.select(
                student="quizattempt",
                item=pl.lit(f"{n} " + parts if part and n == slot else n),
                score=f"slots.{n}.mark",
            )
            for n in expected["slot"].unique()
        )
        course = answers.select(pl.col("item").unique(), path=pl.lit("quiz"))
        found = {
            own["item"]: own for own in knowtree.Classroom(course, answers).analysis()["items"]
        }
        own = found[f"{slot} {part}" if part else slot]
        ours = [
            own["facility"],
            own["sd"],
            own["with_total" if row["subqname"] else "discrimination"],
        ]
        theirs = [float(row["facility"]), float(row["sd"]), float(row["discriminationindex"]) / 100]
        rows.append(
            (own["item"], *(f"{a:.4f} / {b:.4f}" for a, b in zip(ours, theirs, strict=True)))
        )
        worst = max(worst, np.abs(np.subtract(ours, theirs)).max())
    show_table(["knowtree / Moodle", "facility", "standard deviation", "discrimination"], rows)
    print(f"The largest difference is {worst:.1e}.")
    if worst > 1e-6:
        sys.exit("These do not agree with Moodle's.")


def replay(model: knowtree.Model, test: pl.DataFrame, *, may_stop: bool) -> None:
    """A third of each student's answers is held back, and predicted from some of the others.

    Both orders get the same number of items: where the adaptive test stops, so do the random ones.
    """
    rng, truths, losses, chances, asked = np.random.default_rng(0), [], [], [], []
    for (student,), rows in test.partition_by("student", as_dict=True).items():
        outcomes = dict(rows.select("item", "correct").rows())
        items = rng.permutation(list(outcomes)).tolist()
        held, pool = items[: len(items) // 3], items[len(items) // 3 :]
        if len(pool) <= max(_LENGTHS):
            continue
        plan = knowtree.Plan(among=pool, cover=1 if may_stop else len(pool))
        lengths, adaptive = [], []
        for belief in sit(model, outcomes, None, _LENGTHS, student, plan):
            lengths.append(belief.profile(items=False)[0]["answers"])
            adaptive.append(list(map(belief.predict, held)))
        orders = [rng.permutation(pool).tolist() for _ in range(_RANDOM_ORDERS)]
        random = [
            [list(map(belief.predict, held)) for belief in sit(model, outcomes, order, lengths)]
            for order in orders
        ]
        own, truth = np.array([adaptive, *random]), np.array([float(outcomes[i]) for i in held])
        asked.append(lengths)
        truths.append(truth), chances.append(own)
        losses.append(-np.where(truth, np.log(own), np.log1p(-own)).mean(axis=2))
    truth, chance, loss = np.concatenate(truths), np.concatenate(chances, axis=2), np.array(losses)
    rows = []
    for n, length in enumerate(np.mean(asked, axis=0)):
        found = np.array([measure(truth, own[n])[:2] for own in chance])
        gain = loss[:, 1:, n].mean(axis=1) - loss[:, 0, n]
        figures = [f"{found[0, m]:.4f} / {found[1:, m].mean():.4f}" for m in (0, 1)]
        rows.append(
            (f"{length:.1f}", *figures, f"{gain.mean():.4f} ± {gain.std() / len(gain) ** 0.5:.4f}")
        )
    print(
        f"{len(losses):,} students, adaptive / random, {'stopping' if may_stop else 'full length'}"
    )
    show_table(["items asked", "AUC", "log loss", "gain a student, ± standard error"], rows)


def main(folder: Path) -> None:
    moodle(folder / "formats" / "moodle-statistics")
    with tempfile.TemporaryDirectory() as scratch:
        for name, root in data_sets(folder, Path(scratch)):
            model = knowtree.fit(root / "course.csv", root / "train.csv").model
            items = [
                own
                for own in knowtree.Classroom(model, root / "train.csv").analysis()["items"]
                if own["answers"]
            ]
            flagged = sum(own["wrong_key"] is not None for own in items)
            print(f"\n{name}: {flagged} of {len(items)} keys are flagged in the training answers")
            for may_stop in (False, True):
                replay(model, pl.read_csv(root / "test.csv", infer_schema=False), may_stop=may_stop)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
