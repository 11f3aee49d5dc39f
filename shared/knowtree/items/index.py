"""Finds passages by their words, with BM25.

score = sum over the query's words of  idf * tf (k + 1) / (tf + k (1 - b + b length / mean))
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from knowtree.numerics.arrays import Array

_K, _B = 1.2, 0.75
_COMMON_SHARE, _COMMON_PASSAGES = 0.1, 2000


class Index(NamedTuple):
    """For each of V words, the passages that have it."""

    first: Array  # [V + 1]
    passage: Array
    weight: Array

    @classmethod
    def of(cls, passages: Sequence[Array], words: int) -> Self:
        """Words such as "the" are left out of a large index, where they would take most time."""
        size, lengths = len(passages), np.array([len(passage) for passage in passages])
        pairs = np.concatenate(passages).astype(np.int64) * size + np.arange(size).repeat(lengths)
        pairs, counts = np.unique(pairs, return_counts=True)
        word, passage = np.divmod(pairs, size)
        holders = np.bincount(word, minlength=words)[word]
        damping = _K * (1 - _B + _B * lengths[passage] / lengths.mean())
        weight = rarity(holders, size) * counts * (_K + 1) / (counts + damping)
        kept = holders <= max(_COMMON_SHARE * size, _COMMON_PASSAGES)
        first = np.searchsorted(word[kept], np.arange(words + 1))
        return cls(first, passage[kept].astype(np.int32), weight[kept].astype(np.float32))

    def scores(self, words: Iterable[int], size: int) -> Array:
        spans = [slice(0), *(slice(self.first[w], self.first[w + 1]) for w in sorted(set(words)))]
        passage = np.concatenate([self.passage[span] for span in spans])
        return np.bincount(passage, np.concatenate([self.weight[span] for span in spans]), size)


def rarity(holders: Array, passages: int) -> Array:
    """The inverse document frequency of words that so many of the passages have."""
    result: Array = np.log1p((passages - holders + 0.5) / (holders + 0.5))
    return result
