"""Bias between two groups, on simulated answers."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2, hypergeom

import knowtree
from knowtree import KnowtreeError
from tests.exam_builders import Truth

TRUTH = Truth(18)


def room(each):
    """The focal group is weaker, and finds q0 harder still."""
    rows = [TRUTH.answers(1500, each, ability, seed) for seed, ability in enumerate((-0.7, 0))]
    is_unlucky = pl.Series(np.random.default_rng(0).random(len(rows[0])) < 0.5)
    rows[0] = rows[0].with_columns(
        correct=pl.when(is_unlucky, item="q0").then(0).otherwise("correct")
    )
    rows = pl.concat(rows)
    roster = rows.select(pl.col("student").unique()).with_columns(
        group=pl.col("student").str.head(2)
    )
    return knowtree.Classroom(knowtree.fit(TRUTH.course, rows).model, rows, roster=roster), rows


@pytest.mark.parametrize(("each", "matched_on"), [(18, "total"), (12, "expected score")])
def test_a_biased_item_is_found_and_a_weaker_group_is_no_bias(each, matched_on):
    found = room(each)[0].bias("s0", "s1")
    assert (found["students"], found["matched_on"]) == (1500, matched_on)
    flagged = [(i["item"], i["ets_class"], i["favours"]) for i in found["items"] if i["favours"]]
    assert flagged == [("q0", "C", "reference")]


def test_the_figures_are_those_of_the_strata_and_the_groups_must_be_apart():
    classroom, rows = room(18)
    rows = rows.with_columns(total=pl.col("correct").sum().over("student")).filter(item="q5")
    above = below = excess = variance = 0
    for stratum in rows.partition_by("total"):
        focal, right = (
            stratum["student"].str.starts_with("s0").to_numpy(),
            stratum["correct"].to_numpy() == 1,
        )
        a, b, c, d = ((group & mark).sum() for group in (~focal, focal) for mark in (right, ~right))
        counts = np.arange(len(stratum) + 1)
        chances = hypergeom.pmf(counts, len(stratum), a + c, a + b)
        above, below = above + a * d / len(stratum), below + b * c / len(stratum)
        mean = chances @ counts
        excess, variance = excess + a - mean, variance + chances @ (counts - mean) ** 2
    [found] = [item for item in classroom.bias("s0", "s1")["items"] if item["item"] == "q5"]
    assert found["odds_ratio"] == pytest.approx(above / below)
    assert found["chi_square"] == pytest.approx((abs(excess) - 0.5) ** 2 / variance)
    assert found["p_value"] == pytest.approx(chi2.sf(found["chi_square"], 1))
    with pytest.raises(KnowtreeError, match="1,500 students are in both"):
        classroom.bias("s0", "s0")
