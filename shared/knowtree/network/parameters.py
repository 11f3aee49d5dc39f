"""What calibration learns, keyed by node id so that it outlives changes to the course."""

from itertools import count, takewhile
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree import limits
from knowtree.network.kernels.layout import TERMS

MOST_CORRELATION = 0.97
MOST_GUESS = 0.65
MOST_SLIP = 0.2

Correlation = Annotated[float, Field(ge=0, le=MOST_CORRELATION)]
Slope = Annotated[float, Field(gt=0, le=1000)]
Logit = Annotated[float, Field(ge=-1000, le=1000)]
Guess = Annotated[float, Field(ge=1e-4, le=MOST_GUESS)]
Slip = Annotated[float, Field(ge=1e-4, le=MOST_SLIP)]
Share = Annotated[float, Field(ge=0, le=1)]
TagShare = Annotated[float, Field(ge=1e-9, le=1)]
Weight = Annotated[float, Field(ge=-20, le=20)]
Rate = Annotated[float, Field(ge=0, le=100)]

_LEAST_REPEAT = 0.06
_UNCOUNTED_ANSWERS = 100
"""What an item is taken to have had, in parameters that kept no count."""


def repeat_weights(share: float) -> tuple[float, ...]:
    """Each earlier attempt weighs this share of the one after it, until little is left."""
    weights = (round(share**later, 4) for later in count(1))
    return tuple(takewhile(lambda weight: weight > _LEAST_REPEAT, weights))


class BranchParameters(NamedTuple):
    correlation: Correlation
    shift: Logit
    slope: Slope
    """With `intercept`, the prior of an item that is added to this competency."""
    intercept: Logit
    expected: tuple[Share, ...] = ()
    """The expected score at each level, from which the pass mark sets the mastery curve."""
    spread: Share = 0.0
    judged: tuple[Annotated[float, Field(ge=1e-9, le=1 - 1e-9)], ...] = ()
    """The mastery curve itself, where it was learned from teacher labels."""


class ItemParameters(NamedTuple):
    key: str
    """The digest of the key that the item had when these were fitted."""
    slope: Slope
    intercept: Logit
    elements: tuple[tuple[Guess, Slip], ...]
    """In the order of the elements' ids."""


class Factors(NamedTuple):
    """A competency's place in collaborative filtering."""

    applied: bool
    """Whether it takes an estimate. Either way, its answers inform those of the others."""
    loadings: Annotated[tuple[Weight, ...], Field(min_length=1, max_length=32)]


class Measured(NamedTuple):
    answers: Annotated[int, Field(ge=0, lt=2**63)]
    """How many the fit had."""
    seconds: Annotated[float, Field(ge=0)] | None
    """Their median duration."""


class TextPrior(NamedTuple):
    """A difficulty model's prediction, with its interval."""

    text: str
    """The digest of what it was predicted from."""
    p_correct: Share
    low: Share
    high: Share
    usual: Share
    """What that model predicts on average."""


class Link(NamedTuple):
    """A branch's place on the course's scale, which was set by an earlier fit.

    A level z of the present fit is `offset + stretch * z` on that scale. The rest is as it was
    when the branch was first fitted.
    """

    offset: Logit
    stretch: Slope
    correlation: Correlation
    shift: Logit
    weight: Annotated[float, Field(ge=0, le=1e9)]
    """Of a competency, in the scaled scores of the topics above it."""


Quantiles = Annotated[tuple[Logit, ...], Field(min_length=1, max_length=1000)]
"""The middles of equal shares of a cohort, lowest first, in standard deviations of the scale."""


class Parameters(BaseModel):
    """With no arguments, the priors: what knowtree assumes before it has seen an answer."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    levels: int = Field(9, ge=2, le=limits.LEVELS)
    ageing: Rate = 0.04
    """The log weight that an answer loses for each later one in its competency."""
    fade: tuple[Rate, Rate] = (0.04, 0.04)
    """What a wrong answer also loses for each later right one, and a right for each wrong."""
    half_life: Annotated[float, Field(ge=1e-3, le=1e6)] | None = 90.0
    """The days between sittings that halve the weight of earlier answers. None: time takes none."""
    repeats: tuple[Share, ...] = Field(repeat_weights(0.5), max_length=32)
    """The weights of a fixed item's earlier attempts, latest first. With none, a later attempt
    replaces them."""
    attempts_resume: bool = False
    """Whether an exam attempt's answers spare each other even where other answers come between."""
    tail: Annotated[float, Field(ge=0.1, le=100)] | None = 3.0
    """The most that a level's log probability falls, for each unit that it is further from what
    its parent suggests. None: there is no limit, as in a Gaussian."""
    joins_only_child: bool = True
    """Whether a topic with one child has that child's level and mastery."""
    needs_support: bool = True
    """Whether a verdict must be borne out by the node's own answers."""
    context: tuple[Weight, ...] = Field((0.0,) * TERMS, min_length=TERMS, max_length=TERMS)
    new_branch: BranchParameters = BranchParameters(0.8, 0.0, 1.3, 0.3)
    guess: Guess = 0.08
    """For an element whose options are not known."""
    slip: Slip = 0.03
    branches: dict[str, BranchParameters] = Field(default_factory=dict, repr=False)
    items: dict[str, ItemParameters] = Field(default_factory=dict, repr=False)
    shares: dict[str, dict[str, TagShare]] = Field(default_factory=dict, repr=False)
    """For each item that had several competencies, the share of each; see `tagging`."""
    measured: dict[str, Measured] = Field(default_factory=dict, repr=False)
    priors: dict[str, TextPrior] = Field(default_factory=dict, repr=False)
    factors: dict[str, Factors] = Field(default_factory=dict, repr=False)
    basis: tuple[str, ...] | None = Field(None, repr=False)
    """The items that the mastery curves were set on, where those are not the fitted ones."""
    scale: str = ""
    """Names the fit that set the scale of scores. It is empty in that fit itself."""
    links: dict[str, Link] = Field(default_factory=dict, repr=False)
    cohorts: dict[str, dict[str, Quantiles]] = Field(default_factory=dict, repr=False)
    """For percentiles: by a reference cohort's name, and then by topic."""

    def answers_to(self, item: str) -> int:
        """How many answers a fitted item's parameters rest on."""
        measured = self.measured.get(item)
        return _UNCOUNTED_ANSWERS if measured is None else measured.answers

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for branch in (self.new_branch, *self.branches.values()):
            for curve in filter(None, (branch.expected, branch.judged)):
                if len(curve) != self.levels or list(curve) != sorted(curve):
                    raise ValueError(f"a curve must rise through {self.levels} levels")
        if list(self.repeats) != sorted(self.repeats, reverse=True):
            raise ValueError("an earlier attempt cannot weigh more than a later one")
        if len({len(factors.loadings) for factors in self.factors.values()}) > 1:
            raise ValueError("every competency must have the same number of factors")
        for norms in self.cohorts.values():
            if any(list(quantiles) != sorted(quantiles) for quantiles in norms.values()):
                raise ValueError("a cohort's scores must be in rising order")
        return self
