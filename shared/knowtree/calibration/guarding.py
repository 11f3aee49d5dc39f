"""Calibrates a course again, on answers that nobody has checked."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knowtree.calibration.drift import Drifted, drifted
from knowtree.calibration.fitting import calibrate
from knowtree.calibration.linking import keep_scale
from knowtree.calibration.pooling import holding, pooled
from knowtree.calibration.screening import screen
from knowtree.evidence.cohort import Cohort
from knowtree.network import inference
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import VERDICTS, Model
from knowtree.numerics.arrays import Array

_ANSWERS_TO_COMPARE = 1_000_000


class Review(NamedTuple):
    """What is not to be trained on."""

    trusted: Histories
    """The same students, without the answers of implausible sittings or to drifted items."""
    sittings: int
    left_out: int
    held: list[Drifted]


def review(
    live: Model, histories: Histories, seconds: Array, is_new: Array, accepted: Collection[str] = ()
) -> Review:
    """`seconds` and `is_new` run beside the answers. An `accepted` item is never held.

    An item is tested on the new answers, where a sudden change shows soonest. It is tested on all
    of them too, so that it stays held for as long as those disagree with its parameters.
    """
    answers, screened = histories.answers, screen(live, histories, seconds, is_new)
    found = {
        each.item: each
        for window in (screened.is_kept, screened.is_kept & is_new)
        for each in drifted(live, answers[window], screened.chance[window])
    }
    if found:  # a leaked item would make its honest students look odd
        screened = screen(live, histories, seconds, is_new, found)
    held = [each for each in found.values() if each.item not in accepted]
    is_held = np.isin(answers["item"], [live.course.items[each.item] for each in held])
    trusted = inference.keeping(histories, screened.is_kept & ~is_held)
    return Review(trusted, screened.sittings, screened.left_out, held)


def recalibrate(
    live: Model,
    cohort: Cohort,
    levels: int,
    pilot: Model | None = None,
    held: Collection[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Model:
    """A fit on the live mastery scale, pooled with a `pilot`, whose answers the cohort lacks."""
    model = calibrate(live, cohort, levels, progress).model
    if pilot is not None:
        model = pooled(model, pilot)
    return keep_scale(holding(model, live, held), live)


class Changes(NamedTuple):
    verdicts: int
    """How many there are on the topics and competencies that these students have evidence in."""
    moves: Counter[tuple[str, str]]
    """How many go from one verdict to another."""


def verdict_changes(live: Model, candidate: Model, histories: Histories) -> Changes:
    """What the candidate's items would do. What it has learned from labels is meant to change
    verdicts, and is left out."""
    branches = {
        id_: branch._replace(judged=()) for id_, branch in candidate.parameters.branches.items()
    }
    unjudged = replace(
        candidate, parameters=candidate.parameters.model_copy(update={"branches": branches})
    )
    return moves_between(live, keep_scale(unjudged, live), histories)


def moves_between(live: Model, candidate: Model, histories: Histories) -> Changes:
    """How these students' verdicts would change if the candidate were used in place of `live`."""
    if len(histories.answers):
        histories = inference.thinned(histories, _ANSWERS_TO_COMPARE)
    before, after = (_verdicts(model, histories) for model in (live, candidate))
    pairs = zip(before[before != after].tolist(), after[before != after].tolist(), strict=True)
    return Changes(len(before), Counter((VERDICTS[was], VERDICTS[now]) for was, now in pairs))


def _verdicts(model: Model, histories: Histories) -> Array:
    reached = inference.reached(model.network, histories, model.depth)
    is_tested = (reached.node < model.shape.branches) & (reached.support > 0)
    verdicts: Array = model.verdicts(reached.mastery, reached.support)[is_tested]
    return verdicts
