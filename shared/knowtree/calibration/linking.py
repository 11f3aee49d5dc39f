"""Carries the mastery scale over to a recalibration.

Levels are set by the students of each fit, so they cannot be compared between fits. Expected scores
on the same items can. The pass mark stays on the items that it was set on, and a curve that was
learned from labels keeps its value at each expected score.
"""

from dataclasses import replace

import numpy as np

from knowtree.network import curves
from knowtree.network.assembly import answered
from knowtree.network.model import Model
from knowtree.network.scores import expected_scores
from knowtree.numerics.arrays import Array


def keep_scale(new: Model, old: Model) -> Model:
    """Both are of one course. A branch with none of the old items keeps its fresh curve."""
    course, was = new.course, old.parameters
    basis = set(was.items if was.basis is None else was.basis)
    in_basis = np.array([item in basis for item in course.items])
    if not in_basis.any():
        return new
    anchors = answered(course, was) & answered(course, new.parameters)
    is_anchor = np.array([item in anchors for item in course.items])
    before, _, sizes = expected_scores(_as_fitted(old).network, in_basis)
    after, spread, _ = expected_scores(new.network, in_basis)
    anchored_before, _, anchored = expected_scores(old.network, is_anchor)
    anchored_after = expected_scores(new.network, is_anchor)[0]
    branches = dict(new.parameters.branches)
    for id_, n in course.branches.items():
        if not (sizes[n] and (former := was.branches.get(id_)) and former.expected):
            continue
        # The gap is nil unless items have since been moved or removed.
        expected = after[n] + _at(after[n], before[n], former.expected - before[n])
        linked = branches[id_]._replace(
            expected=_rising(expected.clip(0, 1)), spread=float(spread[n])
        )
        if former.judged and not linked.judged:
            ends = (anchored_after[n], anchored_before[n]) if anchored[n] else (after[n], before[n])
            logit = np.log(former.judged) - np.log1p(-np.array(former.judged))
            linked = linked._replace(judged=_rising(curves.mastery(_at(*ends, logit))))
        branches[id_] = linked
    is_in_new_branch = sizes[new.network.parent[len(course.branches) :]] == 0
    kept = in_basis | (is_in_new_branch & new.is_counted)
    items = tuple(item for item, is_kept in zip(course.items, kept, strict=True) if is_kept)
    update = {"branches": branches, "basis": None if kept.all() else items}
    return replace(new, parameters=new.parameters.model_copy(update=update))


def _as_fitted(model: Model) -> Model:
    """Items with a corrected key as they were, so that their old marking leaves no gap to keep."""
    keys, fitted = model.course.keys, model.parameters.items
    items = {
        item: parameters._replace(key=keys.get(item, "")) for item, parameters in fitted.items()
    }
    return replace(model, parameters=model.parameters.model_copy(update={"items": items}))


def _at(scores: Array, known: Array, values: Array) -> Array:
    return np.asarray(np.interp(scores, known + 1e-12 * np.arange(len(known)), values))


def _rising(curve: Array) -> tuple[float, ...]:
    return tuple(np.maximum.accumulate(curve).tolist())
