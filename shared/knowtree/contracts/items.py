"""What is asked about a new item, and what is said of it."""

from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from knowtree import limits

Name = Annotated[
    str, BeforeValidator(lambda value: "" if value is None else value), Field(max_length=1000)
]


class _Asked(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    item: str = Field("", max_length=limits.ID_LENGTH)


class Question(_Asked):
    """Text may hold HTML and LaTeX. An open question has no options, and need have no key."""

    stem: str = ""
    options: tuple[str, ...] = ()
    key: str = Field("", description="The right options' letters, or the right answer's text.")
    subject: Name = ""
    grade: Name = ""
    chapter: Name = ""
    path: str = Field("", max_length=limits.ITEM_TEXT, description="As in a course table.")
    about: dict[Name, Name] = Field(
        {}, max_length=1000, description="What else the bank knows, such as an author's rating."
    )


class Attributes(_Asked):
    """What an item's point value depends on. The first four are numbers or words."""

    type: Name = ""
    knowledge_points: Name = ""
    importance: Name = ""
    cognitive_level: Name = ""
    p_correct: float | None = Field(None, ge=0, le=1)
    discrimination: float | None = None
    seconds: float | None = Field(None, ge=0)


class Difficulty(TypedDict):
    """`low` to `high` is an 80% interval for the share of right answers."""

    item: str
    p_correct: float
    low: float
    high: float
    chapter: str
    sentences: list[str]
    notes: list[str]


class Refusal(TypedDict):
    item: str
    error: str


class Difficulties(TypedDict):
    results: list[Difficulty | Refusal]


class Summary(TypedDict):
    chapter: str
    title: str
    sentences: list[str]


class Summaries(TypedDict):
    summaries: list[Summary]


class Suggestion(TypedDict):
    item: str
    points: float
    unrounded: float
    flags: list[str]


class Suggestions(TypedDict):
    results: list[Suggestion]


class Predicted(TypedDict):
    p_correct: float
    low: float
    high: float


class ItemEstimate(TypedDict):
    """`p_correct` is what the knowledge network takes, and `source` what that mainly rests on."""

    item: str
    source: Literal["answers", "text", "competency"]
    p_correct: float
    predicted: Predicted | None
    answers: int
    discrimination: float | None
    seconds: float | None
    points: float | None
    flags: list[str]


class ItemEstimates(TypedDict):
    course: str
    course_version: int
    parameter_version: int
    items: list[ItemEstimate]
