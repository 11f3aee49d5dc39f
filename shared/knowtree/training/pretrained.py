"""A pretrained text encoder, from Hugging Face or a folder."""

import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
import transformers

from knowtree.errors import KnowtreeError, quoted
from knowtree.items.encoder import Encoder
from knowtree.items.graph import Graph
from knowtree.numerics.arrays import Array
from knowtree.training.quantising import quantised
from knowtree.training.running import Head, exported, quiet

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_TOKENS = 256
_COMMON = frozenset(["the", "of", "and", "is", "to", "which", "what", "that", "for", "how"])
_ENGLISH_SHARE, _FOREIGN_SHARE = 0.05, 0.03


def encoder_for(words: Iterable[str]) -> str:
    """The English one is smaller, and so is taken where it will do."""
    flags = np.array([(word in _COMMON, not word.isascii()) for word in words]).reshape(-1, 2)
    common, foreign = flags.sum(axis=0) / max(len(flags), 1)
    return ENGLISH if common > _ENGLISH_SHARE and foreign < _FOREIGN_SHARE else MULTILINGUAL


class Pretrained(Head):
    """The mean of a text's token vectors, at unit length."""

    inputs = ("ids", "mask")

    def __init__(self, name: str) -> None:
        super().__init__()
        transformers.utils.logging.disable_progress_bar()
        try:
            with quiet():
                loaded = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                self.model = transformers.AutoModel.from_pretrained(
                    name, trust_remote_code=False, attn_implementation="eager", dtype=torch.float32
                )
            tokenizer = loaded.backend_tokenizer
        except Exception as error:  # transformers passes on those of the hub, the network and files
            raise KnowtreeError(
                f"cannot load the encoder {quoted(name)}: {str(error).splitlines()[0]}\n"
                "Give --encoder a model's name on Hugging Face, a folder that holds one, or none."
            ) from error
        if self.model.config.is_encoder_decoder:
            raise KnowtreeError(f"{quoted(name)} is not an encoder such as BERT")
        positions = getattr(self.model.config, "max_position_embeddings", _MOST_TOKENS + 2)
        tokenizer.no_padding()
        # A long stem is a passage and then the question, so its end is kept.
        tokenizer.enable_truncation(min(_MOST_TOKENS, positions - 2), direction="left")
        self.tokenizer: str = tokenizer.to_str()

    def forward(self, *arrays: torch.Tensor) -> torch.Tensor:
        ids, mask = arrays
        tokens = self.model(input_ids=ids, attention_mask=mask)[0]
        # onnxruntime orders a sum by the batch's shape, which in single precision would show.
        total: torch.Tensor = (tokens * mask[..., None]).double().sum(dim=1)
        return total / (total.square().sum(dim=1, keepdim=True) + 1e-24).sqrt()

    def graph(self, *, quantise: bool) -> Graph:
        example: Mapping[str, Array] = {"ids": np.ones((3, 5), int), "mask": np.tri(3, 5, 2, int)}
        model = exported(self, example)
        content = (quantised(model) if quantise else model).SerializeToString()
        return Graph(content, min(os.cpu_count() or 1, 8))


class Remembering(Encoder):
    """Training asks for the same texts many times."""

    def __init__(self, pretrained: Pretrained, *, quantise: bool) -> None:
        super().__init__(pretrained.tokenizer, pretrained.graph(quantise=quantise))
        self._known: dict[str, Array] = {}

    def __call__(self, texts: Sequence[str]) -> Array:
        new = [text for text in texts if text not in self._known]
        self._known.update(zip(new, super().__call__(new), strict=True))
        return np.array([self._known[text] for text in texts])
