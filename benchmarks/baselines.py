"""Other ways to predict the next answer."""

import numpy as np
import polars as pl
from scipy import optimize, sparse, special
from sklearn.linear_model import LogisticRegression

from knowtree.numerics.arrays import Array

_ABILITY = np.linspace(-4, 4, 41)
_LOG_PRIOR = special.log_softmax(-(_ABILITY**2) / 2)


def _outcomes(rows: pl.DataFrame, items: int) -> Array:
    return (rows["index"] + items * rows["correct"]).to_numpy()


def _seen(rows: pl.DataFrame, items: int) -> sparse.csr_array:
    """[students in the order of their ids, outcomes]"""
    student = rows["student"].rank("dense").to_numpy() - 1
    places = (student, _outcomes(rows, items))
    return sparse.csr_array((np.ones(len(rows)), places), (student.max() + 1, 2 * items))


def fit_irt(train: pl.DataFrame, items: int) -> Array:
    """2PL by marginal likelihood, with slope ~ N(1, 0.5) and intercept ~ N(mean, 1).

    The table has student, index (of the item) and correct. The result is the log chance at each
    ability of a wrong answer to each item, and then of a right one.
    """

    def log_chances(x: Array) -> Array:
        logit = x[:items, None] * _ABILITY + x[items:, None]
        return special.log_expit(np.vstack([-logit, logit]))

    seen = _seen(train, items)

    def cost(x: Array) -> tuple[float, Array]:
        table = log_chances(x)
        joint = seen @ table + _LOG_PRIOR
        wrong, right = np.split(seen.T @ special.softmax(joint, axis=1), 2)
        residual = right - (wrong + right) * np.exp(table[items:])
        slope, intercept = (x[:items] - 1) / 0.5, x[items:] - x[items:].mean()
        value = (slope @ slope + intercept @ intercept) / 2 - special.logsumexp(joint, axis=1).sum()
        return value, np.r_[slope / 0.5 - residual @ _ABILITY, intercept - residual.sum(axis=1)]

    start = np.r_[np.ones(items), np.zeros(items)]
    return log_chances(optimize.minimize(cost, start, jac=True, method="L-BFGS-B").x)


def irt_students(table: Array, rows: pl.DataFrame) -> tuple[Array, Array]:
    """In the order of their ids, each student's mean ability and their chance at each item."""
    items = len(table) // 2
    posterior = special.softmax(_seen(rows, items) @ table + _LOG_PRIOR, axis=1)
    return posterior @ _ABILITY, posterior @ np.exp(table[items:]).T


def irt(train: pl.DataFrame, test: pl.DataFrame, items: int) -> Array:
    """Each test answer's chance from those before it. Each student's rows are together."""
    table, chances = fit_irt(train, items), []
    for rows in test.partition_by("student"):
        terms = table[_outcomes(rows, items)]
        posterior = special.softmax(terms.cumsum(axis=0) - terms + _LOG_PRIOR, axis=1)
        chances.append((posterior * np.exp(table[items + rows["index"].to_numpy()])).sum(axis=1))
    return np.concatenate(chances)


def features(rows: pl.DataFrame, items: int, skills: int) -> sparse.csr_array:
    """One-hot item and skill, with the log of earlier wins and tries, in the skill and overall."""
    right = pl.col("correct")
    counts = rows.select(
        (count.over(scope).log1p().alias(f"{name} {len(scope)}"))
        for scope in (["student", "skill"], ["student"])
        for name, count in (("wins", right.cum_sum() - right), ("tries", pl.int_range(pl.len())))
    ).to_numpy()

    def by(column: str, width: int, values: Array) -> sparse.csr_array:
        return sparse.csr_array(
            (values, (np.arange(len(rows)), rows[column].to_numpy())), (len(rows), width)
        )

    ones = np.ones(len(rows))
    per_skill = [by("skill", skills, values) for values in (ones, counts[:, 0], counts[:, 1])]
    return sparse.hstack([by("index", items, ones), *per_skill, counts], format="csr")


def regression(train: pl.DataFrame, items: int, skills: int) -> LogisticRegression:
    return LogisticRegression(max_iter=1000).fit(features(train, items, skills), train["correct"])
