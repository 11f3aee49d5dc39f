"""Gaussian process regression over several inputs, each with a kernel and an amplitude of its own.

    y ~ Normal(mean, sum_b amplitude[b] K_b + noise / weights)

The amplitudes maximise the marginal likelihood, so an input that tells nothing is given none. Each
K_b has a mean variance of 1, and is either linear or exp(-distance^2 / the mean distance^2).
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch

from knowtree.numerics.arrays import Array
from knowtree.training.running import Head, constant, tensor

_MOST_ROWS, _TUNING_ROWS = 4000, 1500
_USUAL_AMPLITUDE, _LOG_SPREAD = 0.03, 1.5


class Term(NamedTuple):
    input: str
    kernel: Literal["linear", "radial"]
    scaling: Literal["columns", "whole", "rarity"]
    """Each column to unit variance; all by one factor; or by idf, and each row to unit length."""


class _Kernel(torch.nn.Module):
    def __init__(self, term: Term, x: torch.Tensor) -> None:
        super().__init__()
        self.term = term
        rarity = torch.log((1 + len(x)) / (1 + x.sum(dim=0))) + 1
        spread = torch.where(x.std(dim=0) > 1e-9, 1 / x.std(dim=0), 0)
        scale = {"columns": spread, "whole": torch.ones_like(spread), "rarity": rarity}
        self.scale = constant(scale[term.scaling])
        self.centre = constant(
            (x * self.scale).mean(dim=0) if term.scaling != "rarity" else 0 * spread
        )
        self.size = 1.0
        self.size = max(float(self.scaled(x).square().sum(dim=1).mean().sqrt()), 1e-9)

    def scaled(self, x: torch.Tensor) -> torch.Tensor:
        x = x * self.scale - self.centre
        if self.term.scaling == "rarity":
            return x / (x.square().sum(dim=1, keepdim=True) + 1e-9).sqrt()
        # One odd measure of a new item must not decide its difficulty.
        return (x.clamp(-3, 3) if self.term.scaling == "columns" else x) / self.size

    def between(self, one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        products = one @ other.T
        if self.term.kernel == "linear":
            return products
        return (products - (one.square().sum(1, keepdim=True) + other.square().sum(1)) / 2).exp()

    def keep(self, x: torch.Tensor, coefficients: torch.Tensor) -> None:
        """A linear kernel's rows add up to one."""
        is_linear = self.term.kernel == "linear"
        self.rows = constant((coefficients @ x)[None] if is_linear else x)
        self.coefficients = constant(
            torch.ones_like(coefficients[:1]) if is_linear else coefficients
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.between(self.scaled(x), self.rows) * self.coefficients).sum(dim=1)


class Process(Head):
    """In double precision. With no terms it predicts the mean."""

    def __init__(
        self, terms: Sequence[Term], inputs: Mapping[str, Array], labels: Array, weights: Array
    ) -> None:
        super().__init__()
        self.inputs = tuple(dict.fromkeys(term.input for term in terms)) or ("groups",)
        self.mean = float(np.average(labels, weights=weights))
        self.kernels = torch.nn.ModuleList()
        if terms and (spread := float(np.std(labels))) > 1e-9:
            kernels = [_Kernel(term, tensor(inputs[term.input])) for term in terms]
            rows = [kernel.scaled(tensor(inputs[kernel.term.input])) for kernel in kernels]
            y, noise = tensor((labels - self.mean) / spread), tensor(weights.mean() / weights)
            amplitudes, coefficients = _solved(kernels, rows, y, noise)
            for kernel, x, amplitude in zip(kernels, rows, amplitudes, strict=False):
                kernel.keep(x, amplitude * spread * coefficients)
            self.kernels.extend(kernels)

    def forward(self, *arrays: torch.Tensor) -> torch.Tensor:
        named = dict(zip(self.inputs, arrays, strict=True))
        total = self.mean + sum(0 * array[:, 0] for array in arrays)
        for kernel in self.kernels:
            assert isinstance(kernel, _Kernel)
            total = total + kernel(named[kernel.term.input])
        assert isinstance(total, torch.Tensor)
        return total


def _solved(
    kernels: list[_Kernel], rows: list[torch.Tensor], y: torch.Tensor, noise: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """A large bank is dealt into parts whose predictions are averaged, so time grows in step."""
    few = slice(None, None, math.ceil(len(y) / _TUNING_ROWS))
    grams = [kernel.between(x[few], x[few]) for kernel, x in zip(kernels, rows, strict=True)]
    amplitudes = _likeliest(torch.stack([*grams, noise[few].diag()]), y[few])
    coefficients, parts = torch.empty_like(y), math.ceil(len(y) / _MOST_ROWS)
    for part in (slice(first, None, parts) for first in range(parts)):
        covariance = (amplitudes[-1] * noise[part]).diag()
        for kernel, x, amplitude in zip(kernels, rows, amplitudes, strict=False):
            covariance += amplitude * kernel.between(x[part], x[part])
        coefficients[part] = torch.linalg.solve(covariance, y[part]) / parts
    return amplitudes, coefficients


def _likeliest(grams: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Log amplitudes have a normal prior. The gradient of the log likelihood is
    amplitude[b] * sum((a a' - inverse) * K_b) / 2, where a = inverse y."""
    usual = torch.full_like(grams[:, 0, 0], math.log(_USUAL_AMPLITUDE))
    usual[-1] = math.log(0.7)
    logs = usual.clone()
    optimiser = torch.optim.LBFGS(
        [logs], max_iter=30, tolerance_change=1e-3, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        amplitudes, away = logs.clamp(-12, 6).exp(), (logs - usual) / _LOG_SPREAD
        lower = torch.linalg.cholesky(torch.tensordot(amplitudes, grams, 1))
        inverse = torch.cholesky_inverse(lower)
        a = inverse @ y
        pull = torch.tensordot(grams, torch.outer(a, a) - inverse, 2)
        logs.grad = away / _LOG_SPREAD - amplitudes * pull / 2
        result: torch.Tensor = y @ a / 2 + lower.diagonal().log().sum() + away @ away / 2
        return result

    optimiser.step(loss)
    return logs.clamp(-12, 6).exp()
