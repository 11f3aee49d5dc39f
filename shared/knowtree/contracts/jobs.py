"""Training jobs: what is asked for, and how far each has come."""

import re
from datetime import UTC, datetime
from operator import not_
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree import limits
from knowtree.contracts.events import Id
from knowtree.contracts.grades import DEFAULT, Choices, Retakes
from knowtree.contracts.versions import Shelf
from knowtree.errors import listed

VERSION = 1
PUBLISHING = "Publishing"
"""The progress from which a job can no longer be cancelled."""
Kind = Literal["calibration", "collaborative", "difficulty", "points", "forecast"]
State = Literal["queued", "running", "done", "failed", "cancelled"]
FileName = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]

READING = ("columns", "encoding", "date_order", "ignore", "missing", "cells", "out_of")
"""The settings that say how to read a table."""
_OF_FILES = {"table", "columns", "encoding"}
_OF_STUDENTS = {*_OF_FILES, "date_order", "ignore", "missing", "max_events"}
_OF_ANSWERS = {*_OF_STUDENTS, "cells", "out_of"}
_SETTINGS: dict[Kind, set[str]] = {
    "calibration": {*_OF_ANSWERS, "labels", "levels", "accept"},
    "collaborative": _OF_ANSWERS,
    "difficulty": {*_OF_FILES, "textbook", "model", "encoder"},
    "points": {*_OF_FILES, "model"},
    "forecast": {*_OF_STUDENTS, "model", "courses", *Choices.model_fields} - {"method"},
}


class Uploaded(NamedTuple):
    """A table that was sent to the training service, and is kept as an artifact."""

    artifact: str
    name: str
    """The file's own name, whose ending says how to read it."""

    @property
    def setting(self) -> str:
        """What a job gives as its `table` to train on it."""
        return f"uploaded:{self.artifact}/{self.name}"


def uploaded(table: str | None) -> Uploaded | None:
    """The upload that a job's `table` names, or None if it names a file or nothing."""
    found = re.fullmatch(r"uploaded:([0-9a-f]{64}\.(?:zip|json))/(.+)", table or "")
    return Uploaded(*found.groups()) if found else None


class StoredTable(BaseModel):
    table: str = Field(description="Give this as the `table` of a difficulty or points job.")


class JobSettings(BaseModel):
    """Each is an option of the command that trains such a model from files."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    table: FileName | None = Field(None, description="Read this file in place of the log.")
    labels: FileName | None = None
    textbook: FileName | None = None
    columns: dict[str, str | tuple[str, ...]] = {}
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    ignore: tuple[str, ...] = Field((), exclude_if=not_)
    missing: tuple[str, ...] = Field((), exclude_if=not_)
    cells: Literal["marks", "responses"] | None = Field(None, exclude_if=not_)
    out_of: float | None = Field(None, gt=0, lt=1e9, exclude_if=not_)
    max_events: int = Field(limits.TRAINING_EVENTS, ge=100, le=10**9)
    levels: int | None = Field(None, ge=2, le=limits.LEVELS)
    accept: tuple[Id, ...] = Field((), exclude_if=not_, description="Refit these drifted items.")
    model: str = "auto"
    encoder: FileName = "auto"
    thresholds: dict[str, str] = {}
    scales: dict[str, str] = {}
    order: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    courses: tuple[str, ...] = Field((), description="Only these, for a forecast.")
    retakes: Retakes | None = None

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class JobRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Id | None = Field(None, description="Asking again under the same id starts nothing.")
    kind: Kind
    course: Id | None = Field(None, description="For calibration and collaborative.")
    name: Id = Field(DEFAULT, description="For a forecast, where a platform has several.")
    settings: JobSettings = JobSettings()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.course is None) == (self.kind in ("calibration", "collaborative")):
            raise ValueError(f"a {self.kind} job {'takes no' if self.course else 'needs a'} course")
        if self.name != DEFAULT and self.kind != "forecast":
            raise ValueError(f"a {self.kind} job takes no name")
        foreign = sorted(self.settings.given().keys() - _SETTINGS[self.kind])
        if foreign:
            raise ValueError(f"a {self.kind} job has no setting {listed(foreign)}")
        if self.settings.table is None and (self.kind == "points" or self.settings.labels):
            raise ValueError(f"this {self.kind} job needs a table")
        if uploaded(self.settings.table) and self.kind not in ("difficulty", "points"):
            raise ValueError(f"a {self.kind} job takes no uploaded table; send its rows as events")
        if len(self.model_dump_json().encode()) > limits.JOB_BYTES:
            raise ValueError(f"a job's request has at most {limits.JOB_BYTES // 1024} KiB")
        return self

    @property
    def shelf(self) -> Shelf:
        if self.kind == "calibration" or self.kind == "collaborative":
            return Shelf("network", self.course or "")
        return Shelf(self.kind, self.name)


class Job(BaseModel):
    """One state of a job. It stands only if its `step` is the next."""

    model_config = ConfigDict(frozen=True)

    id: Id
    request: JobRequest | None = Field(description="None where it could not be read.")
    origin: Literal["request", "schedule", "command"] = "request"
    state: State = "queued"
    progress: str = ""
    outcome: str = Field("", description="What came of it, or why it failed.")
    version: str = Field("", description="The version that it made, if any.")
    live: bool = Field(False, description="Whether that went live.")
    attempts: int = 0
    requested_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    ended_at: datetime | None = None
    worker: str = ""
    step: int = 0
    format: int = VERSION

    @property
    def is_over(self) -> bool:
        return self.state not in ("queued", "running")

    def then(self, **changes: Any) -> Job:
        job = self.model_copy(update=changes | {"step": self.step + 1})
        return job.model_copy(update={"ended_at": datetime.now(UTC) if job.is_over else None})


class Jobs(BaseModel):
    jobs: list[Job]
