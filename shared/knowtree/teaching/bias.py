"""Whether an item is harder for one group than for another, among students of equal score.

This is Mantel and Haenszel's method. The classes are those of the Educational Testing Service.
"""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import Literal

import numpy as np
import polars as pl

from knowtree.contracts.classes import BiasFindings, ItemBias
from knowtree.errors import KnowtreeError
from knowtree.network import inference, loading
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model

_BANDS = 20
_DELTA = -2.35
"""From a log odds ratio to the ETS scale."""
_LEVEL = 0.05


def item_bias(model: Model, focal: Histories, reference: Histories) -> BiasFindings:
    """From each student's latest try at each item. Only a wholly right answer counts as right.

    Where all had the same items they are matched on their total, and otherwise on their expected
    score in the course, in bands.
    """
    parts = [_tries(model, focal, is_focal=True), _tries(model, reference, is_focal=False)]
    if any(part.is_empty() for part in parts):
        raise KnowtreeError("each of the two groups needs students with answers")
    tries, student = pl.concat(parts), pl.struct("is_focal", "student")
    students = [part["student"].n_unique() for part in parts]
    is_one_test = len(tries) == sum(students) * tries["item"].n_unique()
    total = pl.col("score").sum().over(student).round()
    band = (pl.col("expected").rank("min") - 1).cast(pl.Int64) * _BANDS // pl.len()
    sums = _sums(tries.with_columns(stratum=total if is_one_test else band))
    return BiasFindings(
        students=students[0],
        reference_students=students[1],
        matched_on="total" if is_one_test else "expected score",
        items=[_bias(model, **row) for row in sums.sort("item").iter_rows(named=True)],
    )


def _tries(model: Model, histories: Histories, *, is_focal: bool) -> pl.DataFrame:
    histories = inference.unhinted(histories)
    places = np.flatnonzero(inference.counting(model.network, histories))
    student, answers = loading.owners(histories.first_answer)[places], histories.answers[places]
    expected = inference.view(model.network, histories, [0], model.scores.table).mean[:, 0]
    columns = {"student": student, "item": answers["item"], "score": answers["score"]}
    return pl.DataFrame(columns).with_columns(
        expected=pl.Series(expected[student]), is_focal=is_focal
    )


def _sums(tries: pl.DataFrame) -> pl.DataFrame:
    """For each item, over its strata. In each, a and b count the reference group's right and wrong
    answers, and c and d the focal group's."""
    is_right, is_focal = pl.col("score") == 1, pl.col("is_focal")
    cells = tries.group_by("item", "stratum").agg(
        a=(~is_focal & is_right).sum(),
        b=(~is_focal & ~is_right).sum(),
        c=(is_focal & is_right).sum(),
        d=(is_focal & ~is_right).sum(),
    )
    a, b, c, d = (pl.col(name).cast(pl.Float64) for name in "abcd")
    n = a + b + c + d
    r, s, p = a * d / n, b * c / n, (a + d) / n
    return (
        cells.filter(n > 1)
        .group_by("item")
        .agg(
            answers=n.sum().cast(pl.Int64),
            excess=(a - (a + b) * (a + c) / n).sum(),
            variance=((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum(),
            odds_ratio=r.sum() / s.sum(),
            # Robins, Breslow and Greenland's variance of its log.
            log_variance=(p * r).sum() / (2 * r.sum() ** 2)
            + (p * s + (1 - p) * r).sum() / (2 * r.sum() * s.sum())
            + ((1 - p) * s).sum() / (2 * s.sum() ** 2),
        )
        .filter(pl.col("variance") > 0)
    )


def _bias(
    model: Model,
    item: int,
    answers: int,
    excess: float,
    variance: float,
    odds_ratio: float,
    log_variance: float,
) -> ItemBias:
    """The odds ratio has no value where one group is never behind in any stratum."""
    chi_square = max(abs(excess) - 0.5, 0) ** 2 / variance
    p_value, has_ratio = math.erfc(math.sqrt(chi_square / 2)), 0 < odds_ratio < math.inf
    delta = _DELTA * math.log(odds_ratio) if has_ratio else None
    size: Literal["A", "B", "C"] = "A"
    if p_value < _LEVEL and delta is None:
        size = "C"
    elif p_value < _LEVEL and delta is not None and abs(delta) >= 1:
        reach = NormalDist().inv_cdf(1 - _LEVEL) * abs(_DELTA) * math.sqrt(log_variance)
        size = "C" if abs(delta) >= 1.5 and abs(delta) - reach > 1 else "B"
    return ItemBias(
        item=model.course.nodes[item].id,
        answers=answers,
        chi_square=chi_square,
        p_value=p_value,
        odds_ratio=odds_ratio if has_ratio else None,
        delta=delta,
        ets_class=size,
        favours=None if size == "A" else "reference" if excess > 0 else "group",
    )


def check_apart(focal: Iterable[str], reference: Iterable[str]) -> None:
    both = len(set(focal).intersection(reference))
    if both:
        raise KnowtreeError(f"the two groups must be apart, and {both:,} students are in both")
