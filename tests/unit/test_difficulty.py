"""Training and predicting, on made-up questions."""

import io
import zipfile
from itertools import permutations

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree import Question, difficulty
from knowtree.errors import KnowtreeError
from knowtree.formats.files import bundles
from knowtree.network.parameters import ItemParameters, Parameters
from knowtree.training import pretrained, process
from tests.item_builders import questions

OPTIONS = ["the root", "a step", "the tangent error", "panel"]


@pytest.fixture(scope="module")
def model(difficulty_file):
    return difficulty.load(difficulty_file)


def train(items, **options):
    return difficulty.train(items, encoder="none", **options)


def test_intervals_cover_four_in_five_new_items_whatever_the_rows_order():
    items, new = questions(300, noise=0.1), questions(600, seed=1, noise=0.1)
    trained = train(items)
    found = difficulty.predict(trained.model, new)
    assert trained.text_helps and trained.comparison["words"].rmse < trained.comparison["mean"].rmse
    assert 0.75 < new["p_correct"].is_between(found["low"], found["high"]).mean() < 0.85
    assert bundles.dump_difficulty(train(items.reverse()).model) == bundles.dump_difficulty(
        trained.model
    )


def test_text_that_predicts_nothing_is_reported_even_where_questions_are_repeated():
    items = questions(100).with_columns(pl.col("p_correct").shuffle(1))
    trained = train(pl.concat([items, items.with_columns(pl.col("item") + "again")]))
    assert not trained.text_helps and trained.comparison["words"].r2 < 0.02


def test_a_label_from_few_answers_counts_for_little():
    sure, unsure = questions(20), questions(20, seed=1)
    items = pl.concat(
        [
            sure.with_columns(p_correct=0.8, answers=900),
            unsure.with_columns(p_correct=0.2, answers=1),
        ]
    )
    assert train(items, model="mean").model.usual == pytest.approx(0.745, abs=0.005)


def test_a_large_bank_is_fitted_in_parts(monkeypatch):
    monkeypatch.setattr(process, "_MOST_ROWS", 90)
    monkeypatch.setattr(process, "_TUNING_ROWS", 90)
    assert train(questions(300), model="words").comparison["words"].r2 > 0.7


def test_labels_from_an_adaptive_log_are_the_whole_populations_rates():
    """Strong students get the hard half, so each half's observed rate is nearer the middle."""
    items = questions(40).drop("p_correct")
    course = knowtree.load(items.select("item", path=pl.lit("all"))).course
    ease = dict(zip(items["item"], [0.0] * 20 + [-1.5] * 10 + [1.5] * 10, strict=True))
    truth = {item: ItemParameters("", 1.5, own, ((0.08, 0.03),)) for item, own in ease.items()}
    log = knowtree.simulate(knowtree.Model(course, Parameters(items=truth)), 2000).answers
    own = pl.col("item").replace_strict(ease, return_dtype=float)
    is_strong = pl.col("correct").filter(own == 0).mean().over("student") > 0.55
    given = log.filter((own == 0) | ((own < 0) == is_strong))
    full, seen = (rows.filter(own < 0)["correct"].mean() for rows in (log, given))
    hard = difficulty.read_examples(items, given)[20:30]
    assert seen - full > 0.12 and abs(np.mean([e.p_correct for e in hard]) - full) < 0.03
    assert {e.answers for e in hard} == {len(given.filter(item="q20"))}


def test_neither_option_order_nor_company_changes_a_prediction(model):
    asked = [
        Question(stem="Explain the bracket", options=order, key="ABCD"[order.index("the root")])
        for order in permutations(OPTIONS)
    ]
    [alone] = model.predict(asked[:1])
    others = [Question(stem="Name the " + "root " * n, options=OPTIONS, key="A") for n in range(90)]
    assert model.predict([*asked[:12], *others, *asked[12:]])[-12:] == [alone] * 12
    assert model.predict(asked) == [alone] * 24
    assert alone["low"] < alone["p_correct"] < alone["high"]
    assert alone["chapter"] == "1-root-finding" and "bracket" in alone["sentences"][0]


@pytest.mark.parametrize(
    "fields",
    [
        {"options": OPTIONS[:2]},
        {"options": [f"{n}" for n in range(10)], "key": "J"},
        {"options": [], "key": ""},
        {"options": ["only"]},
        {"options": ["<img src=a>", "<img src=b>"]},
        {"key": "ABCD"},
        {"stem": "word " * 13_000},
        {"stem": r"<p>Solve $\sqrt{x} = 2$</p>"},
        {"stem": "?"},
        {"stem": "三角洲\0 🙂"},
    ],
)
def test_an_unusual_question_gets_a_result(model, fields):
    [found] = model.predict(
        [Question(**{"stem": "Name it", "options": OPTIONS, "key": "A"} | fields)]
    )
    assert 0 <= found["low"] < found["p_correct"] < found["high"] <= 1


def test_a_bad_question_is_refused_alone_and_a_bad_row_by_its_line(model):
    asked = [Question(item="a"), Question(item="b", stem="Name it", chapter="Tides")]
    refused, found = model.predict(asked)
    assert refused == {"item": "a", "error": "the stem is empty"}
    assert found["item"] == "b" and "no chapter 'Tides'" in found["notes"][0]
    with pytest.raises(KnowtreeError, match=r"line \d: the key is missing"):
        difficulty.predict(model, questions(3).with_columns(key=pl.Series(["A", None, "B"])))
    with pytest.raises(KnowtreeError, match="if 'A' is an option"):
        difficulty.predict(model, questions(3).rename({f"option_{c}": c.upper() for c in "abcd"}))


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (questions(9), {}, "needs 10 different items"),
        (questions(20).drop("p_correct"), {}, "no column 'p_correct'"),
        (questions(20).with_columns(p_correct=47), {}, "from 0 to 1, or end in %, not '47'"),
        (questions(20), {"model": "mr-abnn"}, "needs a textbook"),
        (questions(20), {"model": "best"}, "one of mean"),
        (questions(20), {"encoder": "/no/such/folder"}, "cannot load the encoder"),
    ],
)
def test_training_says_what_it_lacks(items, options, message):
    with pytest.raises(KnowtreeError, match=message):
        difficulty.train(items, **options)


def test_the_evaluation_has_each_share_beside_the_mean():
    table = difficulty.evaluate(questions(100), model="words", encoder="none")
    assert table.select("model", "share").rows() == [
        (name, share) for share in (0.4, 0.6, 0.8, 0.9) for name in ("mean", "words")
    ]
    assert (table.filter(model="words")["rmse"] < table.filter(model="mean")["rmse"]).all()


def test_only_english_gets_the_english_encoder():
    chosen = [
        pretrained.encoder_for(text.split())
        for text in ("which of these is a root", "welche zahl ist eine wurzel", "the 根 是 什么")
    ]
    assert chosen == [pretrained.ENGLISH, pretrained.MULTILINGUAL, pretrained.MULTILINGUAL]


def test_a_damaged_foreign_or_newer_bundle_is_refused(difficulty_file, points_file):
    whole = difficulty_file.read_bytes()
    with zipfile.ZipFile(newer := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", '{"format": "knowtree-difficulty", "version": 3}')
    middle = len(whole) // 2
    for content, message in (
        (whole[:middle], "damaged"),
        (whole[:middle] + b"changed" + whole[middle + 7 :], "damaged"),
        (points_file.read_bytes(), "is not a knowtree-difficulty file"),
        (newer.getvalue(), "format version 3"),
    ):
        with pytest.raises(KnowtreeError, match=message):
            bundles.parse_difficulty(content, "model", 1)
