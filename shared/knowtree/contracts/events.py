"""The kinds of event that the log keeps."""

import math
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from knowtree import limits
from knowtree.contracts.replies import EventKind
from knowtree.errors import KnowtreeError, quoted

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")
_COUNTS = ((1e8, 1e10), (3e11, 1e13))
"""Seconds and milliseconds since 1970. Between them is a date with its hour, as 202605040930."""
TRANSCRIPT = ""
"""The scope of a student's grades in all courses. No course has an empty id."""


def _in_utc(time: datetime) -> datetime:
    if time.tzinfo is None:
        raise ValueError("a time needs a zone, as in 2026-05-04T09:30:00Z")
    # Times compare far faster once they share a zone, but the calendar's ends cannot be converted.
    if not 1 < time.year < 9999 or (time := time.astimezone(UTC)) < _EARLIEST:
        raise ValueError("the year must be from 1900 on, and not in the future")
    return time


def _not_a_bare_date(time: object) -> object:
    """pydantic takes any number for seconds since 1970, and so 20260504 for a day in that year."""
    if type(time) is str and time[4:5] == "-":  # the usual case, and a third of the cost
        return time
    is_number = type(time) in (int, float) or (type(time) is str and _NUMBER.fullmatch(time))
    if is_number and not any(low <= float(str(time)) < high for low, high in _COUNTS):
        raise ValueError("a time is written as in 2026-05-04T09:30:00Z, or as seconds since 1970")
    return time


def _as_text(grade: object) -> object:
    """So that 85, 85.0 and "85" are one grade."""
    if type(grade) is float and math.isfinite(grade):
        return repr(grade).removesuffix(".0")
    return str(grade) if type(grade) is int else grade.strip() if type(grade) is str else grade


GradeText = Annotated[
    StrictStr,
    Field(min_length=1, max_length=limits.GRADE_TEXT),
    BeforeValidator(_as_text, json_schema_input_type=str | float),
]
Id = Annotated[StrictStr, Field(min_length=1, max_length=limits.ID_LENGTH)]
NOT_A_BARE_DATE = BeforeValidator(_not_a_bare_date)
Time = Annotated[datetime, NOT_A_BARE_DATE, AfterValidator(_in_utc)]
Value = StrictStr | StrictFloat | list[StrictStr | StrictFloat] | None
Named = Annotated[dict[str, Value], AfterValidator(lambda values: dict(sorted(values.items())))]
Groups = Annotated[
    list[Id],
    Field(max_length=limits.STUDENT_GROUPS),
    AfterValidator(lambda names: sorted(set(names))),
]
When = datetime | str | None
"""The time of a query, with a zone. None is that of the student's latest answer."""
_TIME = TypeAdapter(Time)


def microseconds(time: datetime | str) -> int:
    """Since 1970. Raises unless it is a time with a zone."""
    try:
        return (_TIME.validate_python(time) - EPOCH) // MICROSECOND
    except ValidationError as error:
        raise KnowtreeError(
            f"{quoted(time)} is not a time with a zone, such as 2026-05-04T09:30:00Z"
        ) from error


class Outcome(BaseModel):
    """How an answer turned out. `correct` is stored as a `score` of 0 or 1."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    correct: bool | None = Field(None, exclude=True)
    score: Annotated[StrictFloat, Field(ge=0, le=1)] | None = None
    response: Named | Value = Field(None, description="A value, or values by element id.")
    manual: StrictBool = Field(False, description="The score stands, whatever the key says.")
    omitted: StrictBool = Field(False, description="Shown and left blank, which counts as wrong.")
    voided: StrictBool = False

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.score is None:
            if self.correct is not None:
                self.__dict__["score"] = float(self.correct)
            elif self.manual and not self.voided:
                raise ValueError("a manual mark needs a score")
            elif self.response is None and not (self.omitted or self.voided):
                raise ValueError("an answer needs correct, score, response, omitted or voided")
        elif self.correct is not None and self.score == (not self.correct):
            raise ValueError("correct and score contradict each other")
        if self.omitted and not self.manual and (self.score or self.response):
            raise ValueError("an omitted answer has no response, and no score above 0")
        return self


class _Evidence(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: Id = Field(description="Unique among this student's events of this kind in this course.")
    course: Id
    student: Id
    revision: int = Field(0, ge=0, lt=2**63, strict=True, description="A higher one replaces.")
    voided: StrictBool = False

    @property
    def scope(self) -> str:
        """The log keeps a student's events of one scope together."""
        return self.course


_UNDATED = "The time is only that of sending, so a later copy is a duplicate."


class Answer(Outcome, _Evidence):
    kind: ClassVar[EventKind] = "answer"
    time_field: ClassVar[str] = "answered_at"

    item: Id
    answered_at: Time
    attempt: Id | None = None
    mode: Literal["exam", "practice"] = "exam"
    duration: Annotated[StrictFloat, Field(ge=0)] | None = Field(None, description="Seconds.")
    undated: StrictBool = Field(False, description=_UNDATED)

    @property
    def time(self) -> int:
        return (self.answered_at - EPOCH) // MICROSECOND


class Label(_Evidence):
    """A teacher's judgement. The latest one on a node counts."""

    kind: ClassVar[EventKind] = "label"
    time_field: ClassVar[str] = "judged_at"

    node: str = Field(min_length=1)
    mastered: bool
    judged_at: Time
    undated: StrictBool = Field(False, description=_UNDATED)

    @property
    def time(self) -> int:
        return (self.judged_at - EPOCH) // MICROSECOND


class Indirect(_Evidence):
    """Evidence from outside. It multiplies the odds that the node is mastered."""

    kind: ClassVar[EventKind] = "indirect"
    time_field: ClassVar[str] = ""
    time: ClassVar[int] = 0
    undated: ClassVar[bool] = False

    node: str = Field(min_length=1)
    source: Id
    likelihood_ratio: StrictFloat = Field(ge=1e-6, le=1e6)


class Grade(_Evidence):
    """A student's result in a whole course, which need not be a published one."""

    kind: ClassVar[EventKind] = "grade"
    time_field: ClassVar[str] = "graded_at"

    grade: GradeText | None = Field(None, description="A mark, a letter, or W for a withdrawal.")
    graded_at: Time
    undated: StrictBool = Field(False, description=_UNDATED)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.grade is None and not self.voided:
            raise ValueError("a grade event needs grade or voided")
        return self

    @property
    def scope(self) -> str:
        return TRANSCRIPT

    @property
    def node(self) -> str:
        return self.course

    @property
    def time(self) -> int:
        return (self.graded_at - EPOCH) // MICROSECOND


class Enrolment(_Evidence):
    """A student's groups from a time on. The latest counts, so a transfer is one more."""

    kind: ClassVar[EventKind] = "enrolment"
    time_field: ClassVar[str] = "enrolled_at"
    node: ClassVar[str] = ""

    groups: Groups = Field([], description="All of them. With none, the student has left.")
    name: Id | None = Field(None, description="What teachers call the student.")
    enrolled_at: Time
    undated: StrictBool = Field(False, description=_UNDATED)

    @property
    def time(self) -> int:
        return (self.enrolled_at - EPOCH) // MICROSECOND


Event = Answer | Label | Indirect | Grade | Enrolment
KINDS: dict[str, type[Event]] = {kind.kind: kind for kind in get_args(Event)}


def canonical(event: Event, without: set[str] | None = None) -> bytes:
    """Equal for events that say the same thing, however they were spelled."""
    return event.__pydantic_serializer__.to_json(event, exclude=without, exclude_defaults=True)
