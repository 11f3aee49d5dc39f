"""A model: one version of a course under one set of parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np

from knowtree.contracts.replies import Verdict
from knowtree.course.revision import revise
from knowtree.course.tree import Course
from knowtree.network import text_priors
from knowtree.network.assembly import assemble
from knowtree.network.kernels.layout import MAY_FAIL, MAY_PASS, Network
from knowtree.network.parameters import Parameters, TextPrior
from knowtree.network.scores import expected_scores
from knowtree.network.shape import Shape
from knowtree.numerics.arrays import Array

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
UNTESTED, NOT_MASTERED, UNCERTAIN, MASTERED = range(4)


@dataclass(frozen=True)
class Model:
    course: Course
    parameters: Parameters = field(default_factory=Parameters)

    @cached_property
    def network(self) -> Network:
        return assemble(self.course, self.parameters)

    @cached_property
    def depth(self) -> int:
        """The most topics and competencies on any path, the whole course included."""
        return max(self.course.depths) + 1

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.network, self.course.depths)

    @cached_property
    def template_nodes(self) -> frozenset[int]:
        return frozenset(self.course.items[item] for item in self.course.templates)

    def verdicts(self, mastery: Array, support: Array) -> Array:
        """Indices into VERDICTS. A verdict that the node's evidence cannot bear is `uncertain`."""
        thresholds = self.course.thresholds
        fails = (mastery < thresholds.not_mastered_below) & (support & MAY_FAIL > 0)
        passes = (mastery > thresholds.mastered_above) & (support & MAY_PASS > 0)
        verdicts: Array = (np.uint8(UNCERTAIN) - fails + passes) * (support > 0)
        return verdicts

    def with_course(self, course: Course) -> Model:
        """These parameters under an edited course. Renamed and moved nodes keep their own."""
        return replace(self, course=revise(self.course, course))

    def with_priors(self, *sources: Mapping[str, TextPrior]) -> Model:
        """Each item takes the last of these priors that was predicted from its present text."""
        priors: dict[str, TextPrior] = {}
        for source in sources:
            priors |= text_priors.current(self.course, source)
        return replace(self, parameters=self.parameters.model_copy(update={"priors": priors}))

    def ignored_changes(self, course: Course) -> list[str]:
        """What a teacher may expect of this edit to the course, and will not get."""
        judged = any(branch.judged for branch in self.parameters.branches.values())
        if judged and course.thresholds.pass_mark != self.course.thresholds.pass_mark:
            return [
                "mastery was learned from labels, so the new pass mark waits for a reset or refit"
            ]
        return []

    def parameters_for(self, course: Course) -> Parameters:
        """These parameters, under the node ids of another version of the course."""
        ids = dict(zip(self.course.branches, revise(course, self.course).branches, strict=True))
        branches = {ids.get(id_, id_): branch for id_, branch in self.parameters.branches.items()}
        factors = {ids.get(id_, id_): fitted for id_, fitted in self.parameters.factors.items()}
        shares = {
            item: {ids.get(id_, id_): share for id_, share in by_competency.items()}
            for item, by_competency in self.parameters.shares.items()
        }
        update = {"branches": branches, "factors": factors, "shares": shares}
        return self.parameters.model_copy(update=update)

    def with_mastery_reset(self) -> Model:
        """Set every mastery curve afresh from the pass mark and the course's present items."""
        expected, spread, sizes = expected_scores(self.network)
        branches = dict(self.parameters.branches)
        for id_, n in self.course.branches.items():
            branches[id_] = branches.get(id_, self.parameters.new_branch)._replace(
                expected=tuple(expected[n].tolist()) if sizes[n] else (),
                spread=float(spread[n]),
                judged=(),
            )
        is_fitted = self.course.items.keys() == self.parameters.items.keys()
        update = {"branches": branches, "basis": None if is_fitted else tuple(self.course.items)}
        return replace(self, parameters=self.parameters.model_copy(update=update))
