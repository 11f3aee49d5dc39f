"""Difficulty from what a bank knows besides the text. All of it is simulated."""

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree import difficulty
from knowtree.formats.files import bundles
from tests.item_builders import questions


def bank(count, seed):
    """The author's rating and the competency set the share. The text and the colour do not."""
    rng = np.random.default_rng(seed)
    rating, competency = rng.integers(1, 6, count), rng.integers(4, size=count)
    return questions(count, seed).with_columns(
        pl.Series("Author rating", rating),
        colour=pl.Series(rng.choice(["red", "green", "blue"], count)),
        path=pl.Series([f"T > C{n}" for n in competency]),
        p_correct=0.65 - 0.08 * rating + 0.1 * competency + rng.normal(0, 0.04, count),
    )


NEW = bank(200, seed=1)


@pytest.fixture(scope="module")
def trained():
    return difficulty.train(
        bank(150, seed=0).with_columns(fold=pl.col("p_correct") > 0.5), encoder="none"
    )


def test_further_columns_and_neighbours_predict_and_an_idle_column_does_not(trained):
    model = bundles.parse_difficulty(bundles.dump_difficulty(trained.model), "model", 1)
    assert [fact.name for fact in model.vocabulary.facts] == ["path", "author_rating", "colour"]
    found = difficulty.predict(model, NEW.drop("p_correct"))["p_correct"]
    assert ((found - NEW["p_correct"]) ** 2).mean() ** 0.5 < 0.05 and trained.text_helps is False
    recoloured = difficulty.predict(model, NEW.with_columns(colour=pl.lit("red")))["p_correct"]
    assert (recoloured - found).abs().max() < 0.02
    priors = knowtree.load(NEW.drop("p_correct"), difficulty=model).parameters.priors
    assert [priors[item].p_correct for item in NEW["item"]] == pytest.approx(found.to_list())


def test_the_interval_widens_for_an_item_that_lacks_the_columns(trained):
    for table in (NEW, NEW.drop("Author rating", "path")):
        found = difficulty.predict(trained.model, table.drop("p_correct"))
        assert 0.7 < NEW["p_correct"].is_between(found["low"], found["high"]).mean() < 0.92
    assert found["notes"][0].to_list() == [
        "the interval is wider for want of 'path', 'author_rating'"
    ]


def test_the_answers_that_a_prior_saves_are_what_it_takes_to_catch_up(trained):
    true, rng = NEW["p_correct"].to_numpy(), np.random.default_rng(0)
    answers, weight = round(trained.answers_saved), np.mean(true * (1 - true)) / true.var()
    caught_up = (rng.binomial(answers, true, (20, 200)) + weight * true.mean()) / (answers + weight)
    with_prior = trained.comparison[trained.model.name].rmse
    assert np.mean((caught_up - true) ** 2) ** 0.5 == pytest.approx(with_prior, rel=0.1)
