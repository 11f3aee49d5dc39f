"""What is asked about one student's next steps, and what is said of them."""

from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from knowtree import limits
from knowtree.contracts.events import Answer, Id
from knowtree.contracts.papers import Blueprint
from knowtree.contracts.queries import StudentQuery
from knowtree.contracts.replies import Basis, Failure, Receipt, Verdict

Stop = Literal["decided", "budget", "exhausted", "precise", "infeasible"]


class Plan(BaseModel):
    """The rules of an adaptive test."""

    model_config = ConfigDict(extra="forbid")

    nodes: list[str] = Field([], description="What is to be decided; by default, the course.")
    beneath: bool = Field(True, description="Also decide each topic and competency under them.")
    attempt: Id | None = Field(None, description="The test is this attempt's answers alone.")
    budget: int | None = Field(None, ge=1, description="Stop after so many items.")
    cover: int = Field(1, ge=0, description="First ask so many from each part of the nodes.")
    exposure: float = Field(1, gt=0, le=1, description="The share of students who may get an item.")
    exclude: list[Id] = Field([], description="Items that were shown and are not yet answered.")
    among: list[Id] | None = Field(None, description="Choose only among these items.")
    skipped: list[Id] = Field([], description="Items that were passed over. They spend the budget.")
    least: int = Field(0, ge=0, description="Do not stop before so many items, while any are left.")
    standard_error: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="Stop once the scaled score's is this small."
    )
    blueprint: Blueprint | None = None
    openers: int = Field(10, ge=1, description="Draw the first item among so many of the best.")


class NextItemQuery(Plan, StudentQuery):
    pass


class Step(BaseModel):
    """One step of an adaptive test: an answer to keep, and the rules for the item after it."""

    model_config = ConfigDict(extra="forbid")

    answer: Answer
    plan: Plan = Field(default_factory=Plan)


class AdviceQuery(StudentQuery):
    node: str | None = Field(None, description="By default, the whole course.")
    limit: Annotated[int, Field(ge=1, le=limits.REQUEST_ITEMS)] = 10


class Choice(TypedDict):
    """Either an `item`, or a `stop` with its `reason` in words."""

    item: str | None
    stop: Stop | None
    reason: str | None
    information: float
    """By how much its answer is expected to lower the sum of p (1 - p) over the nodes. In a test
    with a blueprint or a standard error, it is the variance of the scaled score."""
    answered: int
    undecided: int
    standard_error: float | None
    """Of the scaled score so far, in a test with a blueprint or a standard error."""


class NextItem(Basis, Choice):
    pass


class NextItemResult(Failure, total=False):
    next: NextItem


class StepResult(NextItemResult):
    """The `receipt` says whether the answer was kept, even where no item could be chosen."""

    receipt: Receipt


class WeighedAnswer(TypedDict):
    """`weight` is what the log odds would lose if the item had not been answered."""

    id: str
    item: str
    name: str
    competency: str
    """The name of the first of its `competencies`."""
    competencies: list[str]
    beneath: bool
    score: float
    weight: float


class OutsideEvidence(TypedDict):
    source: str
    node: str
    likelihood_ratio: float


class Reasons(TypedDict):
    """The four weights add up to the change in log odds from `prior` to `probability`.

    `answers` has those beneath the node first, and within each part the heaviest first.
    """

    node: str
    name: str
    verdict: Verdict
    probability: float
    prior: float
    own: float
    neighbours: float
    indirect: float
    labels: float
    answers: list[WeighedAnswer]
    sources: list[OutsideEvidence]


class Explanation(Basis, Reasons):
    pass


class Practice(TypedDict):
    item: str
    name: str
    probability: float
    answered: bool


class Gap(TypedDict):
    node: str
    name: str
    path: str
    verdict: Verdict
    probability: float
    answers: int
    practice: list[Practice]
    chapter: str
    passage: list[str]


class Advice(TypedDict):
    """`gaps` rest on evidence. The `untested` have none, and are no finding about the student.

    Those for `review` were mastered, but long ago.
    """

    gaps: list[Gap]
    untested: list[Gap]
    total_gaps: int
    total_untested: int
    review: list[Gap]
    total_review: int


class Recommendations(Basis, Advice):
    pass
