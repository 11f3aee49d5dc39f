"""What is asked about students' coming grades, and what is said of them."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from knowtree import limits
from knowtree.contracts.events import GradeText, Id
from knowtree.contracts.queries import Count
from knowtree.errors import KnowtreeError, explained

DEFAULT = "default"
Retakes = Literal["last", "first", "best"]
EVERY = ""


class Choices(BaseModel):
    """`thresholds` and `scales` are by course. One under "" is for each course that it suits."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    thresholds: dict[str, str] = {}
    scales: dict[str, str] = {}
    order: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    retakes: Retakes = "last"
    method: Literal["auto", "two-class", "gaussian"] = "auto"

    @classmethod
    def checked(cls, fields: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise KnowtreeError(explained(error)) from error

    def named(self) -> list[str]:
        return [name for name in (*self.thresholds, *self.scales, *self.order, *self.skip) if name]


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Id = Field(DEFAULT, description="The model's, where a platform has several.")


class ForecastQuery(_Query):
    student: Id | None = Field(None, description="Start from this student's logged grades.")
    after: Count = Field(0, description="A position from a receipt, which the reply must include.")
    grades: dict[Id, GradeText] = Field({}, description="By course. They replace logged ones.")
    courses: list[Id] = Field([], description="By default, every course with no grade.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.after and self.student is None:
            raise ValueError("after needs a student")
        return self


class RiskQuery(_Query):
    course: Id
    below: float = Field(0.5, ge=0, le=1, description="A student is at risk under this chance.")
    limit: int = Field(100, ge=1, le=limits.REQUEST_EVENTS)
    students: Annotated[list[Id], Field(max_length=limits.REQUEST_EVENTS)] | None = Field(
        None, description="By default, everyone with a grade in one of the model's courses."
    )


class Driver(TypedDict):
    """`effect` is the forecast, less what it would be if this grade were not known."""

    course: str
    grade: str
    effect: float


class CourseForecast(TypedDict):
    course: str
    threshold: str
    probability: float
    drivers: list[Driver]


class Forecasts(TypedDict):
    name: str
    version: str
    results: list[CourseForecast]
    notes: list[str]


class StudentRisk(TypedDict):
    student: str
    probability: float
    drivers: list[Driver]


class Risks(TypedDict):
    """Of the `students` who have no grade in the course, `at_risk` are under the bound. The
    results are the likeliest of those to fall short."""

    name: str
    version: str
    course: str
    threshold: str
    students: int
    at_risk: int
    results: list[StudentRisk]
    notes: list[str]


def described(drivers: list[Driver]) -> str | None:
    return " | ".join(f"{d['course']} {d['grade']} ({d['effect']:+.3f})" for d in drivers) or None
