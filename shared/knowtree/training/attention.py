"""MR-ABNN, and with no summary ARNN: word vectors, a BiLSTM, and attention over attention.

With M = H G' the matching matrix of two texts' states, the first text's vector is

    weights H,    weights = softmax over rows(M) @ mean of rows(softmax over columns(M))
"""

import copy
from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from knowtree.items.inputs import PADDING
from knowtree.numerics.arrays import Array
from knowtree.training.running import Head, device, tensor

_HIDDEN, _DENSE = 48, 32
_BATCH, _EPOCHS, _PATIENCE, _STOPPING_SHARE = 16, 40, 6, 6
_States = tuple[torch.Tensor, torch.Tensor]
"""[rows, words, 2 * _HIDDEN], and [rows, words]: whether each is a word and not padding."""


class Attention(Head):
    def __init__(self, inputs: tuple[str, ...], vectors: Array, mean: float) -> None:
        """`inputs` is the stem's words, the options', and perhaps the summary's."""
        super().__init__()
        self.inputs = inputs
        self.embedding = nn.Embedding.from_pretrained(torch.tensor(vectors), freeze=False)
        self.onward, self.backward = (
            nn.LSTM(vectors.shape[1], _HIDDEN, batch_first=True) for _ in range(2)
        )
        last = nn.Linear(_DENSE, 1)
        nn.init.constant_(last.bias, float(torch.tensor(mean).logit(0.01)))
        joined = nn.Linear(2 * _HIDDEN * len(inputs), _DENSE)
        self.dense = nn.Sequential(nn.Dropout(0.3), joined, nn.Tanh(), last, nn.Sigmoid())

    def forward(self, *texts: torch.Tensor) -> torch.Tensor:
        stem, options, *summary = map(self._states, texts)
        pairs = [(stem, options), (options, stem), *((passage, stem) for passage in summary)]
        result: torch.Tensor = self.dense(torch.cat([attended(*pair) for pair in pairs], dim=1))
        return result[:, 0]

    def _states(self, words: torch.Tensor) -> _States:
        """Each row is reversed within its own length, so that no word's state has seen padding."""
        real = words != PADDING
        places = torch.arange(words.shape[1], device=words.device)[None]
        back = torch.where(real, real.sum(dim=1, keepdim=True) - 1 - places, places)
        onward = self.onward(self.embedding(words))[0]
        backward = self.backward(self.embedding(words.gather(1, back)))[0]
        backward = backward.gather(1, back[..., None].expand(-1, -1, _HIDDEN))
        return torch.cat([onward, backward], dim=2), real


def attended(text: _States, other: _States) -> torch.Tensor:
    (states, real), (other_states, other_real) = text, other
    matching = states @ other_states.transpose(1, 2)
    down = matching.masked_fill(~real[:, :, None], -1e9).softmax(dim=1)
    across = matching.masked_fill(~other_real[:, None], -1e9).softmax(dim=2)
    mean = (across * real[:, :, None]).sum(dim=1) / real.sum(dim=1, keepdim=True)
    return ((down @ mean[:, :, None]) * states).sum(dim=1)


def fit_attention(
    names: tuple[str, ...],
    inputs: Mapping[str, Array],
    labels: Array,
    weights: Array,
    vectors: Array,
) -> Attention:
    """A sixth of the items choose the epoch to stop at."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = Attention(names, vectors, float(np.average(labels, weights=weights))).to(device())
        texts, y, w = [tensor(inputs[name]) for name in names], tensor(labels), tensor(weights)

        def loss(rows: torch.Tensor) -> torch.Tensor:
            chosen = [text[rows] for text in texts]
            trimmed = [text[:, : int((text != PADDING).sum(dim=1).max())] for text in chosen]
            result: torch.Tensor = (w[rows] * (model(*trimmed) - y[rows]) ** 2).sum() / w.mean()
            return result

        order, held = torch.randperm(len(y)), max(1, len(y) // _STOPPING_SHARE)
        optimiser = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.05, fused=True)
        errors: list[float] = []
        while len(errors) < _EPOCHS and (not errors or min(errors) in errors[-_PATIENCE:]):
            model.train()
            for rows in order[held:][torch.randperm(len(y) - held)].split(_BATCH):
                optimiser.zero_grad()
                (loss(rows) / len(rows)).backward()
                optimiser.step()
            model.eval()
            with torch.no_grad():
                errors.append(sum(float(loss(rows)) for rows in order[:held].split(256)))
            if errors[-1] == min(errors):
                best = copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return model
