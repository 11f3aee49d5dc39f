"""What a calibration job's review flags: on real answers, and with bad ones mixed into them.

The live model is fitted to half of a set's training students. The others are the log.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import knowtree
from benchmarks.exam_accuracy import read
from knowtree.api.network import read_cohort
from knowtree.calibration.guarding import review
from knowtree.network.scores import item_statistics
from knowtree_cli.display import show_table

SETS = ("timss2011", "mathe", "ecpe", "fraction", "timss2007")
SIZES = (15, 30, 60, 120, 240)
_TRIALS = 10


def reviewed(live, rows):
    """The review, and how many answers of each student it keeps."""
    cohort = read_cohort(live.course, rows)
    size = len(cohort.histories.answers)
    found = review(live, cohort.histories, np.full(size, np.nan), np.ones(size, bool))
    return found, dict(zip(cohort.students, np.diff(found.trusted.first_answer), strict=True))


def halves(folder):
    rows = read(folder / "train.csv")
    is_pilot = rows["student"].rank("dense") % 2 == 0
    return knowtree.fit(folder / "course.csv", rows.filter(is_pilot)).model, rows.filter(~is_pilot)


def clean(live, log):
    found, _ = reviewed(live, log)
    items = log["item"].n_unique()
    return f"{len(found.held)} of {items}", f"{found.left_out} of {found.sittings:,}"


def among(students):
    return pl.col("student").is_in(students.implode())


def trial(live, log, size, seed):
    """Whether a leak is found from so many answers, and how many other items are flagged; and of
    so many bad sittings among 500 honest ones, the share left out, for each of two kinds."""
    rng, students = np.random.default_rng(seed), log["student"].unique().sort()
    rates = dict(zip(live.course.items, item_statistics(live.network)[0], strict=True))
    item = rng.choice([item for item, rate in rates.items() if rate < 0.6])
    sat = log.filter(among(log.filter(item=item)["student"].sort().shuffle(seed).head(size)))
    leaked = sat.with_columns(correct=pl.when(item=item).then(1).otherwise("correct"))
    held = [each.item for each in reviewed(live, leaked)[0].held]
    chosen = students.sample(500 + size, shuffle=True, seed=seed)
    honest, bad, shares = log.filter(among(chosen[size:])), log.filter(among(chosen[:size])), []
    for chance in (1.0, 0.5):
        spoilt = bad.with_columns(correct=pl.Series(rng.random(len(bad)) < chance).cast(pl.Int64))
        _, kept = reviewed(live, pl.concat([honest, spoilt]))
        shares.append(np.mean([kept[student] == 0 for student in chosen[:size]]))
    return item in held, len(held) - (item in held), *shares


def main(data: Path) -> None:
    logs = {name: halves(data / name) for name in SETS}
    show_table(["clean", "items", "sittings"], [(name, *clean(*logs[name])) for name in SETS])
    rows = [
        (
            size,
            *np.mean(
                [trial(*logs["timss2011"], size, seed) for seed in range(_TRIALS)], axis=0
            ).tolist(),
        )
        for size in SIZES
    ]
    show_table(["students", "leak found", "other items", "all right", "random"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
