"""What is asked about scores and progress, and what is said of them."""

from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from knowtree import limits
from knowtree.contracts.classes import GroupQuery, Named
from knowtree.contracts.events import Id, Time
from knowtree.contracts.queries import AT, Count, StudentQuery
from knowtree.contracts.replies import Basis, NodeBelief

Period = Literal["day", "week", "month", "year"]
_COHORT = "The reference cohort for percentiles; by default, the course's first."
_NODE = "It, and those directly beneath it; by default, the course."


class ResultQuery(StudentQuery):
    attempt: Id | None = Field(None, description="From this attempt's answers alone.")
    node: str | None = Field(None, description="Only this node and those beneath it.")
    cohort: Id | None = Field(None, description=_COHORT)


class ProgressQuery(StudentQuery):
    node: str | None = Field(None, description=_NODE)
    cohort: Id | None = Field(None, description=_COHORT)


class _RollupQuery(GroupQuery):
    node: str | None = Field(None, description=_NODE)
    at: Time | None = Field(None, description=AT)


class SummaryQuery(_RollupQuery):
    attempt: Id | None = Field(None, description="From the answers of this attempt alone.")


class GroupProgressQuery(_RollupQuery):
    every: Period = Field("week", description="In UTC. A week starts on Monday.")


class TopicNorms(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    node: str
    scaled: Annotated[list[float], Field(min_length=1, max_length=1000)] = Field(
        description="The scaled scores in the middle of equal shares of the cohort, in any order."
    )


class CohortChange(BaseModel):
    """A reference cohort to keep under a name. With no `topics`, the name is removed."""

    model_config = ConfigDict(extra="forbid")

    course: Id
    name: Id
    replaces: Count = Field(0, description="The current parameter version.")
    topics: list[TopicNorms] = Field([], max_length=limits.COURSE_NODES)


class NodeResult(NodeBelief):
    """`marks` is the sum of the scores of its `answers`.

    A topic with answers has a `scaled` score, and its `percentile` if the cohort has that topic.
    """

    marks: float
    scaled: float | None
    standard_error: float | None
    percentile: int | None


class Report(TypedDict):
    """`started` and `finished` are the times of the first and the last answer."""

    attempt: str | None
    cohort: str | None
    started: str | None
    finished: str | None
    nodes: list[NodeResult]


class Result(Basis, Report):
    pass


class Sitting(TypedDict):
    """`nodes` are from all of the student's answers up to the sitting's end."""

    started: str
    finished: str
    answers: int
    attempts: list[str]
    nodes: list[NodeResult]


class Sittings(TypedDict):
    cohort: str | None
    sittings: list[Sitting]


class Progress(Basis, Sittings):
    pass


class GroupStanding(Named):
    """`score` and `scaled` are means over the students with answers in the node, and `spread` is
    the standard deviation of their scaled scores."""

    mastered: int
    uncertain: int
    not_mastered: int
    untested: int
    score: float | None
    scaled: float | None
    spread: float | None


class GroupBasis(TypedDict):
    course: str
    group: str | None
    course_version: int
    parameter_version: int


class Standings(TypedDict):
    students: int
    nodes: list[GroupStanding]


class GroupSummary(GroupBasis, Standings):
    pass


class GroupPeriod(TypedDict):
    """`start` is its first day, and `active` counts those who answered in it.

    `nodes` take each student at their latest answer up to the period's end.
    """

    start: str
    active: int
    nodes: list[GroupStanding]


class Periods(TypedDict):
    students: int
    periods: list[GroupPeriod]


class GroupProgress(GroupBasis, Periods):
    pass


class MeasuredTopic(TypedDict):
    node: str
    scaled: list[float]


class MeasuredCohort(GroupBasis):
    """`topics` is as a CohortChange takes it."""

    topics: list[MeasuredTopic]
