"""The source's baselines, on each text's mean word vector. scikit-learn fits them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from knowtree.items.inputs import PADDING
from knowtree.numerics.arrays import Array
from knowtree.training.running import Head, constant

_TUNING_FOLDS = 3


class _Svm(torch.nn.Module):
    settings = (0.03, 0.1, 0.3)

    def __init__(self, x: Array, y: Array, weights: Array, setting: float) -> None:
        super().__init__()
        self.gamma = 1 / max(2 * x.var(axis=0).sum(), 1e-9)
        fitted = SVR(C=setting, gamma=self.gamma, epsilon=0.05).fit(x, y, weights)
        # One idle vector, since labels that are all alike leave none.
        self.rows = constant(np.vstack([x[:1], fitted.support_vectors_]))
        self.coefficients = constant(np.r_[0, fitted.dual_coef_[0]])
        self.intercept = float(fitted.intercept_[0])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        far = x.square().sum(1, keepdim=True) + self.rows.square().sum(1) - 2 * x @ self.rows.T
        return ((-self.gamma * far).exp() * self.coefficients).sum(dim=1) + self.intercept


class _Logistic(torch.nn.Module):
    """A share p is a right answer with weight p, and a wrong one with weight 1 - p."""

    settings = (0.03, 0.3, 3.0)

    def __init__(self, x: Array, y: Array, weights: Array, setting: float) -> None:
        super().__init__()
        shares = np.clip(np.r_[y, 1 - y], 1e-3, 1) * np.tile(weights, 2)
        fitted = LogisticRegression(alpha=max(x.var(axis=0).sum(), 1e-9) / setting, max_iter=500)
        fitted.fit(np.vstack([x, x]), np.repeat([1, 0], len(y)), shares)
        self.slopes, self.intercept = constant(fitted.coef_[0]), float(fitted.intercept_[0])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x * self.slopes).sum(dim=1) + self.intercept).sigmoid()


class _Tree(torch.nn.Module):
    settings = (1, 2, 4)

    def __init__(self, x: Array, y: Array, weights: Array, setting: float) -> None:
        super().__init__()
        maker = DecisionTreeRegressor(max_depth=setting, min_samples_leaf=5, random_state=0)
        tree = maker.fit(x, y, weights).tree_
        numbers, is_leaf = np.arange(tree.node_count), tree.children_left < 0
        self.left = constant(np.where(is_leaf, numbers, tree.children_left))
        self.right = constant(np.where(is_leaf, numbers, tree.children_right))
        self.column, self.threshold = constant(tree.feature.clip(0)), constant(tree.threshold)
        self.value, self.depth = constant(tree.value[:, 0, 0]), int(setting)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        node = torch.zeros_like(x[:, :1], dtype=torch.long)
        for _ in range(self.depth):
            is_left = x.gather(1, self.column[node]) <= self.threshold[node]
            node = torch.where(is_left, self.left[node], self.right[node])
        return self.value[node][:, 0]


BASELINES: dict[str, Any] = {"svm": _Svm, "tree": _Tree, "logistic": _Logistic}


class Baseline(Head):
    def __init__(self, inputs: tuple[str, ...], vectors: Array) -> None:
        super().__init__()
        self.inputs, self.vectors = inputs, constant(vectors)
        self.rule: Callable[[torch.Tensor], torch.Tensor] = torch.nn.Identity()

    def forward(self, *texts: torch.Tensor) -> torch.Tensor:
        """Padding's vector is zero."""
        means = [
            self.vectors[words].double().sum(dim=1) / (words != PADDING).sum(dim=1, keepdim=True)
            for words in texts
        ]
        return self.rule(torch.cat(means, dim=1))


def fit_baseline(
    kind: str,
    names: tuple[str, ...],
    inputs: Mapping[str, Array],
    labels: Array,
    weights: Array,
    vectors: Array,
) -> Baseline:
    """Its one setting is chosen by cross-validation."""
    model, rule = Baseline(names, vectors), BASELINES[kind]
    x, fold = model.predict(inputs), np.arange(len(labels)) % _TUNING_FOLDS

    def error(setting: float) -> float:
        total = 0.0
        for held in (fold == n for n in range(_TUNING_FOLDS)):
            fitted = rule(x[~held], labels[~held], weights[~held], setting)
            total += weights[held] @ (fitted(torch.as_tensor(x[held])).numpy() - labels[held]) ** 2
        return total

    model.rule = rule(x, labels, weights, min(rule.settings, key=error))
    return model
