"""Joins a fit with an earlier one, whose answers it did not have.

Each fit's levels are set by its own students. So both are first moved onto common levels.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from knowtree.calibration.equating import course_link
from knowtree.network import curves
from knowtree.network.assembly import answered
from knowtree.network.model import Model
from knowtree.network.parameters import BranchParameters, ItemParameters, Measured, Parameters


def pooled(fit: Model, pilot: Model) -> Model:
    """Near to one fit to both sets of students. Each side weighs as much as its answers."""
    course = fit.course
    in_fit, in_pilot = (
        {item: each.parameters.answers_to(item) for item in answered(course, each.parameters)}
        for each in (fit, pilot)
    )
    if not in_pilot or fit.parameters.levels != pilot.parameters.levels:
        return fit
    share = sum(in_pilot.values()) / (sum(in_pilot.values()) + sum(in_fit.values()))
    offset, stretch = course_link(fit, pilot)
    mean = (1 - share) * offset
    sd = float(np.sqrt(share + (1 - share) * (stretch**2 + share * offset**2)))
    new = _moved(fit.parameters, (offset - mean) / sd, stretch / sd)
    old = _moved(pilot.parameters, -mean / sd, 1 / sd)

    items, measured, shares = dict(new.items), dict(new.measured), dict(new.shares)
    for item, before in in_pilot.items():
        now = in_fit.get(item, 0)
        items[item] = _between(new.items[item], old.items[item], before / (before + now))
        times = [each.measured[item].seconds for each in (new, old) if item in each.measured]
        measured[item] = Measured(before + now, next(filter(None, times), None))
        if before > now and item in old.shares:
            shares[item] = old.shares[item]
    branches = {
        id_: _branch_between(branch, old.branches.get(id_, branch), share)
        for id_, branch in new.branches.items()
    }
    return _with(fit, new, items=items, measured=measured, shares=shares, branches=branches)


def holding(fit: Model, live: Model, held: Collection[str]) -> Model:
    """The fit, but with these items as the live model has them."""
    if not held:
        return fit
    offset, stretch = course_link(fit, live)
    old, new = _moved(live.parameters, -offset / stretch, 1 / stretch), fit.parameters
    items = new.items | {item: _between(new.items[item], old.items[item], 1) for item in held}
    measured = {item: each for item, each in new.measured.items() if item not in held}
    measured |= {item: old.measured[item] for item in held if item in old.measured}
    shares = new.shares | {item: old.shares[item] for item in held if item in old.shares}
    return _with(fit, new, items=items, measured=measured, shares=shares)


def _moved(parameters: Parameters, offset: float, stretch: float) -> Parameters:
    """The same items and curves, where what was level z is now offset + stretch z."""
    levels = curves.grid(parameters.levels)

    def moved[Curve: (ItemParameters, BranchParameters)](curve: Curve) -> Curve:
        slope = curve.slope / stretch
        return curve._replace(slope=slope, intercept=curve.intercept - slope * offset)

    def judged(chances: tuple[float, ...]) -> tuple[float, ...]:
        if not chances:
            return ()
        logits = np.log(chances) - np.log1p(-np.array(chances))
        return tuple(curves.mastery(np.interp(levels, offset + stretch * levels, logits)).tolist())

    branches = {
        id_: moved(branch)._replace(judged=judged(branch.judged))
        for id_, branch in parameters.branches.items()
    }
    items = {id_: moved(item) for id_, item in parameters.items.items()}
    update = {"items": items, "branches": branches, "new_branch": moved(parameters.new_branch)}
    return parameters.model_copy(update=update)


def _between(new: ItemParameters, old: ItemParameters, share: float) -> ItemParameters:
    """This share of the way from the new to the old."""
    slope, intercept = _mixed(new[1:3], old[1:3], share)
    elements = tuple(map(tuple, _mixed(new.elements, old.elements, share)))
    return ItemParameters(new.key, slope, intercept, elements)


def _branch_between(new: BranchParameters, old: BranchParameters, share: float) -> BranchParameters:
    correlation, shift, slope, intercept = _mixed(new[:4], old[:4], share)
    return new._replace(correlation=correlation, shift=shift, slope=slope, intercept=intercept)


def _mixed(new: Any, old: Any, share: float) -> Any:
    """Never beyond either, as rounding could take it."""
    mixed = (1 - share) * np.array(new) + share * np.array(old)
    return mixed.clip(np.minimum(new, old), np.maximum(new, old)).tolist()


def _with(fit: Model, parameters: Parameters, **changes: object) -> Model:
    """With expected scores that follow from the changed items. Curves from labels stay."""
    changed = replace(fit, parameters=parameters.model_copy(update=changes))
    reset = changed.with_mastery_reset().parameters
    branches = {
        id_: branch._replace(judged=changed.parameters.branches[id_].judged)
        for id_, branch in reset.branches.items()
    }
    return replace(fit, parameters=reset.model_copy(update={"branches": branches}))
