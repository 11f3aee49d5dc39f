"""The shape of a course in JSON, for programs that write one.

These models only describe it. The reader takes more than this, and names the line of each fault.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from knowtree.contracts.replies import ItemStatus


class _Key(BaseModel):
    type: Literal["choice", "choices", "number", "text"] | None = Field(
        None, description="By default, what the key looks like."
    )
    key: str | float | list[str | float] | None = None
    options: list[str | float] = []
    tolerance: float | None = Field(None, ge=0, description="For a number.")


class ElementDocument(_Key):
    """One part of an item, which is marked right or wrong by itself."""

    id: str


class ItemDocument(_Key):
    """It has either `elements` or a key of its own, or neither if its sender marks it."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str | None = None
    competencies: list[str] = Field([], description="The others that it tests, by id or name.")
    template: bool = Field(False, description="Each answer to it is to a fresh question.")
    status: ItemStatus = "live"
    elements: list[ElementDocument] = []
    stem: str | None = Field(None, description="The question's text.")
    about: dict[str, str | float] = Field({}, description="What else may tell its difficulty.")


class CompetencyDocument(BaseModel):
    name: str
    id: str | None = Field(None, description="By default, its path of names.")
    items: list[ItemDocument | str] = []


class TopicDocument(BaseModel):
    name: str
    id: str | None = Field(None, description="By default, its path of names.")
    topics: list[TopicDocument] = []
    competencies: list[CompetencyDocument | str] = []


class CourseDocument(BaseModel):
    id: str | None = None
    name: str | None = None
    pass_mark: float | None = Field(None, gt=0, lt=1)
    mastered_above: float | None = Field(None, gt=0, lt=1)
    not_mastered_below: float | None = Field(None, gt=0, lt=1)
    scale_mean: float | None = Field(None, description="Of scaled scores; 500 by default.")
    scale_sd: float | None = Field(None, gt=0, description="100 by default.")
    omitted: Literal["wrong", "not_attempted"] | None = None
    field_test_rate: float | None = Field(None, ge=0, le=0.5, description="0.1 by default.")
    topics: list[TopicDocument] = []
    competencies: list[CompetencyDocument | str] = []
