"""From a course's items to questions, and from their predictions to the network's priors."""

from collections.abc import Iterable
from typing import cast

from pydantic import TypeAdapter

from knowtree.contracts.items import Difficulty, Question, Refusal
from knowtree.course.details import question_of, text_digest
from knowtree.course.tree import Course
from knowtree.errors import quoted
from knowtree.network import text_priors
from knowtree.network.model import Model
from knowtree.network.parameters import TextPrior

_checked = TypeAdapter(TextPrior).validate_python
"""A prior that is no share would be stored, and then make its course unreadable."""


def lacking(model: Model) -> list[Question]:
    """The items that have text, and no prior that was predicted from it."""
    known = text_priors.current(model.course, model.parameters.priors)
    return [question_of(model.course, item) for item in model.course.stems if item not in known]


def priors_of(
    course: Course, results: Iterable[Difficulty | Refusal], usual: float
) -> tuple[dict[str, TextPrior], list[str]]:
    """The priors, and notes: why an item has none, or why its own is in doubt."""
    priors, notes = {}, []
    for result in results:
        item = result["item"]
        if "error" in result:
            why = cast(Refusal, result)["error"]
            notes.append(f"item {quoted(item)} of {quoted(course.id)} gets no prior: {why}")
        else:
            shares = (result["p_correct"], result["low"], result["high"])
            priors[item] = _checked((text_digest(course, item), *shares, usual))
            notes += [f"in {quoted(course.id)}, {note}" for note in result["notes"]]
    return priors, list(dict.fromkeys(notes))
