"""What the calls on courses, jobs and versions are given.

A `file` is the body of an HTTP request, and `items` is a JSON array there. The other fields go in
the query string.
"""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from knowtree.contracts.items import Attributes, Question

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


class RollBack(OfModel):
    replaces: str = ""
