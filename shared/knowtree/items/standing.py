"""What a course's model holds on each item, and the points that follow from it."""

from typing import TYPE_CHECKING

import numpy as np

from knowtree.contracts.items import Attributes, ItemEstimate, Predicted
from knowtree.course.details import number_of
from knowtree.network import text_priors
from knowtree.network.assembly import answered
from knowtree.network.model import Model
from knowtree.network.scores import item_statistics

if TYPE_CHECKING:
    from knowtree.items.points import PointsModel

MEASURED_ANSWERS = 20
"""With fewer, an item's discrimination and answer time are mostly chance."""


def estimates(model: Model, points: PointsModel | None = None) -> list[ItemEstimate]:
    course, parameters = model.course, model.parameters
    priors, fitted = text_priors.current(course, parameters.priors), answered(course, parameters)
    rates, discriminations = np.round(item_statistics(model.network), 6).tolist()
    found = []
    for item, rate, discrimination in zip(course.items, rates, discriminations, strict=True):
        measured, prior = parameters.measured.get(item), priors.get(item)
        answers, seconds = measured if measured and item in fitted else (0, None)
        is_measured = answers >= MEASURED_ANSWERS or (item in fitted and not measured)
        found.append(
            ItemEstimate(
                item=item,
                source="answers" if is_measured else "text" if prior else "competency",
                p_correct=rate,
                predicted=Predicted(p_correct=prior.p_correct, low=prior.low, high=prior.high)
                if prior
                else None,
                answers=answers,
                discrimination=discrimination if is_measured else None,
                seconds=seconds if is_measured else None,
                points=None,
                flags=[],
            )
        )
    if points is not None:
        attributes = [_attributes(model, estimate) for estimate in found]
        for estimate, suggestion in zip(found, points.suggest(attributes), strict=True):
            estimate["points"], estimate["flags"] = suggestion["points"], suggestion["flags"]
    return found


def _attributes(model: Model, estimate: ItemEstimate) -> Attributes:
    """A measured time takes the place of the writer's guess."""
    details = model.course.details.get(estimate["item"], {})
    seconds = number_of(model.course, estimate["item"], "seconds")
    return Attributes.model_construct(
        item=estimate["item"],
        type=details.get("question_type", ""),
        knowledge_points=details.get("knowledge_points", ""),
        importance=details.get("importance", ""),
        cognitive_level=details.get("cognitive_level", ""),
        p_correct=estimate["p_correct"],
        discrimination=estimate["discrimination"],
        seconds=seconds if estimate["seconds"] is None else estimate["seconds"],
    )
