"""A model: one version of a course under one set of parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial, wraps
from itertools import compress
from typing import Any, Concatenate, get_args

import numpy as np

from knowtree.contracts.replies import Verdict
from knowtree.course.revision import revise
from knowtree.course.tree import Course
from knowtree.network import text_priors
from knowtree.network.assembly import assemble, counted_items
from knowtree.network.kernels.layout import MAY_FAIL, MAY_PASS, Network
from knowtree.network.parameters import Parameters, TextPrior
from knowtree.network.scores import expected_scores, score_totals
from knowtree.network.shape import Shape
from knowtree.network.totals import Totals
from knowtree.numerics.arrays import Array

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
UNTESTED, NOT_MASTERED, UNCERTAIN, MASTERED = range(4)
_KEPT_RESULTS = 32


@dataclass(frozen=True)
class Model:
    course: Course
    parameters: Parameters = field(default_factory=Parameters)

    def __reduce__(self) -> tuple[type, tuple[Course, Parameters]]:
        """Another process gets what defines the model, and works out the rest itself."""
        return Model, (self.course, self.parameters)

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
    def scores(self) -> Totals:
        return score_totals(self.network, self.is_counted)

    @cached_property
    def is_counted(self) -> Array:
        """For each item, whether its answers count in verdicts."""
        return counted_items(self.course)

    @cached_property
    def is_live(self) -> Array:
        """For each item, whether it may be offered and counts."""
        return np.array([item not in self.course.statuses for item in self.course.items], np.bool_)

    @cached_property
    def derived(self) -> dict[object, Any]:
        """Room for `kept_with_model`."""
        return {}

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

        def renamed[Value](by_id: Mapping[str, Value]) -> dict[str, Value]:
            return {ids.get(id_, id_): value for id_, value in by_id.items()}

        parameters = self.parameters
        update = {
            "branches": renamed(parameters.branches),
            "factors": renamed(parameters.factors),
            "shares": {item: renamed(shares) for item, shares in parameters.shares.items()},
            "links": renamed(parameters.links),
            "cohorts": {name: renamed(norms) for name, norms in parameters.cohorts.items()},
        }
        return self.parameters.model_copy(update=update)

    def with_mastery_reset(self) -> Model:
        """Set every mastery curve afresh from the pass mark and the course's present items."""
        expected, spread, sizes = expected_scores(self.network, self.is_counted)
        branches = dict(self.parameters.branches)
        for id_, n in self.course.branches.items():
            branches[id_] = branches.get(id_, self.parameters.new_branch)._replace(
                expected=tuple(expected[n].tolist()) if sizes[n] else (),
                spread=float(spread[n]),
                judged=(),
            )
        basis = tuple(compress(self.course.items, self.is_counted))
        is_fitted = set(basis) == self.parameters.items.keys()
        update = {"branches": branches, "basis": None if is_fitted else basis}
        return replace(self, parameters=self.parameters.model_copy(update=update))


def kept_with_model[**Arguments, Result](
    function: Callable[Concatenate[Model, Arguments], Result],
) -> Callable[Concatenate[Model, Arguments], Result]:
    """Cache a function's latest results for each model, for as long as that model lives."""

    @wraps(function)
    def cached(model: Model, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        if function not in model.derived:
            model.derived[function] = lru_cache(_KEPT_RESULTS)(partial(function, model))
        result: Result = model.derived[function](*arguments, **named)
        return result

    return cached
