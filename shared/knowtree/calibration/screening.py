"""Finds the sittings that say nothing of the items: patterns, random answers, and rushed ones.

Sittings are taken as a mixture. Some come from the live model, in a weaker, usual or stronger
cohort, and the rest from answering every item with one fixed chance. EM finds how common each kind
is. So one odd sitting passes, since it may be honest, and hundreds of them do not.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtree.calibration.measures import wholly_right
from knowtree.network import curves, inference
from knowtree.network.assembly import answered
from knowtree.network.kernels.layout import Histories, Network
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array
from knowtree.reporting import moments

_COHORTS = (-1.5, 0.0, 1.5)
"""The mean levels of the honest kinds."""
_FIXED_CHANCES = np.array([0.005, 0.25, 0.5, 0.995])
_FEWEST_ANSWERS = 5
_CONVINCING = 15.0
"""The log likelihood that the other kinds must add before any sitting is left out."""
_RUSHED = 0.2
"""A sitting is rushed if its median answer takes under this share of its item's usual time."""
_STEPS = 100


class Screened(NamedTuple):
    is_kept: Array
    """For each answer."""
    chance: Array
    """For each answer, that the live model gave it of being right, in its sitting's cohort."""
    sittings: int
    left_out: int


def screen(
    live: Model, histories: Histories, seconds: Array, is_new: Array, doubted: Collection[str] = ()
) -> Screened:
    """`seconds`, which may be NaN, and `is_new` run beside the answers.

    Only answers to items that the live model has fitted, and that are not `doubted`, can show a
    sitting to be implausible.
    """
    answers, stops = histories.answers, moments.sittings(histories)
    starts, count = moments.starts_of(stops), len(stops.end)
    sitting = np.repeat(np.arange(count), stops.end - starts)
    fitted = [
        live.course.items[item]
        for item in answered(live.course, live.parameters).difference(doubted)
    ]
    is_fitted, right = np.isin(answers["item"], fitted), wholly_right(answers)

    def log_likelihood(chance: Array | float) -> Array:
        terms = right * np.log(chance) + (1 - right) * np.log1p(-chance)
        return np.bincount(sitting, terms * is_fitted, count)

    chances = [
        inference.predict(_in_cohort(live.network, mean), histories, strictly=False).clip(
            1e-6, 1 - 1e-6
        )
        for mean in _COHORTS
    ]
    logs = np.column_stack([log_likelihood(chance) for chance in (*chances, *_FIXED_CHANCES)])
    is_long = np.bincount(sitting, is_fitted, count) >= _FEWEST_ANSWERS
    is_out = _rushed(live, answers["item"], seconds, sitting, count)
    cohorts = np.full((count, len(_COHORTS)), 1 / len(_COHORTS))
    for of_age in (is_new[stops.end - 1], ~is_new[stops.end - 1]):
        chosen = np.flatnonzero(of_age & is_long & ~is_out)
        if len(chosen):
            is_out[chosen], cohorts[chosen] = _implausible(logs[chosen])
    chance = sum(cohorts[sitting, kind] * chances[kind] for kind in range(len(_COHORTS)))
    return Screened(~is_out[sitting], np.asarray(chance), count, int(is_out.sum()))


def _in_cohort(network: Network, mean: float) -> Network:
    """The same network, for students whose level in the whole course has this mean."""
    transition = network.transition.copy()
    shares = transition[0] * np.exp(mean * curves.grid(transition.shape[1]))
    transition[0] = shares / shares.sum(axis=1, keepdims=True)
    return network._replace(transition=transition, upward=transition.transpose(0, 2, 1).copy())


def _implausible(logs: Array) -> tuple[Array, Array]:
    """Whether to leave out each sitting, and its chance of each honest kind if it is honest.

    Of sittings that are each 90% likely to be implausible, nine in ten are left out. So honest
    perfect papers stay as common as they should be, though none can be told from a copied one.
    """
    honest_fit, cohorts = _mixture(logs[:, : len(_COHORTS)])
    fit, kinds = _mixture(logs)
    if fit - honest_fit < _CONVINCING:
        return np.zeros(len(logs), bool), cohorts
    honest = kinds[:, : len(_COHORTS)] + 1e-300
    doubt = kinds[:, len(_COHORTS) :].sum(axis=1)
    order, is_out = np.argsort(doubt, kind="stable"), np.empty(len(logs), bool)
    is_out[order] = np.diff(np.round(np.cumsum(doubt[order])), prepend=0) > 0
    return is_out, honest / honest.sum(axis=1, keepdims=True)


def _mixture(logs: Array) -> tuple[float, Array]:
    """The log likelihood under the best shares of the kinds, and each row's chance of each."""
    top = logs.max(axis=1, keepdims=True)
    likelihood = np.exp(logs - top) + 1e-300
    shares = np.full(logs.shape[1], 1 / logs.shape[1])
    for _ in range(_STEPS):
        shares = shares * ((1 / (likelihood @ shares)) @ likelihood) / len(logs)
    total = likelihood @ shares
    return float(np.log(total).sum() + top.sum()), likelihood * shares / total[:, None]


def _rushed(live: Model, items: Array, seconds: Array, sitting: Array, count: int) -> Array:
    """An item's usual time is the one that the live model measured, or else its median here."""
    course, is_timed = live.course, seconds >= 0
    measured = {
        course.items[item]: each.seconds
        for item, each in live.parameters.measured.items()
        if item in course.items and each.seconds is not None
    }
    timed = pl.DataFrame({"item": items, "seconds": seconds, "sitting": sitting}).filter(is_timed)
    here = pl.col("seconds").median().over("item")
    usual = pl.col("item").replace_strict(measured, default=here, return_dtype=pl.Float64)
    rushed = (
        timed.with_columns(is_quick=pl.col("seconds") < _RUSHED * usual)
        .group_by("sitting")
        .agg(is_rushed=(pl.col("is_quick").mean() > 0.5) & (pl.len() >= _FEWEST_ANSWERS))
        .filter("is_rushed")
    )
    return np.isin(np.arange(count), rushed["sitting"].to_numpy())
