"""The library's calls for predicting difficulty. Only training needs the `training` extra."""

import os
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

import polars as pl

from knowtree import api
from knowtree.api import ModelLike
from knowtree.contracts.items import Difficulty, Question, Summary
from knowtree.errors import KnowtreeError, listed
from knowtree.files import answer_rows, bundles, item_tables
from knowtree.files.item_tables import Label
from knowtree.files.matrix import holds_scores
from knowtree.files.textbooks import read_chapters
from knowtree.items import priors, standing, summary
from knowtree.items.difficulty import DifficultyModel
from knowtree.items.textbook import Textbook
from knowtree.items.wording import Wording, wording_of
from knowtree.limits import BATCH_ITEMS
from knowtree.model import Model
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table, TableLike, read_table, source_of
from knowtree.tables.source import Reading, Source, notes
from knowtree.tables.writer import replacing

if TYPE_CHECKING:
    from knowtree.training.difficulty import Example, Materials, Trained

Place = str | PathLike[str]
Progress = Callable[[str], None]


def load(model: DifficultyModel | Place, *, threads: int | None = None) -> DifficultyModel:
    """By default it runs on up to four threads."""
    if isinstance(model, DifficultyModel):
        return model
    threads = threads or min(os.cpu_count() or 1, 4)
    return bundles.parse_difficulty(Source(Path(model)).data(), str(model), threads)


def save(model: DifficultyModel, path: Place) -> None:
    with replacing(Path(path)) as out:
        out.write(bundles.dump_difficulty(model))


def predict(
    model: DifficultyModel | Place,
    items: TableLike,
    *,
    reading: Reading | None = None,
    progress: Progress = lambda _: None,
) -> pl.DataFrame:
    """item, p_correct, low, high, chapter, sentences and notes: a row for each input row."""
    model, table = load(model), _table(items, reading)
    questions = item_tables.read_questions(table)
    _wordings(table, questions)
    found: list[Difficulty] = []
    for at in range(0, len(questions), BATCH_ITEMS):
        progress(f"Predicted {at:,} of {len(questions):,} items")
        found += cast(list[Difficulty], model.predict(questions[at : at + BATCH_ITEMS]))
    return pl.DataFrame(
        found, schema_overrides=dict.fromkeys(("sentences", "notes"), pl.List(pl.String))
    )


def with_priors(model: DifficultyModel | Place, course: Model) -> Model:
    """The course, with a fresh prior for each item that has text."""
    model, questions = load(model), priors.lacking(Model(course.course))
    if not questions:
        notes.warning("no item of the course has a stem, so the difficulty model is not used")
    found, problems = priors.priors_of(course.course, model.predict(questions), model.usual)
    for problem in problems:
        notes.warning("%s", problem)
    return course.with_priors(found)


def summarise(
    textbook: Place,
    *,
    chapter: str = "",
    words: int = summary.WORDS,
    reading: Reading | None = None,
) -> list[Summary]:
    """Each chapter's summary, of about so many words."""
    from knowtree.training.word_vectors import WordVectors

    chapters = read_chapters(Path(textbook), reading or Reading())
    return Textbook.prepared(chapters, WordVectors().learn, max(words, 1)).summaries(chapter)


def train(
    items: TableLike,
    *,
    textbook: Place | None = None,
    answers: TableLike | None = None,
    course: ModelLike | None = None,
    model: str = "auto",
    encoder: str = "auto",
    quantise: bool = True,
    reading: Reading | None = None,
    progress: Progress = lambda _: None,
) -> "Trained":
    """The labels are the column `p_correct`, or else are calibrated from `answers`."""
    from knowtree.training.difficulty import Study

    examples = read_examples(items, answers, course, reading)
    materials = prepare(examples, textbook, model, encoder, quantise, reading, progress)
    return Study(examples, materials, model).best(progress)


def evaluate(
    items: TableLike,
    *,
    textbook: Place | None = None,
    answers: TableLike | None = None,
    course: ModelLike | None = None,
    model: str = "all",
    encoder: str = "auto",
    repeats: int = 1,
    reading: Reading | None = None,
    progress: Progress = lambda _: None,
) -> pl.DataFrame:
    """model, share, rmse, r and r2: each model trained on 40, 60, 80 and 90% of the items."""
    from knowtree.training.difficulty import by_share

    examples = read_examples(items, answers, course, reading)
    materials = prepare(examples, textbook, model, encoder, True, reading, progress)
    found = by_share(examples, materials, model, max(repeats, 1), progress)
    rows = [(name, share, *measures) for share, name, measures in found]
    return pl.DataFrame(rows, ["model", "share", "rmse", "r", "r2"], orient="row").fill_nan(None)


