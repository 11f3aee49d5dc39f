"""What is asked about a paper, and what is said of it."""

from typing import Annotated, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree import limits
from knowtree.contracts.classes import GroupQuery, Member, Scope
from knowtree.contracts.events import Id, Time
from knowtree.contracts.queries import AT, StudentQuery
from knowtree.contracts.replies import Basis

Share = Annotated[float, Field(ge=0, le=1)]
Marks = Annotated[float, Field(ge=-1e6, le=1e6)]
Items = Annotated[list[Id], Field(max_length=limits.COURSE_NODES)]


class _Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PaperItem(_Asked):
    item: Id
    points: Marks = Field(1, ge=0, description="The marks for a right answer.")
    wrong: Marks = Field(0, description="The marks for a wrong one; a penalty is below 0.")
    omitted: Marks = Field(0, description="The marks for a blank.")

    @model_validator(mode="after")
    def _right_is_best(self) -> Self:
        if max(self.wrong, self.omitted) > self.points:
            raise ValueError("a wrong or omitted answer cannot earn more than a right one")
        return self


Paper = Annotated[list[PaperItem], Field(min_length=1, max_length=limits.PAPER_ITEMS)]


class PaperTerms(_Asked):
    """A paper that is yet to be sat."""

    paper: Paper
    cut: Marks | None = Field(None, description="The least marks that pass.")
    skipping: Share = Field(
        0, description="The chance that a student leaves blank an item that they cannot do."
    )


class PaperQuery(PaperTerms, StudentQuery):
    pass


class ClassPaperQuery(PaperTerms, GroupQuery):
    at: Time | None = Field(None, description=AT)


class MarkingQuery(StudentQuery):
    paper: Paper
    attempt: Id | None = Field(None, description="By default, each item's latest answer.")


class Blueprint(_Asked):
    """What a paper or an adaptive test must hold. A share is met to the nearest item."""

    length: int = Field(ge=1, le=limits.PAPER_ITEMS, description="Its number of items.")
    papers: int = Field(1, ge=1, le=limits.PARALLEL_PAPERS, description="How many to assemble.")
    topics: dict[str, Share] = Field({}, description="The share of items from each of these.")
    types: dict[str, Share] = Field({}, description="The share of each type of question.")
    points: float | None = Field(None, gt=0, le=1e9, description="What its points add up to.")
    minutes: float | None = Field(None, gt=0, le=1e9, description="The most that it may take.")
    p_correct: Share | None = Field(
        None, description="Its difficulty, as the share of the points that students get."
    )
    tolerance: Share = Field(0.02, description="How far it may be from `p_correct`.")
    include: Items = Field([], description="Items that every paper has.")
    exclude: Items = []
    apart: list[Items] = Field(
        [], max_length=10_000, description="Of each of these lists, a paper has one item at most."
    )


class AssemblyQuery(_Asked):
    course: Id
    blueprint: Blueprint


class MarksForecast(TypedDict):
    """`low` to `high` has at least 80% of the chance. `p_pass` is null with no cut."""

    marks: float
    low: float
    high: float
    p_pass: float | None


class PaperForecast(MarksForecast):
    out_of: float


class PaperPrediction(Basis, PaperForecast):
    pass


class StudentForecast(Member, MarksForecast):
    pass


class ClassForecast(TypedDict):
    out_of: float
    rows: list[StudentForecast]


class ClassPaperPrediction(Scope, ClassForecast):
    pass


class Marking(TypedDict):
    """`omitted` counts the items with no mark, and `set_aside` those of them whose answer a
    corrected key could not mark."""

    marks: float
    out_of: float
    omitted: int
    set_aside: int


class PaperMarks(Basis, Marking):
    pass


class ChosenItem(TypedDict):
    """`source` is what `p_correct` mainly rests on."""

    item: str
    points: float
    competency: str
    type: str
    seconds: float | None
    p_correct: float
    source: Literal["answers", "text", "competency"]


class AssembledPaper(TypedDict):
    """`marks` is what the usual student can expect, and `pass_marks` one at the pass mark.

    `information` is the Fisher information at the pass mark, on the level of the whole course.
    """

    items: list[ChosenItem]
    points: float
    minutes: float | None
    marks: float
    pass_marks: float
    information: float


class Assembly(TypedDict):
    course: str
    course_version: int
    parameter_version: int
    papers: list[AssembledPaper]
