"""What the calls on courses, jobs and versions are given.

A `file` is the body of an HTTP request, and `items` is a JSON array there. The other fields go in
the query string.
"""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from knowtree.contracts.items import Attributes, Question
from knowtree.contracts.replies import CourseState, ItemStatus

COURSE_FORMATS = (
    "yaml",
    "json",
    "csv",
    "tsv",
    "xlsx",
    "parquet",
    "jsonl",
    "xml",
    "zip",
    "gift",
    "txt",
)
_REPLACES = "The current version; 0 where there is none."


class Nothing(BaseModel):
    pass


class OfCourse(BaseModel):
    course: str


class OfItem(OfCourse):
    item: str


class OfStudent(BaseModel):
    student: str


class Erasing(OfStudent):
    unknown: bool = Field(True, description="Also if nothing is kept on the id.")


class Withdrawing(BaseModel):
    """Give one of the two."""

    model_config = ConfigDict(extra="forbid")

    credential: str = Field("", description="A token, a sign-in link, or the id of either.")
    subject: str = Field("", description="All that the platform has so far issued to this `sub`.")


class Clearing(BaseModel):
    confirm: bool = Field(False, description="Without it, they are only listed.")


class CoursesQuery(BaseModel):
    archived: bool = Field(False, description="List the archived ones too.")


class StateChange(OfCourse):
    state: CourseState


class ItemChange(OfItem):
    """What is left out stays as it is. A new item needs its `competencies`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    replaces: int | None = Field(None, description="The current version, if it is to be checked.")
    confirm: bool = Field(False, description="Even if answers stop counting.")
    status: ItemStatus | None = None
    name: str = ""
    competencies: list[str] = Field([], description="All that it tests, by id, path or name.")
    element: str = Field("", description="The one that the next four are for, among several.")
    type: Literal["choice", "choices", "number", "text"] | None = None
    key: list[str] = Field([], description="For a `choice`, each option that is accepted.")
    options: list[str] = []
    tolerance: float | None = Field(None, ge=0)
    template: bool | None = None
    details: dict[str, str] = Field({}, description="Such as `stem`. A blank takes one away.")


class CourseFile(OfCourse):
    file: bytes = b""
    format: str = Field("yaml", json_schema_extra={"enum": list(COURSE_FORMATS)})


class CourseChange(CourseFile):
    replaces: int = Field(0, description=_REPLACES)
    confirm: bool = Field(False, description="Even if answers stop counting.")


class ModelChange(BaseModel):
    course: str = Field("", description="By default, the one that the file names.")
    file: bytes = b""
    replaces: int = Field(0, description=_REPLACES)


class ModelQuery(OfCourse):
    parameters: bool = True


class MasteryReset(OfCourse):
    replaces: int = Field(0, description=_REPLACES)


class Pinning(OfCourse):
    pinned: bool = True


class Reporting(BaseModel):
    """Where xAPI statements or Caliper events belong, if they do not say so themselves."""

    course: str = ""
    mode: Literal["exam", "practice"] | None = None


class StatementsPost(Reporting):
    receipts: bool = False


class StatementPut(Reporting):
    statement: UUID = Field(alias="statementId")


class Questions(BaseModel):
    items: list[Question] = []


class SummariesQuery(BaseModel):
    chapter: str = ""


class Paper(BaseModel):
    items: list[Attributes] = []
    total: float | None = Field(None, description="What the items' points are to add up to.")


class OfJob(BaseModel):
    id: str


class JobsQuery(BaseModel):
    limit: int = 100


class VersionsQuery(BaseModel):
    kind: str = ""
    name: str = Field("", description="A network's name is its course.")


class OfModel(BaseModel):
    kind: str
    name: str = Field("", description="A network's name is its course.")


class OfVersion(OfModel):
    version: str


class NewVersion(OfModel):
    file: bytes = b""
    activate: bool = True


class NewTable(BaseModel):
    name: str = Field(pattern=r"^[^\x00-\x1f]{1,255}$", description="Such as questions.csv.")
    file: bytes = b""


class RollBack(OfModel):
    replaces: str = ""
