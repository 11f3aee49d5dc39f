"""Picks a chapter's summary. With v a sentence's mean word vector:

score = mean(keywords / most keywords, opens or closes the chapter, cos(v, all other words))
next  = argmax  eta * score - (1 - eta) * cos(v, the summary so far)
"""

from collections.abc import Sequence

import numpy as np

from knowtree.numerics.arrays import Array

WORDS = 120
_KEYWORDS, _ETA = 20, 0.7


def summarise(sentences: Sequence[Array], rarity: Array, vectors: Array, words: int) -> list[int]:
    """Sentences in the chapter's order, taken until they have so many words.

    Each sentence is word numbers, which index `rarity` [V] and `vectors` [V, D].
    """
    sums = np.array([vectors[sentence].sum(axis=0) for sentence in sentences])
    score, summary = scores(sentences, rarity, sums), np.zeros_like(sums[0])
    taken: list[int] = []
    while len(taken) < len(sentences) and sum(len(sentences[n]) for n in taken) < words:
        relevance = _ETA * score - (1 - _ETA) * _cosine(sums, summary)
        relevance[taken] = -np.inf
        taken.append(int(relevance.argmax()))
        summary += sums[taken[-1]]
    return sorted(taken)


def scores(sentences: Sequence[Array], rarity: Array, sums: Array) -> Array:
    known, counts = np.unique(np.concatenate(sentences), return_counts=True)
    keywords = known[np.argsort(-counts * rarity[known], kind="stable")[:_KEYWORDS]]
    held = np.array([np.isin(sentence, keywords).sum() for sentence in sentences])
    position = np.zeros(len(sentences))
    position[[0, -1]] = 1
    result: Array = (held / held.max() + position + _cosine(sums, sums.sum(axis=0) - sums)) / 3
    return result


def _cosine(one: Array, other: Array) -> Array:
    sizes = np.linalg.norm(one, axis=-1) * np.linalg.norm(other, axis=-1)
    result: Array = (one * other).sum(axis=-1) / np.maximum(sizes, 1e-12)
    return result
