"""What the difficulty models take, as named arrays with a row for each question.

A stored model names the inputs that it needs, so changing one needs a new format version.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from knowtree.items import summary, text
from knowtree.items.bank_facts import Fact
from knowtree.items.encoder import Encoder
from knowtree.items.textbook import Passage, Textbook
from knowtree.items.wording import Wording
from knowtree.numerics.arrays import Array

PADDING, UNKNOWN, BETWEEN, FIRST_WORD = range(4)
FACT = "fact_"
"""With its number, the name of the input for each of a vocabulary's facts."""
_BAG = 8192
_STEM_WORDS, _OPTION_WORDS = 96, 24
_NEGATION = re.compile(
    r"\b(not|except|least|не|кроме|неверн\w+)\b|錯誤|错误|不正[確确]|不[是屬属]", re.I
)


@dataclass(frozen=True)
class Vocabulary:
    """All that is needed to make the inputs."""

    groups: dict[str, int]
    words: dict[str, int] = field(default_factory=dict)
    textbook: Textbook | None = None
    encoder: Encoder | None = None
    summaries: Array | None = None
    """The encoder's vector for each chapter's summary."""
    facts: Sequence[Fact] = ()


def groups_of(wording: Wording) -> list[str]:
    subject, grade = wording.subject, wording.grade
    named = {"subject": subject, "grade": grade, "both": subject and grade and f"{subject} {grade}"}
    return [f"{name} {value}" for name, value in named.items() if value]


class Inputs(dict[str, Array]):
    """Each is worked out when it is first asked for."""

    def __init__(self, wordings: Sequence[Wording], vocabulary: Vocabulary) -> None:
        super().__init__()
        self.wordings, self._known = wordings, vocabulary

    def __missing__(self, name: str) -> Array:
        if name.startswith(FACT):
            self[name] = self._known.facts[int(name.removeprefix(FACT))].read(self.wordings)
        else:
            self[name] = np.array(getattr(self, f"_{name}")())
        return self[name]

    @cached_property
    def passages(self) -> list[Passage]:
        book = self._known.textbook
        return [book.passage(wording) for wording in self.wordings] if book else []

    @cached_property
    def _vectors(self) -> list[Array]:
        """For each question: the stem's, the key's and each distractor's."""
        assert self._known.encoder is not None
        vectors = self._known.encoder([part for wording in self.wordings for part in wording.parts])
        return np.split(vectors, np.cumsum([len(wording.parts) for wording in self.wordings[:-1]]))

    def _groups(self) -> Array:
        """A subject or grade that training did not have counts as an average one."""
        known = self._known.groups
        found = np.zeros((len(self.wordings), len(known) + 1))
        for row, wording in zip(found, self.wordings, strict=True):
            row[[known[group] for group in groups_of(wording) if group in known]] = 1
        return found

    def _shape(self) -> list[list[float]]:
        return list(map(_shape_of, self.wordings))

    def _bag(self) -> Array:
        """Which words the stem, the key and the distractors have, hashed."""
        found = np.zeros((len(self.wordings), _BAG))
        for row, wording in zip(found, self.wordings, strict=True):
            terms = [
                w + text.han_grams(part)
                for w, part in zip(wording.words, wording.parts, strict=True)
            ]
            keyed = [f"+{term}" for term in terms[1]] + [f"-{t}" for t in chain(*terms[2:])]
            row[[zlib.crc32(term.encode()) % _BAG for term in chain(*terms, keyed)]] = 1
        return found

    def _stem(self) -> list[Array]:
        return [vectors[0] for vectors in self._vectors]

    def _key(self) -> list[Array]:
        return [vectors[1] for vectors in self._vectors]

    def _whole(self) -> list[Array]:
        return [vectors[0] + vectors[1:].mean(axis=0) for vectors in self._vectors]

    def _distractors(self) -> list[Array]:
        return [_wrong(vectors).mean(axis=0) for vectors in self._vectors]

    def _contrast(self) -> Array:
        result: Array = self["key"] - self["distractors"]
        return result

    def _likeness(self) -> list[list[float]]:
        found = []
        for vectors in self._vectors:
            stem, key, others = vectors[0], vectors[1], _wrong(vectors)
            asked, alike = others @ stem, others @ key
            margins = [key @ stem - asked.max(), key @ stem - asked.mean()]
            found.append(
                [key @ stem, *margins, alike.max(), alike.mean(), (others @ others.T).mean()]
            )
        return found

    def _support(self) -> list[list[float]]:
        return [passage.support for passage in self.passages]

    def _summary(self) -> Array:
        assert self._known.summaries is not None
        return self._known.summaries[[passage.chapter for passage in self.passages]].astype(float)

    def _relevance(self) -> list[list[float]]:
        rows = zip(self["summary"], self["stem"], self["key"], self["contrast"], strict=True)
        return [[summary @ part for part in parts] for summary, *parts in rows]

    def _stem_words(self) -> Array:
        """A long stem is a passage and then the question, so its end is kept."""
        return _padded(
            [self._numbers(wording.words[0][-_STEM_WORDS:]) for wording in self.wordings]
        )

    def _option_words(self) -> Array:
        options = [
            [self._numbers(w[:_OPTION_WORDS]) for w in wording.words[1:]]
            for wording in self.wordings
        ]
        return _padded(
            [[n for option in of_question for n in (*option, BETWEEN)] for of_question in options]
        )

    def _summary_words(self) -> Array:
        book = self._known.textbook
        assert book is not None
        texts = [" ".join(book.summary_of(passage.chapter)) for passage in self.passages]
        return _padded([self._numbers(text.words(passage)[: summary.WORDS]) for passage in texts])

    def _numbers(self, words: list[str]) -> list[int]:
        return [self._known.words.get(word, UNKNOWN) for word in words] or [UNKNOWN]


def _shape_of(wording: Wording) -> list[float]:
    """The stem's and the key's measures, and by how much the key's stand out from the others'."""
    stem, key, *others = (
        [
            np.log1p(len(part)),
            len(part) / (1 + len(words)),
            sum(map(str.isdigit, part)) > 0,
            len(set(words) & set(wording.words[n == 0])) / (1 + len(set(words))),
        ]
        for n, (part, words) in enumerate(zip(wording.parts, wording.words, strict=True))
    )
    rest = np.array(others or [key], float)
    negated = bool(_NEGATION.search(wording.stem[-100:]))
    stands_out = [*(key - rest.mean(axis=0)), key[0] - rest[:, 0].max()]
    return [*stem, *key, *stands_out, negated, 1 / (1 + len(others)) if others else 0]


def _wrong(vectors: Array) -> Array:
    """An open question has no distractors, and its key stands in."""
    return vectors[2:] if len(vectors) > 2 else vectors[1:]


def _padded(rows: list[list[int]]) -> Array:
    found = np.full((len(rows), max(2, *map(len, rows))), PADDING, np.int64)
    for into, row in zip(found, rows, strict=True):
        into[: len(row)] = row
    return found
