"""Chooses between points networks of several sizes and a baseline, by cross-validation."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from knowtree.contracts.items import Attributes
from knowtree.errors import KnowtreeError, quoted
from knowtree.items.graph import Graph
from knowtree.items.paper import to_half
from knowtree.items.points import PointsModel, Scales, suggested
from knowtree.numerics.arrays import Array
from knowtree.training.comparing import FOLDS, lead, ranks
from knowtree.training.points_network import Network
from knowtree.training.running import Head, constant, exported

BASELINE = "commonest value for the type"
_FEWEST_ITEMS, _COMPARED_ITEMS = 10, 3000
_HIDDEN, _WORTH_GROWING = (3, 6, 12, 24), 0.97
_MOST_WEIGHTS = 800
"""A step takes time of the order of their cube."""


class Errors(NamedTuple):
    """In points, on items held out, after the half-point rule."""

    mean: float
    rmse: float
    exact: float


class Trained(NamedTuple):
    model: PointsModel
    items: int
    comparison: dict[str, Errors]


class Commonest(Head):
    inputs = ("attributes",)

    def __init__(self, types: int, x: Array, y: Array) -> None:
        """The first `types` columns are the type's. An item of no known type has shares in them."""
        super().__init__()
        self.overall = _mode(y)
        modes = [_mode(y[rows]) if rows.any() else self.overall for rows in (x[:, :types] == 1).T]
        self.by_type = constant(np.r_[np.array(modes) - self.overall, np.zeros(x.shape[1] - types)])

    def forward(self, *x: torch.Tensor) -> torch.Tensor:
        return ((x[0] == 1) * self.by_type).sum(dim=1) + self.overall


def fit_points(
    items: Sequence[Attributes],
    points: Sequence[float],
    model: str,
    progress: Callable[[str], None],
) -> Trained:
    """Under `auto`, the network is kept only if it clearly beats the baseline."""
    if model not in ("auto", "network"):
        raise KnowtreeError(f"the model is auto or network, not {quoted(model)}")
    if len(items) < _FEWEST_ITEMS:
        raise KnowtreeError(f"training needs {_FEWEST_ITEMS} items with points, not {len(items)}")
    order = np.argsort(
        ranks([f"{item!r} {value}" for item, value in zip(items, points, strict=True)])
    )
    items = [items[n] for n in order]
    scales = Scales.of(items)
    x, y = scales.read(items)[0], np.array(points)[order]
    types = len(scales.scales[0].words) if scales.scales[0].name == "type" else 0
    makers: dict[str, Callable[[Array, Array], Head]] = {BASELINE: partial(Commonest, types)}
    few, labels = x[:_COMPARED_ITEMS], y[:_COMPARED_ITEMS]
    held, least = {BASELINE: _held_out(makers[BASELINE], few, labels)}, np.inf
    for hidden in [h for h in _HIDDEN if h * x.shape[1] <= _MOST_WEIGHTS] or _HIDDEN[:1]:
        progress(f"Cross-validating {hidden} hidden units")
        name = f"network {len(scales.scales)}-{hidden}-1"
        makers[name] = partial(Network, hidden)
        held[name] = _held_out(makers[name], few, labels)
        rmse = np.sqrt(np.mean((held[name] - labels) ** 2))
        if rmse < _WORTH_GROWING * least:
            chosen, least = name, rmse
        elif hidden > _HIDDEN[1]:
            break
    misses = {name: np.abs(suggested(predicted) - labels) for name, predicted in held.items()}
    if model == "auto" and lead(misses[chosen], misses[BASELINE], np.ones(len(labels))) < 1:
        chosen = BASELINE
    progress(f"Fitting the {chosen} to all items")
    graph = Graph(exported(makers[chosen](x, y), {"attributes": x}).SerializeToString())
    comparison = {
        name: Errors(
            errors.mean(),
            np.sqrt(np.mean(errors**2)),
            np.mean(suggested(held[name]) == to_half(labels)),
        )
        for name, errors in misses.items()
    }
    return Trained(PointsModel(chosen, scales, graph), len(y), comparison)


def _held_out(make: Callable[[Array, Array], Head], x: Array, y: Array) -> Array:
    predicted = np.empty_like(y)
    for held in (np.arange(len(y)) % FOLDS == fold for fold in range(FOLDS)):
        predicted[held] = make(x[~held], y[~held]).predict({"attributes": x[held]})
    return predicted


def _mode(points: Array) -> float:
    return float(Counter(sorted(to_half(points))).most_common(1)[0][0])
