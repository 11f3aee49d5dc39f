"""word2vec, learned on the textbook and then on the training items."""

import copy
import zlib
from collections.abc import Sequence

import numpy as np
from gensim.models import Word2Vec

from knowtree.numerics.arrays import Array

SIZE = 200
_WORDS_SEEN, _EPOCHS = 3_000_000, (3, 40)


class WordVectors:
    """On one thread, so that the same text gives the same vectors."""

    def __init__(self) -> None:
        self._model = Word2Vec(vector_size=SIZE, min_count=1, workers=1, hashfxn=_hash)

    @property
    def words(self) -> list[str]:
        return list(self._model.wv.index_to_key)

    def learn(self, sentences: list[list[str]], words: Sequence[str] = ()) -> Array:
        """Return the vectors of `words`. A small text is read more often."""
        size = sum(map(len, sentences))
        if size:
            self._model.build_vocab(sentences, update=bool(self.words))
            epochs = int(np.clip(_WORDS_SEEN // size, *_EPOCHS))
            self._model.train(sentences, total_examples=len(sentences), epochs=epochs)
        return self.of(words)

    def of(self, words: Sequence[str]) -> Array:
        return np.array([self._model.wv[word] for word in words], np.float32).reshape(-1, SIZE)

    def copy(self) -> WordVectors:
        return copy.deepcopy(self)


def _hash(word: str) -> int:
    return zlib.crc32(word.encode())
