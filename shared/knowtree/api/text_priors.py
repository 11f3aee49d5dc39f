"""Opens a difficulty model, and gives a course's items their priors from it."""

import os
from pathlib import Path

from knowtree.formats.files import bundles
from knowtree.formats.tables.source import Source, notes
from knowtree.items import priors
from knowtree.items.difficulty import DifficultyModel
from knowtree.network.model import Model


def load(
    model: DifficultyModel | str | os.PathLike[str], *, threads: int | None = None
) -> DifficultyModel:
    """By default it runs on up to four threads."""
    if isinstance(model, DifficultyModel):
        return model
    threads = threads or min(os.cpu_count() or 1, 4)
    return bundles.parse_difficulty(Source(Path(model)).data(), str(model), threads)


def with_priors(model: DifficultyModel | str | os.PathLike[str], course: Model) -> Model:
    """The course, with a fresh prior for each item that has text."""
    model, questions = load(model), priors.lacking(Model(course.course))
    if not questions:
        notes.warning("no item of the course has a stem, so the difficulty model is not used")
    found, problems = priors.priors_of(course.course, model.predict(questions), model.usual)
    for problem in problems:
        notes.warning("%s", problem)
    return course.with_priors(found)
