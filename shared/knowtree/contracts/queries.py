"""What platforms ask about a student."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from knowtree import limits
from knowtree.contracts.events import Id, Time

Count = Annotated[int, Field(ge=0, lt=2**63)]
AT = "As at this time, and not at the student's latest answer. Later answers are left out."


class StudentQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    course: Id
    student: Id
    after: Count = Field(0, description="A position from a receipt, which the reply must include.")
    course_version: Count | None = Field(None, description="As of this version of the course.")
    parameter_version: Count | None = Field(None, description="As of these parameters.")
    position: Count | None = Field(None, description="As of this position in the log.")
    at: Time | None = Field(None, description=AT)


class ProfileQuery(StudentQuery):
    node: str | None = Field(None, description="Only this node and those beneath it.")
    items: bool = True


class PredictionQuery(StudentQuery):
    item: Id


class HeldQuery(BaseModel):
    """Which of some students' standing events a sender wants to compare a file with."""

    model_config = ConfigDict(extra="forbid")

    kind: Literal["answer", "label", "grade", "enrolment"]
    course: Id | None = Field(None, description="Not for grades, which are of every course.")
    students: list[Id] = Field(max_length=limits.HELD_STUDENTS)
    undated: bool = Field(False, description="Only events that came with no time.")
    between: tuple[int, int] | None = Field(None, description="Microseconds since 1970.")
