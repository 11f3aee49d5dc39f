"""A textbook with its summaries and indexes, prepared once, and what it has on a question."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from knowtree.contracts.items import Summary
from knowtree.errors import NotFoundError, listed, quoted
from knowtree.items import summary, text
from knowtree.items.index import Index, rarity
from knowtree.items.wording import Wording
from knowtree.numerics.arrays import Array

_SHOWN, _NEAREST = 3, 50


class Chapter(NamedTuple):
    name: str
    """Its file's path in the textbook, with its heading if the file holds several."""
    title: str
    sentences: list[str]
    summary: tuple[int, ...] = ()


class Passage(NamedTuple):
    chapter: int
    sentences: list[str]
    support: list[float]
    """How well the book bears out the stem, the key and the distractors; see `_support`."""


@dataclass(frozen=True)
class Textbook:
    chapters: list[Chapter]
    words: dict[str, int]
    counts: Array
    by_chapter: Index
    by_sentence: Index

    @classmethod
    def prepared(
        cls,
        chapters: Sequence[Chapter],
        learn_vectors: Callable[[list[list[str]], Sequence[str]], Array],
        summary_words: int = summary.WORDS,
    ) -> Self:
        """`learn_vectors` takes the sentences' words, and returns a vector for each of a list."""
        spelled = [[text.words(sentence) for sentence in c.sentences] for c in chapters]
        flat = list(chain.from_iterable(spelled))
        words = {word: n for n, word in enumerate(sorted(set(chain.from_iterable(flat))))}
        coded = [
            [np.array([words[word] for word in s], int) for s in of_chapter]
            for of_chapter in spelled
        ]
        sentences, vectors = list(chain.from_iterable(coded)), learn_vectors(flat, list(words))
        counts = np.bincount(np.concatenate(sentences))
        # What all words share would make every two sentences look alike.
        vectors = vectors - np.average(vectors, axis=0, weights=counts)
        # Squared, or the commonest words would be every chapter's keywords by their count alone.
        rare = rarity(np.bincount(np.concatenate(list(map(np.unique, sentences)))), len(flat)) ** 2
        summarised = [
            chapter._replace(
                summary=tuple(summary.summarise(of_chapter, rare, vectors, summary_words))
            )
            for chapter, of_chapter in zip(chapters, coded, strict=True)
        ]
        by_chapter = Index.of([np.concatenate(of_chapter) for of_chapter in coded], len(words))
        return cls(summarised, words, counts, by_chapter, Index.of(sentences, len(words)))

    @cached_property
    def _first(self) -> Array:
        return np.cumsum([0, *(len(chapter.sentences) for chapter in self.chapters)])

    @cached_property
    def _names(self) -> dict[str, list[int]]:
        """A whole name or a title, else a file or folder, else the number that starts either."""
        ranks: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(3)]
        for n, (name, title, *_) in enumerate(self.chapters):
            parts = re.split("/|#", name)
            paths = ["/".join(parts[:end]) for end in range(1, len(parts))]
            for rank, names in enumerate([(name, title), (*parts, *paths)]):
                for each in set(map(_folded, names)):
                    ranks[rank][each].append(n)
            number = next(filter(None, map(_number, (*parts, title))), None)
            if number:
                ranks[2][number].append(n)
        return {**ranks[2], **ranks[1], **ranks[0]}

    def named(self, name: str) -> list[int]:
        """The chapters that a name can mean."""
        return self._names.get(_folded(name)) or self._names.get(_number(name), [])

    def summary_of(self, chapter: int) -> list[str]:
        return [self.chapters[chapter].sentences[n] for n in self.chapters[chapter].summary]

    def summaries(self, name: str = "") -> list[Summary]:
        chosen = self.named(name) if name else range(len(self.chapters))
        if not chosen:
            known = listed(chapter.name for chapter in self.chapters)
            raise NotFoundError(f"the textbook has no chapter {quoted(name)}; it has {known}")
        return [
            Summary(chapter=c.name, title=c.title, sentences=self.summary_of(n))
            for n in chosen
            for c in [self.chapters[n]]
        ]

    def passage(self, wording: Wording) -> Passage:
        """The chapter that it names, or else the one that best matches its stem and key."""
        numbers = [self._numbers(words) for words in wording.words]
        fit = self.by_chapter.scores(numbers[0] + numbers[1], len(self.chapters))
        among = self.named(wording.chapter)
        chapter = among[int(fit[among].argmax())] if among else int(fit.argmax())
        # An option's words that the stem has too say nothing about the option.
        queries = [numbers[0], *(set(option).difference(numbers[0]) for option in numbers[1:])]
        stem, *options = (self.by_sentence.scores(query, self._first[-1]) for query in queries)
        in_chapter = (stem + options[0])[self._first[chapter] : self._first[chapter + 1]]
        best = [n for n in np.argsort(-in_chapter, kind="stable")[:_SHOWN] if in_chapter[n] > 0]
        shown = [self.chapters[chapter].sentences[n] for n in best]
        return Passage(chapter, shown, self._support(wording, stem, options))

    def _support(self, wording: Wording, stem: Array, options: list[Array]) -> list[float]:
        """The key is compared with the distractors: near the stem, anywhere, and in familiarity."""
        near = np.flatnonzero(stem >= np.partition(stem, -(at := min(_NEAREST, len(stem))))[-at])
        beside = [np.log1p((stem[near] + option[near]).max() - stem.max()) for option in options]
        anywhere = [np.log1p(option.max()) for option in options]
        logs = [
            np.log1p([self.counts[self.words[w]] if w in self.words else 0 for w in words or [""]])
            for words in wording.words
        ]
        found = [np.log1p(stem.max()), logs[0].mean(), logs[0].min()]
        for key, *others in (
            beside,
            anywhere,
            *([f(row) for row in logs[1:]] for f in (np.mean, np.min)),
        ):
            found += [key, key - np.mean(others or key), key - max(others, default=key)]
        return found

    def _numbers(self, words: Iterable[str]) -> list[int]:
        return [self.words[word] for word in words if word in self.words]


def _folded(name: str) -> str:
    name = re.sub(r"\.(md|markdown|txt|html?|xhtml)$", "", name.casefold())
    return " ".join(re.findall(r"[^\W_]+", name))


def _number(name: str) -> str:
    found = re.match(r"(?:chapter|ch|unit|глава|第)?\s*0*(\d+)", _folded(name))
    return f"#{found[1]}" if found else ""
