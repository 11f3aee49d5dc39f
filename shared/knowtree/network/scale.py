"""The course's scale of scores, which the first fit sets and later fits keep.

A scaled score is a weighted mean of the competencies' levels, in standard deviations of the first
fit's population. Every fit sets the levels afresh, by its own students. So scores are read from
another network, with the latest items moved onto the first fit's levels, and that fit's prior.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knowtree import limits
from knowtree.contracts.results import TopicNorms
from knowtree.errors import KnowtreeError, LimitError, NotFoundError, listed, quoted
from knowtree.network import curves
from knowtree.network.assembly import answered, assemble, item_parameters
from knowtree.network.kernels.layout import Network
from knowtree.network.model import Model, kept_with_model
from knowtree.network.parameters import ItemParameters, Link, Parameters
from knowtree.network.tagging import tags_of
from knowtree.network.totals import Totals
from knowtree.numerics.arrays import Array

COHORT_STEP = 0.005
"""A cohort's scores are kept to the nearest multiple of this, in standard deviations."""
_FURTHEST = 10
_UNFITTED_WEIGHT = 1e-6
"""For each item of a competency that no fit has had answers in. A new topic then has a score, and
the scores of the topics above it do not move."""


class Scale(NamedTuple):
    network: Network
    weights: Array
    """[B]: each competency's."""
    totals: Totals

    def standardised(
        self, mean: Array, variance: Array, branches: Array | int
    ) -> tuple[Array, Array]:
        """Scores and their standard errors, in standard deviations, from their totals' moments."""
        usual, spread = (each[branches] for each in self.totals.usual)
        levels = curves.grid(self.network.mastery.shape[1])
        least_error = (levels[1] - levels[0]) * self.totals.grain[branches]
        spread = np.where(spread > 0, spread, np.nan)
        return (mean - usual) / spread, np.maximum(np.sqrt(variance), least_error) / spread

    def within(self, is_counted: Array) -> Scale:
        """The scale of a score over just these competencies [B]."""
        return _scale(self.network, self.weights * is_counted)


@kept_with_model
def scale_of(model: Model) -> Scale:
    links, parameters = links_of(model), model.parameters
    network = model.network._replace(factors=np.zeros((0, 0)))
    if parameters.links:
        network = assemble(model.course, _on_the_scale(model, links))
    items = np.bincount(model.shape.competency, model.is_counted[model.shape.item], len(links))
    weights = np.array(
        [link.weight or _UNFITTED_WEIGHT * n for link, n in zip(links, items, strict=True)]
    )
    return _scale(network, weights * (items > 0))


def _scale(network: Network, weights: Array) -> Scale:
    weighted = np.outer(weights, curves.grid(network.mastery.shape[1]))
    return Scale(network, weights, Totals(network, weighted, weights))


def links_of(model: Model) -> list[Link]:
    """One for each branch. One that has none yet is as it is now, at its parent's offset."""
    course, parameters = model.course, model.parameters
    fitted = answered(course, parameters) or course.items
    is_fitted = np.array([item in fitted for item in course.items]) & model.is_counted
    item, competency, tags = tags_of(model.network)
    weights = np.bincount(competency, tags["share"] * is_fitted[item], len(course.branches))
    links: list[Link] = []
    for id_, n in course.branches.items():
        offset, stretch = links[course.nodes[n].parent][:2] if n else (0.0, 1.0)
        correlation, shift = parameters.branches.get(id_, parameters.new_branch)[:2]
        fresh = Link(offset, stretch, correlation, shift, float(weights[n]))
        links.append(parameters.links.get(id_, fresh))
    return links


def items_on_scale(model: Model, links: Sequence[Link]) -> dict[str, ItemParameters]:
    """Every item's parameters, under these links of the branches."""
    course, (item, competency, tags) = model.course, tags_of(model.network)
    offsets, stretches = (
        np.bincount(item, tags["share"] * by_branch[competency]).tolist()
        for by_branch in np.array([link[:2] for link in links]).T
    )
    found = {}
    for id_, fitted, offset, stretch in zip(
        course.items, item_parameters(course, model.parameters), offsets, stretches, strict=True
    ):
        slope = fitted.slope / stretch
        key = course.keys.get(id_, "")
        found[id_] = ItemParameters(key, slope, fitted.intercept - slope * offset, fitted.elements)
    return found


def _on_the_scale(model: Model, links: Sequence[Link]) -> Parameters:
    parameters = model.parameters
    branches = {
        id_: parameters.new_branch._replace(correlation=link.correlation, shift=link.shift)
        for id_, link in zip(model.course.branches, links, strict=True)
    }
    items = items_on_scale(model, links)
    unused: dict[str, object] = {"measured": {}, "priors": {}, "factors": {}}
    return parameters.model_copy(update={"branches": branches, "items": items, **unused})


def name_of_scale(parameters: Parameters) -> str:
    """The same for all parameters whose scaled scores can be compared."""
    if parameters.scale:
        return parameters.scale
    fitted = sorted((id_, float(item.intercept)) for id_, item in parameters.items.items())
    return hashlib.blake2b(repr(fitted).encode(), digest_size=8).hexdigest()


def check_scale(model: Model) -> None:
    if not model.parameters.items:
        raise KnowtreeError("a reference cohort needs a fitted course, since a fit sets the scale")


def with_cohort(model: Model, name: str, topics: Sequence[TopicNorms]) -> Model:
    """With this reference cohort in place of any of its name. No topics remove that one."""
    check_scale(model)
    limits.check_id(name, "cohort")
    course, cohorts = model.course, dict(model.parameters.cohorts)
    cohorts[name] = {}
    for topic in topics:
        node = course.nodes[course.find(topic.node)]
        scores = (np.sort(topic.scaled) - course.scoring.scale_mean) / course.scoring.scale_sd
        if node.kind != "topic":
            raise KnowtreeError(f"{quoted(topic.node)} is no topic, and so has no scaled score")
        if np.abs(scores).max() > _FURTHEST:
            raise KnowtreeError(f"the scores of {quoted(topic.node)} are not on the course's scale")
        cohorts[name][node.id] = tuple(scores.round(4).tolist())
    if not topics:
        del cohorts[name]
    if len(cohorts) > limits.REFERENCE_COHORTS:
        raise LimitError(f"a course has at most {limits.REFERENCE_COHORTS} reference cohorts")
    return Model(course, model.parameters.model_copy(update={"cohorts": cohorts}))


def cohort_named(model: Model, name: str | None) -> str | None:
    """Check the name of a reference cohort. The default is the model's first, if it has any."""
    cohorts = model.parameters.cohorts
    if name is not None and name not in cohorts:
        raise NotFoundError(
            f"unknown cohort {quoted(name)}; course {quoted(model.course.id)} has "
            f"{listed(cohorts) or 'none'}"
        )
    return name or next(iter(cohorts), None)


def percentiles(quantiles: Sequence[float], scores: Array) -> Array:
    """From 1 to 99: the share of a cohort that is below each score, with half of those at it."""
    below = np.searchsorted(quantiles, scores - COHORT_STEP / 2)
    not_above = np.searchsorted(quantiles, scores + COHORT_STEP / 2)
    found: Array = np.clip(np.round(50 * (below + not_above) / len(quantiles)), 1, 99)
    return np.where(np.isnan(scores), np.nan, found)
