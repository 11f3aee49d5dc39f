"""The library's calls for predicting difficulty. Only training needs the `training` extra."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from knowtree.api.item_labels import calibrated
from knowtree.api.network import ModelLike
from knowtree.api.network import load as load_course
from knowtree.api.text_priors import load as load
from knowtree.api.text_priors import with_priors as with_priors
from knowtree.contracts.items import Question, Summary
from knowtree.course.details import path_of
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, listed
from knowtree.formats.files import bundles, item_tables
from knowtree.formats.files.textbooks import read_chapters
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table, TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading, notes
from knowtree.formats.tables.writer import replacing
from knowtree.items import summary
from knowtree.items.difficulty import DifficultyModel
from knowtree.items.textbook import Textbook
from knowtree.items.wording import Wording, wording_of
from knowtree.limits import BATCH_ITEMS

if TYPE_CHECKING:
    from knowtree.training.difficulty import Example, Materials, Trained

Place = str | PathLike[str]
Progress = Callable[[str], None]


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
    found = []
    for question, wording in zip(
        questions, model.predict_wordings(_wordings(table, questions)), strict=True
    ):
        found.append(wording | {"item": question.item})
        if len(found) % BATCH_ITEMS == 0:
            progress(f"Predicted {len(found):,} of {len(questions):,} items")
    return pl.DataFrame(
        found, schema_overrides=dict.fromkeys(("sentences", "notes"), pl.List(pl.String))
    )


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
) -> Trained:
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
) -> list[Example]:
    from knowtree.training.difficulty import Example, check_size

    table = _table(items, reading)
    questions = item_tables.read_questions(table)
    if course is not None:
        course = load_course(course, reading=reading)
        questions = [_placed(question, course.course) for question in questions]
    wordings = _wordings(table, questions)
    if answers is None and course is None:
        labels = item_tables.read_labels(table)
    else:
        labels = list(calibrated(questions, answers, course, reading))
    blank = [q.item for q, label in zip(questions, labels, strict=True) if label is None]
    if blank:
        notes.warning("items with no share of right answers are left out: %s", listed(blank))
    examples = [
        Example(wording, *label) for wording, label in zip(wordings, labels, strict=True) if label
    ]
    check_size(examples)
    return examples


def prepare(
    examples: Sequence[Example],
    textbook: Place | None = None,
    model: str = "auto",
    encoder: str = "auto",
    quantise: bool = True,
    reading: Reading | None = None,
    progress: Progress = lambda _: None,
) -> Materials:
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


def _placed(question: Question, course: Course) -> Question:
    """With its place in the course, if its table gives it none."""
    if question.path or question.item not in course.items:
        return question
    return question.model_copy(update={"path": path_of(course, question.item)})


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
