"""`make grade-accuracy DATA=DIR`: the Brier score of each wide table in DIR/grades.

A grade counts as reached at or above its course's median in the whole table. Each is forecast from
the student's others, by a model that was fitted on the other nine tenths of the students.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from knowtree import forecast
from knowtree.grades.fitting import baselines
from knowtree.grades.measures import each_from_the_rest
from knowtree_cli.display import say, show_table

_FOLDS, _SHUFFLES = 10, 5
_NAMES = ("base rate", "logistic regression", "two-class", "gaussian", "default")


def compare(table: pl.DataFrame) -> None:
    courses = sorted(table.columns[1:])
    values = table.select(courses).to_numpy().astype(float)
    medians = np.median(values, axis=0)
    reached, threshold = (values >= medians) * 1.0, dict(zip(courses, medians, strict=True))
    found, chosen = np.empty((len(_NAMES), _SHUFFLES, *values.shape)), []
    for shuffle in range(_SHUFFLES):
        fold = np.random.default_rng(shuffle).permutation(len(table)) % _FOLDS
        for held in (fold == number for number in range(_FOLDS)):
            found[:2, shuffle, held] = baselines(values[~held], reached[~held], values[held])
            model = forecast.fit(table.filter(~held), threshold=threshold).model
            chosen.append(model.method)
            for place, method in enumerate((*_NAMES[2:4], model.method), 2):
                own = model.model_copy(update={"method": method})
                found[place, shuffle, held] = each_from_the_rest(own, values[held])
    errors = (found - reached) ** 2
    scores = errors.mean(axis=(2, 3))
    rows = [
        (n, *(f"{f(s):.4f}" for f in (np.mean, min, max)))
        for n, s in zip(_NAMES, scores, strict=True)
    ]
    show_table(["Model", "Brier score", "best shuffle", "worst"], rows)
    lead = (errors[1] - errors[-1]).mean(axis=(0, 2))
    say(
        f"The default was gaussian in {chosen.count('gaussian')} of {len(chosen)} fits. It leads "
        f"logistic regression by {lead.mean():.4f}, with a standard error over students of "
        f"{lead.std(ddof=1) / np.sqrt(len(lead)):.4f}."
    )


if __name__ == "__main__":
    if not (paths := sorted(Path(sys.argv[1], "grades").glob("*.csv"))):
        sys.exit(f"{sys.argv[1]} has no folder grades with CSV files")
    for path in paths:
        say(path.stem)
        compare(pl.read_csv(path, infer_schema_length=None))
