"""The registry's versions of each model."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

ModelKind = Literal["network", "difficulty", "points", "forecast"]
PRIORS = "priors"
"""Stands for the artifact of a network that has not been fitted."""


class Shelf(NamedTuple):
    """The versions of one model. A network's name is its course."""

    kind: ModelKind
    name: str


class Candidate(BaseModel):
    """What training made, and how it did on the holdout beside the live model."""

    model_config = ConfigDict(frozen=True)

    artifact: str = Field(description="Named by its SHA-256.")
    data: dict[str, Any] = Field({}, description="What it was trained on.")
    fingerprint: str = Field("", description="Of that data.")
    measures: dict[str, float] = {}
    objection: str = Field("", description="Why its measures keep it from going live.")
    notes: list[str] = []


class Manifest(Candidate):
    """A version's record, which is an artifact too and never changes."""

    format: Literal["knowtree-version"] = "knowtree-version"
    version: int = 1
    kind: ModelKind
    name: str
    made_at: datetime
    job: str = ""
    trained_by: str = Field("", description="The kind of that job.")
    settings: dict[str, Any] = {}
    compared_at: int = Field(0, description="The number that was live when it was measured.")


class ModelVersion(BaseModel):
    kind: ModelKind
    name: str
    version: str
    checksum: str
    live: bool
    previous: bool = Field(description="Whether a rollback would go to it.")
    numbers: list[int] = Field(description="It was live as these; a network's parameter versions.")
    record: Manifest | None = Field(description="None for parameters that were published by hand.")


class ModelVersions(BaseModel):
    versions: list[ModelVersion]


def short(artifact: str) -> str:
    return artifact[:12]
