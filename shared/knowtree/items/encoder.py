"""Turns texts into unit vectors with a pretrained encoder."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from tokenizers import Tokenizer

from knowtree.numerics.arrays import Array

_STEP, _TOKENS_A_RUN = 2, 1024


class Encoder:
    """A text's padding depends on its own length alone, and so its vector on no other text."""

    def __init__(self, tokenizer: str, run: Callable[[Mapping[str, Array]], Array]) -> None:
        """`tokenizer` is JSON that sets the truncation. `run` takes `ids` and `mask`."""
        self.tokenizer, self.run = tokenizer, run
        self._tokenizer = Tokenizer.from_str(tokenizer)
        self._longest: int = dict(self._tokenizer.truncation or {})["max_length"]

    def __call__(self, texts: Sequence[str]) -> Array:
        by_length: dict[int, dict[str, list[int]]] = defaultdict(dict)
        for text in dict.fromkeys(texts):
            ids = self._tokenizer.encode(text).ids or [0]
            by_length[min(-(-len(ids) // _STEP) * _STEP, self._longest)][text] = ids
        vectors: dict[str, Array] = {}
        for length, places in by_length.items():
            ids_, mask = np.zeros((2, len(places), length), np.int64)
            for row, tokens in enumerate(places.values()):
                ids_[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
            rows = max(1, _TOKENS_A_RUN // length)
            spans = [slice(at, at + rows) for at in range(0, len(places), rows)]
            found = np.concatenate([self.run({"ids": ids_[s], "mask": mask[s]}) for s in spans])
            vectors.update(zip(places, found, strict=True))
        return np.array([vectors[text] for text in texts], np.float64)
