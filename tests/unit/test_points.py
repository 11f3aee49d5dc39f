import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowtree import Attributes, points
from knowtree.errors import KnowtreeError
from knowtree.formats.files.item_tables import POINTS_FIELDS, read_attributes
from knowtree.formats.tables.reader import read_table
from knowtree.items.paper import share_out, to_half
from tests.item_builders import smooth_rule


def test_a_simulated_smooth_rule_is_learned_within_a_tenth_of_a_point(points_file):
    new = smooth_rule(400, seed=7)
    found = points.predict(points_file, new.drop("points"))
    assert (found["unrounded"] - new["points"]).abs().max() < 0.1
    assert (found["points"] == to_half(found["unrounded"].to_numpy())).all()


def test_halves_round_upward():
    given = np.array([1.24, 1.25, 1.74, 1.75, 2.25, 2.75, 0.35 + 0.4, 3.2499999999])
    assert to_half(given).tolist() == [1, 1.5, 1.5, 2, 2.5, 3, 1, 3.5]


@given(st.lists(st.floats(0, 20), min_size=1, max_size=40), st.integers(0, 400))
def test_a_total_is_shared_exactly_and_in_order(worths, spare):
    total = (len(worths) + spare) / 2
    shares = share_out(worths := np.array(worths), total)
    assert shares.sum() == total and shares.min() >= 0.5 and not (shares % 0.5).any()
    assert not ((worths[:, None] > worths + 1e-6) & (shares[:, None] < shares)).any()
    if worths.min() * total >= worths.sum() > 1e-3:
        assert np.abs(shares - worths * total / worths.sum()).max() < 0.5 + 1e-9


@pytest.mark.parametrize(
    ("total", "message"),
    [
        (1, "at least half a point"),
        (10.2, "half points"),
        (0, "above 0"),
        (float("nan"), "above 0"),
    ],
)
def test_a_total_that_cannot_be_shared_says_why(total, message):
    with pytest.raises(KnowtreeError, match=message):
        share_out(np.ones(3), total)


def test_raters_are_combined_without_the_highest_and_lowest():
    rows = [("a", "1", "2", "3", "10", "30", "60"), ("b", "1,5", None, "2,5", "NA", None, None)]
    names = ["item", "Rater 1", "rater_2", "points_3", "Points rater 4", "seconds_1", "seconds_2"]
    table = read_table(pl.DataFrame(rows, names, orient="row"), POINTS_FIELDS)
    items, worths = read_attributes(table, labelled=True)
    assert worths == [2.5, 2] and [item.seconds for item in items] == [45, None]


def test_the_baseline_is_kept_where_the_attributes_add_nothing():
    random = np.random.default_rng(0)
    kind = random.choice(["Essay", "choice", "数学"], 200)
    worth = np.where(kind == "Essay", 8, 1) + (random.random(200) < 0.15)
    table = pl.DataFrame({"type": kind, "p_correct": random.random(200), "points": worth})
    trained = points.train(table)
    asked = [Attributes(type=name, p_correct=0.5) for name in ("ESSAY ", "数学", "oral")]
    found = trained.model.suggest(asked)
    assert trained.model.name == "commonest value for the type"
    assert [(each["points"], len(each["flags"])) for each in found] == [(8, 0), (1, 0), (1, 1)]


def test_it_trains_on_words_and_blanks_with_no_type():
    level = np.resize(["recall", "understand", "apply"], 60)
    worth = pl.Series(level).replace_strict({"recall": 1.0, "understand": 2.0, "apply": 3.5})
    table = pl.DataFrame(
        {"cognitive_level": level, "seconds": [None, 30, 40, 50] * 15, "points": worth}
    )
    model = points.train(table).model
    assert (
        points.predict(model, table.with_row_index("item"))["points"].to_list() == worth.to_list()
    )


def test_what_is_missing_or_outside_training_is_flagged(points_file):
    usual = smooth_rule(1).drop("points").row(0, named=True)
    changes = [{}, {"seconds": 1e9}, {"type": "essay"}, {"discrimination": None}]
    found = points.load(points_file).suggest([Attributes(**usual | own) for own in changes])
    assert [each["flags"] and each["flags"][0][:22] for each in found] == [
        [],
        "seconds is outside the",
        "no training item had t",
        "no discrimination, so ",
    ]
    assert all(abs(each["points"] - found[0]["points"]) < 2 for each in found)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (smooth_rule(9), "needs 10 items"),
        (smooth_rule(20).select("item", "points"), "none of the attributes"),
        (smooth_rule(20).drop("points"), "no column 'points'"),
        (smooth_rule(20).with_columns(points=pl.lit("two")), "points must be a number, not 'two'"),
        (
            smooth_rule(20).with_columns(importance=pl.Series(["1", "high"] * 10)),
            "numbers, and also 'high'",
        ),
    ],
)
def test_training_says_what_is_wrong(table, message):
    with pytest.raises(KnowtreeError, match=message):
        points.train(table)


def test_a_stray_row_takes_no_share_of_a_total(points_file):
    table = pl.concat([smooth_rule(3), pl.DataFrame({"item": ["Total"]})], how="diagonal")
    with pytest.raises(KnowtreeError, match="the row has no attributes"):
        points.predict(points_file, table.drop("points"), total=10)
