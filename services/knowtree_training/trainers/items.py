"""The jobs that make the difficulty and points models."""

from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np

from knowtree import difficulty as questions
from knowtree import points as scoring
from knowtree.contracts.versions import Candidate
from knowtree.course.details import question_of
from knowtree.errors import KnowtreeError
from knowtree.formats.files import bundles
from knowtree.items import standing
from knowtree.items.difficulty import DifficultyModel
from knowtree.items.points import PointsModel
from knowtree.items.wording import wording_of
from knowtree.training.difficulty import Example, Study, check_size, identity
from knowtree.training.points import fit_points
from knowtree_training.trainers.task import IdleError, Task, compared, held_out


def difficulty(task: Task) -> Candidate:
    """The holdout goes by a question's text, so that no copy of it is trained on."""
    settings = task.settings
    task.progress("Reading the items")
    if settings.table:
        examples = questions.read_examples(task.table(), reading=task.reading)
    elif not (examples := _calibrated_items(task)):
        raise IdleError("no published item has both its text and enough answers")
    book = Path(settings.textbook) if settings.textbook else None
    files = sorted(filter(Path.is_file, [book, *book.rglob("*")])) if book else []
    content = [repr(sorted(map(repr, examples))).encode(), *map(Path.read_bytes, files)]
    task.has_read(content, items=len(examples))
    is_held = held_out(map(identity, examples))
    train, held = list(compress(examples, ~is_held)), list(compress(examples, is_held))
    check_size(train)
    materials = questions.prepare(
        train, book, settings.model, settings.encoder, True, task.reading, task.progress
    )
    file = bundles.dump_difficulty(
        Study(train, materials, settings.model).best(task.progress).model
    )

    def rmse(model: DifficultyModel) -> float:
        found = model.predict_wordings([example.wording for example in held])
        return _rmse(
            [result["p_correct"] for result in found], [example.p_correct for example in held]
        )

    model = bundles.parse_difficulty(file, "the new model", 1)
    return task.candidate(file, *compared("rmse", len(held), rmse, model, task.live()))


def points(task: Task) -> Candidate:
    """The holdout goes by the items' ids."""
    task.progress("Reading the items")
    items, worths = scoring.read_examples(task.table(), task.reading, named=True)
    task.has_read(
        [repr(sorted(map(repr, zip(items, worths, strict=True)))).encode()], items=len(items)
    )
    is_held = held_out(item.item for item in items)
    train = (list(compress(items, ~is_held)), list(compress(worths, ~is_held)))
    model = fit_points(*train, task.settings.model, task.progress).model

    def rmse(candidate: PointsModel) -> float:
        found = candidate.suggest(list(compress(items, is_held)))
        return _rmse([each["points"] for each in found], list(compress(worths, is_held)))

    judged = compared("rmse", int(is_held.sum()), rmse, model, task.live())
    return task.candidate(bundles.dump_points(model), *judged)


def _calibrated_items(task: Task) -> list[Example]:
    """The published items whose difficulty the log's answers have settled."""
    examples = []
    for pointer in task.order.pointers:
        model = task.model_of(pointer)
        for estimate in standing.estimates(model) if model.course.stems else ():
            if estimate["source"] == "answers" and estimate["item"] in model.course.stems:
                with suppress(KnowtreeError):
                    wording = wording_of(question_of(model.course, estimate["item"]))
                    examples.append(
                        Example(wording, estimate["p_correct"], estimate["answers"] or None)
                    )
    return examples


def _rmse(found: list[float], truths: list[float]) -> float:
    return float(np.sqrt(np.mean(np.subtract(found, truths) ** 2)))
