"""Fits collaborative filtering's factors: what students' competencies share across the tree.

A third of each student's competencies is hidden at a time, and the factors are those under which
the hidden answers are likeliest, on top of what the tree forecasts from the rest.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from knowtree.calibration.kernels.contrasts import contrast_each
from knowtree.network.inference import select, state_for, thinned, unhinted
from knowtree.network.kernels.changes import Lists
from knowtree.network.kernels.collaborative import WIDEST_TILT
from knowtree.network.kernels.layout import Histories, Network
from knowtree.network.model import Model
from knowtree.network.parameters import Factors
from knowtree.network.tagging import are_shared
from knowtree.numerics.arrays import Array

_FACTORS, _PARTS, _CHECKED_SHARE = 6, 3, 4
_RIDGES = (32.0, 8.0, 2.0)
_MOST_ANSWERS, _MOST_STEPS = 400_000, 50
_CONVINCING = 2.0  # standard errors


class Gain(NamedTuple):
    """On the students who were set aside, over the competencies that take the estimate."""

    competencies: int
    log_loss: float
    """How much lower it is, for each answer to a hidden competency."""


class _Hidden(NamedTuple):
    """A view is one student with one part hidden. H is the number of hidden competencies."""

    pulls: csr_array  # [views, B]
    weights: csr_array  # [views, B]
    view: Array  # [H], rising
    node: Array  # [H]
    outside: Array  # [K, H]
    joint: Array  # [K, H], that times the likelihood of its answers
    answers: Array  # [H]

    def gains(self, factors: Array) -> tuple[Array, Array]:
        """What each hidden competency gains in log likelihood, and the gradient of their sum."""
        precision = 1 + self.weights @ factors**2
        traits = self.pulls @ factors / precision
        levels = np.arange(len(self.outside))[:, None]
        slope = np.einsum("hf,hf->h", factors[self.node], traits[self.view])
        held = slope.clip(*(np.array([-1, 1]) * WIDEST_TILT / levels[-1]))
        ratio = np.exp(levels * held)
        before, after = self.outside * ratio, self.joint * ratio
        (was, was_mean), (now, now_mean) = (
            (each.sum(axis=0), (each * levels).sum(axis=0)) for each in (before, after)
        )
        steep = (now_mean / now - was_mean / was) * (held == slope)
        first = np.searchsorted(self.view, np.arange(len(traits) + 1))
        by_slope = csr_array((steep, self.node, first), self.pulls.shape)
        back = by_slope @ factors / precision
        gradient = by_slope.T @ traits + self.pulls.T @ back
        return np.log(now / was), gradient - 2 * factors * (self.weights.T @ (back * traits))


def fit_factors(
    model: Model, histories: Histories, progress: Callable[[str], None]
) -> tuple[Model, Gain]:
    """The model has no factors unless they clearly help students who were set aside."""
    plain = replace(model, parameters=model.parameters.model_copy(update={"factors": {}}))
    histories = thinned(_without_shared_items(plain.network, histories), _MOST_ANSWERS)
    network = plain.network._replace(spans=plain.network.spans[:0])
    is_checked = np.arange(len(histories.first_answer) - 1) % _CHECKED_SHARE == 0
    if is_checked.sum() < 5:
        return plain, Gain(0, 0.0)
    train, check = (
        _hidden(network, select(histories, chosen)) for chosen in (~is_checked, is_checked)
    )
    start = np.random.default_rng(0).normal(0, 0.05, (len(network.transition), _FACTORS))
    tried: list[tuple[Array, float, Array]] = []
    for ridge in _RIDGES:
        progress(f"Fitting factors: {len(tried) + 1} of {len(_RIDGES) + 1}")
        factors = _fitted([train], start, ridge)
        tried.append((check.gains(factors)[0], ridge, factors))
    gains, ridge, factors = max(tried, key=lambda each: each[0].sum())
    by_student = np.bincount(check.view // _PARTS, gains)
    if by_student.sum() <= max(_CONVINCING * np.sqrt(np.sum(by_student**2)), 1):
        return plain, Gain(0, 0.0)
    helps = np.bincount(check.node, gains, len(factors)) > 0
    progress("Fitting factors to all students")
    factors = _fitted([train, check], factors, ridge)
    seen = set(np.r_[train.node, check.node].tolist())
    found = {
        id_: Factors(bool(helps[n]), tuple(factors[n].tolist()))
        for id_, n in model.course.branches.items()
        if n in seen
    }
    there = helps[check.node]
    gain = Gain(int(helps.sum()), float(gains[there].sum() / check.answers[there].sum()))
    return replace(plain, parameters=plain.parameters.model_copy(update={"factors": found})), gain


def _without_shared_items(network: Network, histories: Histories) -> Histories:
    """An answer to one would show through in its other competencies while one of them is hidden."""
    kept = np.flatnonzero(~are_shared(network, histories.answers["item"]))
    first = np.searchsorted(kept, histories.first_answer)
    return histories._replace(answers=histories.answers[kept], first_answer=first)


def _fitted(samples: list[_Hidden], start: Array, ridge: float) -> Array:
    def loss(flat: Array) -> tuple[float, Array]:
        found = [sample.gains(flat.reshape(start.shape)) for sample in samples]
        value = ridge * np.sum(flat**2) - sum(gains.sum() for gains, _ in found)
        return value, 2 * ridge * flat - np.sum([slope for _, slope in found], axis=0).ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
    best = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.reshape(best.x, start.shape)


def _hidden(network: Network, histories: Histories) -> _Hidden:
    histories = unhinted(histories)
    students, branches = len(histories.first_answer) - 1, len(network.transition)
    owner = np.repeat(np.arange(students), np.diff(histories.first_answer))
    keys = owner * branches + network.parent[histories.answers["item"]]
    pairs, pair_of, answers = np.unique(keys, return_inverse=True, return_counts=True)
    student, node = np.divmod(pairs, branches)
    asked = Lists(np.searchsorted(student, np.arange(students + 1)), node)
    state = state_for(network, histories)

    def contrasts(kept: Array) -> tuple[Array, Array, Array]:
        first = np.searchsorted(owner[kept], np.arange(students + 1))
        thinned = histories._replace(answers=histories.answers[kept], first_answer=first)
        outside, likelihood = np.empty((2, len(pairs), network.mastery.shape[1]))
        pulls = np.empty((len(pairs), 2))
        contrast_each(network, state, thinned, asked, outside, likelihood, pulls)
        return outside, likelihood, pulls

    outside, likelihood, _ = contrasts(np.ones(len(owner), bool))
    part = np.random.default_rng(0).integers(_PARTS, size=len(pairs))
    pulls = np.empty((_PARTS, len(pairs), 2))
    for number in range(_PARTS):
        forecast, _, pulls[number] = contrasts(part[pair_of] != number)
        outside[part == number] = forecast[part == number]
    views = (student * _PARTS + np.arange(_PARTS)[:, None]).ravel()
    places, shape = (views, np.tile(node, _PARTS)), (students * _PARTS, branches)
    view = student * _PARTS + part
    order = np.argsort(view, kind="stable")
    outside, joint = (each[order].T.copy() for each in (outside, outside * likelihood))
    return _Hidden(
        csr_array((pulls[:, :, 0].ravel(), places), shape),
        csr_array((pulls[:, :, 1].ravel(), places), shape),
        view[order],
        node[order],
        outside / outside.sum(axis=0),
        joint / joint.sum(axis=0),
        answers[order],
    )
