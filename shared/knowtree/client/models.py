"""The calls on new items, forecasts, jobs and versions."""

import secrets
from collections.abc import Mapping, Sequence
from typing import cast

from pydantic_core import to_json

from knowtree import limits
from knowtree.client.session import Session
from knowtree.contracts.grades import DEFAULT, Forecasts, Risks
from knowtree.contracts.items import (
    Attributes,
    Difficulty,
    ItemEstimates,
    Question,
    Refusal,
    Suggestion,
    Summary,
)
from knowtree.contracts.jobs import Job, JobRequest, Jobs
from knowtree.contracts.versions import ModelVersion, ModelVersions


class ModelCalls(Session):
    def difficulty(self, questions: Sequence[Question]) -> list[Difficulty | Refusal]:
        """A result for each question, in order. Any number of them."""
        size, found = limits.REQUEST_BYTES // limits.ITEM_TEXT // 4, []
        for at in range(0, len(questions), size):
            found += self._call(
                "difficulty", "POST", "difficulty", to_json(questions[at : at + size])
            )["results"]
        return found

    def summaries(self, chapter: str = "") -> list[Summary]:
        return cast(
            list[Summary],
            self._call("difficulty", "GET", "summaries", chapter=chapter)["summaries"],
        )

    def points(self, items: Sequence[Attributes], total: float | None = None) -> list[Suggestion]:
        reply = self._call("scoring", "POST", "points", to_json(items), total=total)
        return cast(list[Suggestion], reply["results"])

    def items(self, course: str) -> ItemEstimates:
        return cast(ItemEstimates, self._call("scoring", "GET", "items", course=course))

    def forecast(
        self,
        student: str | None = None,
        *,
        grades: Mapping[str, str | float] | None = None,
        courses: Sequence[str] = (),
        after: int = 0,
        name: str = DEFAULT,
    ) -> Forecasts:
        """From the student's logged grades, and from `grades`, which replace those."""
        query = {"student": student, "grades": dict(grades or {}), "courses": list(courses)}
        body = to_json(query | {"after": after, "name": name})
        return cast(Forecasts, self._call("forecast", "POST", "forecast", body))

    def at_risk(
        self,
        course: str,
        *,
        below: float = 0.5,
        limit: int = 100,
        students: Sequence[str] | None = None,
        name: str = DEFAULT,
    ) -> Risks:
        """Of these students, or of all."""
        query = {"course": course, "below": below, "limit": limit, "name": name}
        named = None if students is None else list(students)
        return cast(
            Risks, self._call("forecast", "POST", "at-risk", to_json(query | {"students": named}))
        )

    def start_job(self, request: JobRequest) -> Job:
        named = request.model_copy(update={"id": request.id or secrets.token_hex(6)})
        return Job.model_validate(self._call("training", "POST", "jobs", to_json(named)))

    def job(self, id_: str) -> Job:
        return Job.model_validate(self._call("training", "GET", "job", id=id_))

    def jobs(self, limit: int = 100) -> list[Job]:
        return Jobs.model_validate(self._call("training", "GET", "jobs", limit=limit)).jobs

    def cancel_job(self, id_: str) -> Job:
        return Job.model_validate(self._call("training", "DELETE", "job", id=id_))

    def versions(self, kind: str = "", name: str = "") -> list[ModelVersion]:
        """A network's name is its course."""
        found = self._call("training", "GET", "versions", kind=kind, name=name)
        return ModelVersions.model_validate(found).versions

    def add_version(
        self, kind: str, file: bytes, *, name: str = "", activate: bool = True
    ) -> ModelVersion:
        added = self._call(
            "training", "PUT", "version", file, kind=kind, name=name, activate=activate
        )
        return ModelVersion.model_validate(added)

    def add_table(self, name: str, file: bytes) -> str:
        """Send a file of questions. Returns the `table` that a difficulty or points job takes."""
        return str(self._call("training", "PUT", "table", file, name=name)["table"])

    def version_file(self, kind: str, version: str, *, name: str = "") -> bytes:
        return self._fetch("training", "GET", "version", kind=kind, name=name, version=version)

    def activate(self, kind: str, version: str, *, name: str = "") -> ModelVersion:
        live = self._call("training", "POST", "activate", kind=kind, name=name, version=version)
        return ModelVersion.model_validate(live)

    def roll_back(self, kind: str, *, name: str = "", replaces: str = "") -> ModelVersion:
        """One version back from `replaces`, or the live one, however often the request is sent."""
        name = name or (DEFAULT if kind != "network" else "")
        now = replaces or next(
            (version.version for version in self.versions(kind, name) if version.live), ""
        )
        live = self._call("training", "POST", "roll-back", kind=kind, name=name, replaces=now)
        return ModelVersion.model_validate(live)
