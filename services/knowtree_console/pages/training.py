"""The forms that train a model, upload one, or change which version is in use."""

from contextlib import suppress
from typing import NamedTuple

from fastapi import APIRouter, Response

from knowtree.contracts.grades import DEFAULT
from knowtree.contracts.jobs import Job, JobRequest
from knowtree.contracts.versions import PRIORS, ModelVersion
from knowtree.errors import ConflictError, ForbiddenError, KnowtreeError, UnavailableError
from knowtree_console.uploads import chosen_file
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_PAGES_WITH_TRAINING = ("judge", "forecast", "models")


class Training(NamedTuple):
    """The latest job of one kind, and the version that it made."""

    job: Job | None = None
    made: ModelVersion | None = None

    @property
    def is_running(self) -> bool:
        return self.job is not None and not self.job.is_over


def latest_training(visit: PageContext, kind: str, name: str = DEFAULT) -> Training:
    """Empty if there is none, if the visitor may not see jobs, or if training is not running."""
    with suppress(UnavailableError, ForbiddenError):
        for job in visit.jobs:
            if job.request and (job.request.kind, job.request.name) == (kind, name):
                versions = visit.server.versions(*job.request.shelf) if job.version else []
                return Training(job, next((v for v in versions if v.version == job.version), None))
    return Training()


@router.post("/train")
def train(visit: Visiting) -> Response:
    kind = visit["kind"]
    request: dict[str, object] = {"kind": kind}
    if kind == "calibration":
        if visit.published["pinned"]:
            raise ConflictError("the course is locked; unlock it under Course to calibrate it")
        accepted = [visit["accept"]] if visit["accept"] else []
        request |= {"course": visit.course, "settings": {"accept": accepted}}
    elif kind == "forecast":
        request |= {"name": visit["name"] or DEFAULT, "settings": {"thresholds": _goals(visit)}}
    elif "file" in visit.form:
        request |= {"settings": {"table": visit.server.add_table(*chosen_file(visit))}}
    visit.server.start_job(JobRequest.model_validate(request))
    return _back(visit)


def _goals(visit: PageContext) -> dict[str, str]:
    """The grade to reach in each course for which the teacher has typed a new one.

    The one under "" is for every course.
    """
    typed = {
        field.removeprefix("goal:"): visit[field].strip()
        for field in visit.form
        if field.startswith("goal:")
    }
    return {course: goal for course, goal in typed.items() if goal}


@router.post("/add-model")
def add_model(visit: Visiting) -> Response:
    added = visit.server.add_version(visit["kind"], chosen_file(visit)[1])
    return _back(visit, _now_in_use(added))


@router.post("/cancel")
def cancel(visit: Visiting) -> Response:
    visit.server.cancel_job(visit["id"])
    return _back(visit)


@router.post("/activate")
def activate(visit: Visiting) -> Response:
    live = visit.server.activate(visit["kind"], visit["version"], name=visit["name"])
    return _back(visit, _now_in_use(live))


@router.post("/roll-back")
def roll_back(visit: Visiting) -> Response:
    """The form names the version in use and the one to go to. Both must still be as it shows."""
    kind, name = visit["kind"], visit["name"]
    if not (visit["version"] and visit["to"]):
        raise KnowtreeError("name the versions to roll back from and to")
    previous = [each.version for each in visit.server.versions(kind, name) if each.previous]
    if previous != [visit["to"]]:
        raise ConflictError("the versions have changed since this page was shown; reload it")
    live = visit.server.roll_back(kind, name=name, replaces=visit["version"])
    return _back(visit, "Rolled back.", _now_in_use(live))


def _now_in_use(version: ModelVersion) -> str:
    if version.version == PRIORS:
        return "The starting assumptions are now in use."
    return f"Version {version.version} is now in use."


def _back(visit: PageContext, *said: str) -> Response:
    page = visit["back"] if visit["back"] in _PAGES_WITH_TRAINING else "models"
    return visit.redirect(page, *said, name=visit["name"] if page == "forecast" else "")