def read_examples(
    items: TableLike,
    answers: TableLike | None = None,
    course: ModelLike | None = None,
    reading: Reading | None = None,
) -> "list[Example]":
    from knowtree.training.difficulty import Example, check_size

    table = _table(items, reading)
    wordings = _wordings(table, questions := item_tables.read_questions(table))
    if answers is None and course is None:
        labels = item_tables.read_labels(table)
    else:
        labels = list(_calibrated(questions, answers, course, reading))
    if blank := [q.item for q, label in zip(questions, labels, strict=True) if label is None]:
        notes.warning("items with no share of right answers are left out: %s", listed(blank))
    examples = [Example(own, *label) for own, label in zip(wordings, labels, strict=True) if label]
    check_size(examples)
    return examples


def prepare(
    examples: "Sequence[Example]",
    textbook: Place | None = None,
    model: str = "auto",
    encoder: str = "auto",
    quantise: bool = True,
    reading: Reading | None = None,
    progress: Progress = lambda _: None,
) -> "Materials":
    from knowtree.training import pretrained
    from knowtree.training.candidates import candidates
    from knowtree.training.difficulty import Materials
    from knowtree.training.word_vectors import WordVectors

    wanted = candidates(
        model, textbook=textbook is not None, encoder=encoder != "none", groups=True
    )
    materials = Materials(None, WordVectors(), None)
    if textbook is not None:
        progress("Summarising the textbook")
        chapters = read_chapters(Path(textbook), reading or Reading())
        materials.textbook = Textbook.prepared(chapters, materials.vectors.learn)
    if any(candidate.kind == "encoder" for candidate in wanted):
        if encoder == "auto":
            encoder = pretrained.encoder_for(w for each in examples for w in each.wording.words[0])
        progress(f"Loading {encoder}")
        materials.encoder = pretrained.Remembering(
            pretrained.Pretrained(encoder), quantise=quantise
        )
    return materials


def _table(items: TableLike, reading: Reading | None) -> Table:
    return read_table(source_of(items, reading), item_tables.QUESTION_FIELDS, reading)


def _wordings(table: Table, questions: list[Question]) -> list[Wording]:
    wordings = []
    for line, question in zip(table.rows[LINE], questions, strict=True):
        try:
            wordings.append(wording_of(question))
        except KnowtreeError as error:
            table.problems.append((line, str(error)))
    table.raise_problems()
    return wordings


def _calibrated(
    questions: list[Question],
    answers: TableLike | None,
    course: ModelLike | None,
    reading: Reading | None,
) -> Iterator[Label | None]:
    """The score rate over all of the model's students, whichever items each was given."""
    if course is None:
        assert answers is not None
        course = _one_competency(questions, answers, reading)
    fitted = api.load(course, reading=reading)
    if answers is not None:
        # With no priors from text, or the labels would echo an earlier model.
        fitted = api.fit(Model(fitted.course), answers, reading=reading).model
    elif not fitted.parameters.items:
        raise KnowtreeError("the course is not fitted, so the labels need its answers too")
    known = {estimate["item"]: estimate for estimate in standing.estimates(fitted)}
    for question in questions:
        own = known.get(question.item)
        is_known = own and (own["answers"] or own["source"] == "answers")
        yield Label(own["p_correct"], own["answers"] or None) if own and is_known else None


def _one_competency(
    questions: list[Question], answers: TableLike, reading: Reading | None
) -> Model:
    """The log may hold other items too, which help to place its students. Its own marks stand,
    and only a log with none is marked against the keys."""
    log = read_table(source_of(answers, reading), answer_rows.FIELDS, reading)
    columns, keys = set(log.rows.columns), {}
    if "item" in columns:
        others = log.rows["item"].drop_nulls().unique().to_list()
    else:
        others = [name for at, name in log.others.items() if holds_scores(log.rows[at])]
    if not columns & {"correct", "score"}:
        keys = {question.item: question.key for question in questions if len(question.key) == 1}
    items = sorted({*others, *(question.item for question in questions)})
    rows = {
        "item": items,
        "path": "all",
        "type": "choice",
        "key": [keys.get(item) for item in items],
    }
    return api.load(pl.DataFrame(rows, schema_overrides={"key": pl.String}))
