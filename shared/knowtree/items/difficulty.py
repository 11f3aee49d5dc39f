"""A trained difficulty model: from a question's text to its share of right answers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from knowtree.contracts.items import Difficulty, Question, Refusal, Summary
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.items.bank_facts import lacking
from knowtree.items.graph import Graph
from knowtree.items.inputs import Inputs, Vocabulary, groups_of
from knowtree.items.wording import Wording, wording_of
from knowtree.limits import BATCH_ITEMS
from knowtree.numerics.arrays import Array

_COVERAGE, _EDGE = 0.8, 0.02


def bounded(predicted: Array) -> Array:
    return np.clip(predicted, _EDGE, 1 - _EDGE)


def conformal_reach(p_correct: Array, held_out: Array) -> float:
    """How many units of `_unit` an interval needs, from errors on items that were held out."""
    errors = np.sort(np.abs(p_correct - held_out) / _unit(held_out))
    return float(errors[min(math.ceil(_COVERAGE * (len(errors) + 1)), len(errors)) - 1])


def _unit(predicted: Array) -> Array:
    """Shares vary less near 0 and 1, though a model errs there too."""
    result: Array = np.sqrt(predicted * (1 - predicted) + 0.05)
    return result


@dataclass(frozen=True)
class DifficultyModel:
    name: str
    vocabulary: Vocabulary
    head: Graph
    reach: float
    usual: float
    """The mean share of right answers in training."""
    bare_reach: float = 0
    """As `reach`, for a question that lacks what the training bank knew of its items."""

    def predict(self, questions: Sequence[Question]) -> list[Difficulty | Refusal]:
        """A result for each. One that cannot be read is refused alone."""
        refused: dict[int, Refusal] = {}
        wordings = []
        for n, question in enumerate(questions):
            try:
                wordings.append(wording_of(question))
            except KnowtreeError as error:
                refused[n] = Refusal(item=question.item, error=str(error))
        found = self.predict_wordings(wordings)
        return [refused.get(n) or next(found) | {"item": q.item} for n, q in enumerate(questions)]

    def predict_wordings(self, wordings: list[Wording]) -> Iterator[Difficulty]:
        """The results name no item."""
        for at in range(0, len(wordings), BATCH_ITEMS):
            yield from self._predicted(wordings[at : at + BATCH_ITEMS])

    def summaries(self, chapter: str = "") -> list[Summary]:
        if self.vocabulary.textbook is None:
            raise NotFoundError("the difficulty model was trained with no textbook")
        return self.vocabulary.textbook.summaries(chapter)

    def _predicted(self, wordings: list[Wording]) -> Iterator[Difficulty]:
        inputs, book = Inputs(wordings, self.vocabulary), self.vocabulary.textbook
        middle = bounded(self.head(inputs).astype(float))
        is_bare = [bool(lacking(self.vocabulary.facts, wording)) for wording in wordings]
        reach = np.where(is_bare, max(self.bare_reach, self.reach), self.reach) * _unit(middle)
        ends = np.clip([middle + side * reach for side in (0, -1, 1)], 0, 1)
        for n, (p_correct, low, high) in enumerate(ends.T.round(6).tolist()):
            sentences = inputs.passages[n].sentences if book else []
            is_found = book and (sentences or book.named(wordings[n].chapter))
            yield Difficulty(
                item="",
                p_correct=p_correct,
                low=low,
                high=high,
                chapter=book.chapters[inputs.passages[n].chapter].name if book and is_found else "",
                sentences=sentences,
                notes=self._notes(wordings[n]),
            )

    def _notes(self, wording: Wording) -> list[str]:
        """Where the interval's promise, which is for items like those in training, may not hold."""
        known, book = self.vocabulary.groups, self.vocabulary.textbook
        notes = [
            f"no training item had the {kind} {quoted(value)}"
            for kind, _, value in (group.partition(" ") for group in groups_of(wording))
            if kind != "both" and known and f"{kind} {value}" not in known
        ]
        missing = lacking(self.vocabulary.facts, wording)
        if missing:
            notes.append(f"the interval is wider for want of {listed(missing)}")
        if book and wording.chapter and not book.named(wording.chapter):
            notes.append(f"the textbook has no chapter {quoted(wording.chapter)}, so one was found")
        return notes
