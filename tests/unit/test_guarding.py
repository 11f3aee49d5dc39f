"""The review of a log before calibration, and pooling with a pilot. All of it is simulated."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree.api.network import read_cohort
from knowtree.calibration.guarding import recalibrate, review, verdict_changes
from knowtree.calibration.pooling import pooled
from knowtree.formats.files.stored import dump_model, parse_model
from knowtree_training.trainers import objections
from tests.builders import with_rules
from tests.exam_builders import Truth

TRUTH = Truth(36)
FIRST = TRUTH.answers(200, 24, seed=1)


@pytest.fixture(scope="module")
def live():
    return knowtree.fit(TRUTH.course, FIRST).model


def reviewed(live, rows, seconds=None):
    histories = read_cohort(live.course, rows).histories
    seconds = np.full(len(rows), np.nan) if seconds is None else seconds
    return review(live, histories, seconds, np.ones(len(rows), bool))


@pytest.mark.parametrize("ability", [-1, 0, 1])
def test_an_honest_cohort_is_trained_on_whole_and_goes_live(live, ability):
    later = TRUTH.answers(400, 24, ability, seed=2)
    found = reviewed(live, later)
    assert (found.left_out, found.held) == (0, [])
    candidate = recalibrate(live, read_cohort(live.course, pl.concat([FIRST, later])), 9)
    changes = verdict_changes(live, candidate, read_cohort(live.course, FIRST).histories)
    assert changes.moves and not objections.to_changes(changes, live)


def test_a_topic_that_was_taught_better_is_no_drift_but_one_item_of_it_is(live):
    usual, better = (TRUTH.answers(400, 24, ability, seed=2) for ability in (0, 1))
    is_taught = pl.col("item").str.slice(1).cast(pl.Int32) % 9 < 3
    rows = pl.concat([usual.filter(~is_taught), better.filter(is_taught)])
    assert reviewed(live, rows).held == []
    [held] = reviewed(
        live, rows.with_columns(correct=pl.when(item="q0").then(0).otherwise("correct"))
    ).held
    assert (held.item, held.observed) == ("q0", 0) and held.expected > 0.4


def test_rushed_sittings_are_left_out_even_at_a_first_calibration():
    seconds = np.random.default_rng(0).lognormal(3.5, 0.6, len(FIRST))
    seconds[: 30 * 24] /= 15
    found = reviewed(knowtree.load(TRUTH.course), FIRST, seconds)
    assert (
        Counter(np.diff(found.trusted.first_answer)[:30].tolist()) == {0: 30}
        and found.left_out == 30
    )


def test_pooling_with_a_pilot_is_near_to_fitting_both():
    pilot, later = (
        TRUTH.answers(900, 24, seed=3),
        TRUTH.answers(300, 18, ability=1, seed=4, among=27),
    )
    first, second, both = (
        knowtree.fit(TRUTH.course, rows).model for rows in (pilot, later, pl.concat([pilot, later]))
    )
    joined = parse_model(dump_model(pooled(second, first)), "the pool")
    wanted = knowtree.predict(with_rules(both, context=first.parameters.context), FIRST)[
        "probability"
    ]
    gaps = [
        (knowtree.predict(model, FIRST)["probability"] - wanted).abs().mean()
        for model in (joined, first, second)
    ]
    assert gaps[0] < 0.012 and gaps[0] < 0.7 * min(gaps[1:])
    assert joined.parameters.measured == both.parameters.measured


def test_less_agreement_with_labels_is_an_objection_unless_it_could_be_chance():
    agreed = np.arange(100) < 90
    assert not objections.to_agreement(np.roll(np.arange(100) < 89, 3), agreed)
    assert "agrees with 80 of 100" in objections.to_agreement(np.arange(100) < 80, agreed)
