"""What a bank knows of a question besides its text: its place in the tree, and further columns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from knowtree.course.elements import as_number
from knowtree.items.wording import Wording
from knowtree.numerics.arrays import Array

PLACE = "path"
_MOST_COLUMNS, _MOST_WORDS = 20, 2000
_MOSTLY = 0.9
_FURTHEST = 3.0
"""In standard deviations. One odd value must not decide an item's difficulty."""


class Fact(BaseModel):
    """One thing that training items had: a number, or else any of some words."""

    name: str
    is_usual: bool
    """Whether nearly all of them had it."""
    words: list[str] = []
    mean: float = 0
    sd: float = 1

    @classmethod
    def of(cls, name: str, values: list[list[str]], items: int) -> Self | None:
        """From each item that has any values. None if they could tell nothing of a new item."""
        is_usual = len(values) >= _MOSTLY * items
        numbers = [number for first, *_ in values if (number := _number(first)) is not None]
        if name != PLACE and len(numbers) >= _MOSTLY * len(values):
            mean, sd = float(np.mean(numbers)), float(np.std(numbers))
            return cls(name=name, is_usual=is_usual, mean=mean, sd=sd) if sd > 1e-12 else None
        counts = Counter(word for words in values for word in words).most_common(_MOST_WORDS)
        words = sorted(word for word, count in counts if 1 < count < items)
        return cls(name=name, is_usual=is_usual, words=words) if words else None

    def read(self, wordings: Sequence[Wording]) -> Array:
        """A row for each. It is zero where the fact is missing or new, which counts as average."""
        found = np.zeros((len(wordings), len(self.words) or 1))
        places = {word: place for place, word in enumerate(self.words)}
        for row, wording in zip(found, wordings, strict=True):
            values = _facts_of(wording).get(self.name, [])
            if self.words:
                row[[places[word] for word in values if word in places]] = 1
            elif values and (number := _number(values[0])) is not None:
                row[0] = np.clip((number - self.mean) / self.sd, -_FURTHEST, _FURTHEST)
        return found


def facts_in(wordings: Sequence[Wording]) -> list[Fact]:
    """Those that the most items have."""
    values = defaultdict(list)
    for wording in wordings:
        for name, words in _facts_of(wording).items():
            values[name].append(words)
    names = sorted(values, key=lambda name: (name != PLACE, -len(values[name]), name))
    facts = (Fact.of(name, values[name], len(wordings)) for name in names)
    return [fact for fact in facts if fact][:_MOST_COLUMNS]


def lacking(facts: Iterable[Fact], wording: Wording) -> list[str]:
    """The facts that nearly every training item had, and that this one lacks or has in words."""
    has = _facts_of(wording)
    return [
        fact.name
        for fact in facts
        if fact.is_usual
        and (fact.name not in has or not (fact.words or _number(has[fact.name][0]) is not None))
    ]


def _facts_of(wording: Wording) -> dict[str, list[str]]:
    facts = {name: [value] for name, value in wording.about}
    return facts | {PLACE: list(wording.places)} if wording.places else facts


def _number(text: str) -> float | None:
    """A percentage is its share."""
    number = as_number(text.removesuffix("%").strip())
    if number is None or not abs(float(number)) < 1e100:
        return None
    return float(number) / (100 if text.endswith("%") else 1)
