"""Carries the scale of scores over to a recalibration.

Items that both fits had answers to are the anchors. The new levels are shifted and stretched until
the anchors' total expected score is the same at each level as it was, which is Stocking and Lord's
method. Each competency is then shifted by its own anchors, since a cohort can be strong in one.
"""

from dataclasses import replace

import numpy as np

from knowtree.network import curves
from knowtree.network.assembly import answered
from knowtree.network.model import Model
from knowtree.network.parameters import ItemParameters, Link
from knowtree.network.scale import items_on_scale, links_of, name_of_scale
from knowtree.numerics.arrays import Array

_LEVELS = np.linspace(-3, 3, 13)
_WEIGHTS = np.exp(-(_LEVELS**2) / 2)
_HALF_WEIGHT = 20
"""An anchor with so many answers, in the fit that had fewer, has half of a sure one's weight."""
_DOUBT = 3
"""So many anchors make a competency's own shift count half, where nearly all its items are new."""
_WIDEST_SHIFT, _WIDEST_LOG_STRETCH = 4.0, 1.0
_NEWTON_STEPS = 20


class _Curves:
    """Items' expected scores, as functions of the level."""

    def __init__(self, items: list[ItemParameters]) -> None:
        self._slope, self._intercept = np.array([item[1:3] for item in items]).T[..., None]
        self._guess, slip = np.array([np.mean(item.elements, axis=0) for item in items]).T[
            ..., None
        ]
        self._rise = 1 - slip - self._guess

    def at(self, levels: Array) -> Array:
        scores: Array = self._guess + self._rise * self._can(levels)
        return scores

    def slopes_at(self, levels: Array) -> Array:
        can = self._can(levels)
        slopes: Array = self._rise * self._slope * can * (1 - can)
        return slopes

    def _can(self, levels: Array) -> Array:
        return curves.sigmoid(self._slope * levels + self._intercept)


def on_scale_of(new: Model, old: Model) -> Model:
    """`new`, with the scale and the reference cohorts of `old`. Both are of one course.

    If either has not been fitted, `new` is returned as it is.
    """
    now, was = new.parameters, old.parameters
    if not (now.items and was.items):
        return new
    if name_of_scale(now) == name_of_scale(was):
        return replace(
            new, parameters=now.model_copy(update={"cohorts": was.cohorts | now.cohorts})
        )
    update: dict[str, object] = {"scale": name_of_scale(was), "cohorts": was.cohorts}
    update["links"] = was.links if now.items == was.items else _links(new, old)
    return replace(new, parameters=now.model_copy(update=update))


def course_link(new: Model, old: Model) -> tuple[float, float]:
    """(a, b), where a level z of the new fit is a + b z in the old one. Both are of one course."""
    anchors = sorted(answered(new.course, new.parameters) & answered(new.course, old.parameters))
    if not anchors:
        return 0.0, 1.0
    latest, former = (
        _Curves([each.parameters.items[item] for item in anchors]) for each in (new, old)
    )
    weights = _sureness(new, old, anchors)
    return _for_the_course(latest, former.at(_LEVELS), weights)


def _links(new: Model, old: Model) -> dict[str, object]:
    """A competency that the old fit had no answers in joins the scale as the new fit has it."""
    unlinked = replace(new, parameters=new.parameters.model_copy(update={"links": {}}))
    before, fresh = links_of(old), links_of(unlinked)
    offsets, stretch = _offsets_and_stretch(new, old, before)
    is_known = np.array([link.weight > 0 for link in before])
    for n in range(len(before) - 1, 0, -1):
        is_known[new.course.nodes[n].parent] |= is_known[n]
    return {
        id_: (before[n] if is_known[n] else fresh[n])._replace(
            offset=float(offsets[n]), stretch=stretch
        )
        for id_, n in new.course.branches.items()
    }


def _offsets_and_stretch(new: Model, old: Model, links: list[Link]) -> tuple[Array, float]:
    """`links` are the old fit's. With no anchor, the new students are taken to be like its own."""
    course = new.course
    fitted = answered(course, new.parameters)
    anchors = sorted(fitted & answered(course, old.parameters))
    if not anchors:
        return np.array([link.offset for link in links]), links[0].stretch
    former = items_on_scale(old, links)
    wanted = _Curves([former[item] for item in anchors]).at(_LEVELS)
    latest = _Curves([new.parameters.items[item] for item in anchors])
    weights = _sureness(new, old, anchors)
    offset, stretch = _for_the_course(latest, wanted, weights)

    home = np.array([course.nodes[course.items[item]].parent for item in anchors])
    shifts = np.zeros(len(links))
    for _ in range(_NEWTON_STEPS):
        levels = (_LEVELS - offset - shifts[home, None]) / stretch
        gap = np.bincount(home, weights * ((latest.at(levels) - wanted) @ _WEIGHTS), len(links))
        slope = np.bincount(home, weights * (latest.slopes_at(levels) @ _WEIGHTS), len(links))
        shifts += np.clip(stretch * gap / (slope + 1e-9), -0.5, 0.5)
    anchored = np.bincount(home, minlength=len(links))
    every = np.bincount(
        [course.nodes[course.items[item]].parent for item in fitted], None, len(links)
    )
    trust = anchored / (anchored + _DOUBT * (1 - anchored / np.maximum(every, 1)))
    return offset + trust * shifts.clip(-_WIDEST_SHIFT, _WIDEST_SHIFT), stretch


def _for_the_course(latest: _Curves, wanted: Array, weights: Array) -> tuple[float, float]:
    from scipy.optimize import least_squares

    def gaps(link: Array) -> Array:
        scores = latest.at((_LEVELS - link[0]) / np.exp(link[1]))
        found: Array = np.sqrt(_WEIGHTS) * np.average(scores - wanted, axis=0, weights=weights)
        return found

    widest = np.array([_WIDEST_SHIFT, _WIDEST_LOG_STRETCH])
    offset, log_stretch = least_squares(gaps, np.zeros(2), bounds=(-widest, widest)).x
    return float(offset), float(np.exp(log_stretch))


def _sureness(new: Model, old: Model, anchors: list[str]) -> Array:
    """Each anchor's weight, by the fit that had fewer answers to it."""
    counts = [[each.parameters.answers_to(item) for item in anchors] for each in (new, old)]
    answers = np.min(counts, axis=0)
    sureness: Array = answers / (answers + _HALF_WEIGHT)
    return sureness
