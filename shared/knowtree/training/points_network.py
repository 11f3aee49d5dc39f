"""The points network: attributes, one hidden layer of sigmoids, and a sigmoid output.

Gradients come by back-propagation. Levenberg-Marquardt sets each step, and MacKay's evidence rule
the weight decay.
"""

import numpy as np
import torch

from knowtree.numerics.arrays import Array
from knowtree.training.running import Head, constant, tensor

_STEPS, _SETTLING_STEPS = 200, 10
_MARGIN = 0.35
"""The labels are scaled to lie this far inside (0, 1), where the output is nearly straight."""


class Network(Head):
    inputs = ("attributes",)

    def __init__(self, hidden: int, x: Array, y: Array) -> None:
        super().__init__()
        self.hidden, self.span = hidden, float(np.ptp(y) or 1) / (1 - 2 * _MARGIN)
        self.low = float(y.min()) - _MARGIN * self.span
        start = np.random.default_rng(0).normal(0, 0.5, hidden * (x.shape[1] + 2) + 1)
        self.weights = constant(
            self._fitted(tensor(start), tensor(x), tensor((y - self.low) / self.span))
        )

    def forward(self, *x: torch.Tensor) -> torch.Tensor:
        return self.low + self.span * self._layers(self.weights, x[0])[2]

    def _layers(self, w: torch.Tensor, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The input and the hidden layer, centred and with a 1 for the bias; and the output."""
        one, last = torch.ones_like(x[:, :1]), self.hidden + 1
        given = torch.cat([2 * x - 1, one], dim=1)
        hidden = torch.cat([2 * (given @ w[last:].view(-1, self.hidden)).sigmoid() - 1, one], dim=1)
        return given, hidden, (hidden * w[:last]).sum(dim=1).sigmoid()

    def _jacobian(self, w: torch.Tensor, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        given, hidden, out = self._layers(w, x)
        back = w[: self.hidden] * (1 - hidden[:, :-1] ** 2) / 2
        inner = (given[:, :, None] * back[:, None]).flatten(1)
        return torch.cat([hidden, inner], dim=1) * (out * (1 - out))[:, None], out

    def _fitted(self, w: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        decay, damping = 1e-4, 0.1
        for step in range(_STEPS):
            jacobian, out = self._jacobian(w, x)
            values, vectors = torch.linalg.eigh(jacobian.T @ jacobian)
            values, squares = values.clamp(min=0), float((y - out).square().sum())
            if step >= _SETTLING_STEPS:
                used = float((values / (values + decay)).sum())
                decay = used * squares / (max(len(y) - used, 1) * float(w @ w) + 1e-12) + 1e-10
            loss = squares + decay * float(w @ w)
            slope = vectors.T @ (jacobian.T @ (y - out) - decay * w)
            while damping < 1e9:
                new = w + vectors @ (slope / (values + decay + damping))
                missed = y - self._layers(new, x)[2]
                gain = loss - float(missed @ missed + decay * new @ new)
                if gain > 0:
                    break
                damping *= 4
            else:
                return w
            w, damping = new, max(damping / 3, 1e-12)
            if step > _SETTLING_STEPS and gain < 1e-5 * loss:
                break
        return w
