"""Models: how good the live ones are, their versions, and the jobs that make them."""

from typing import Any

from fastapi import APIRouter, Response

from knowtree.contracts.jobs import Job, JobRequest
from knowtree.contracts.versions import ModelVersion
from knowtree.errors import ForbiddenError, KnowtreeError, UnavailableError
from knowtree_console import charts
from knowtree_console.rendering import moment
from knowtree_console.visit import PageContext, Sheet, Visiting

router = APIRouter()
KINDS = {
    "network": "Knowledge",
    "difficulty": "Question difficulty",
    "points": "Points",
    "forecast": "Grade forecast",
}
MEASURES = {
    "held_out": "Cases held out",
    "log_loss": "Log loss",
    "auc": "AUC",
    "calibration_error": "Calibration error",
    "label_agreement": "Agrees with you",
    "rmse": "RMSE",
    "brier": "Brier score",
}


@router.get("/models")
def models_page(visit: Visiting) -> Response:
    if visit["only"] == "calibration":
        return visit.render("calibration.html", **calibration_of(visit), back="models")
    versions = [v for v in visit.server.versions() if v.kind != "network" or v.name == visit.course]
    versions = [version for kind in KINDS for version in reversed(versions) if version.kind == kind]
    jobs = _jobs(visit)
    if visit["export"]:
        return visit.export(
            {"versions": lambda: _version_sheet(versions), "jobs": lambda: _job_sheet(jobs)}
        )
    context = {"versions": versions, "jobs": jobs[:20], "kinds": KINDS, "measures": MEASURES}
    if visit["only"]:
        return visit.render("registry.html", **context)
    found = visit.server.analysis(visit.course, visit.group) if "items" in visit.pages else None
    bins = [band for band in found["calibration"] if band["answers"] >= 10] if found else []
    points = {"Answers, in bands": [(band["predicted"], band["observed"]) for band in bins]}
    plot = bins and charts.against(
        points, "Predicted chance of a right answer", "Share that were right"
    )
    return visit.render("models.html", **context, plot=plot, **calibration_of(visit), back="models")


def calibration_of(visit: PageContext) -> dict[str, Any]:
    """The course's latest calibration job, and the version that it made."""
    try:
        job = next((j for j in _jobs(visit) if j.request and j.request.kind == "calibration"), None)
        versions = visit.server.versions("network", visit.course) if job and job.version else []
    except UnavailableError, ForbiddenError:
        return {"job": None, "made": None}
    return {
        "job": job,
        "made": next((v for v in versions if job and v.version == job.version), None),
    }


@router.post("/train")
def train(visit: Visiting) -> Response:
    is_calibration = visit["kind"] == "calibration"
    asked = {"kind": visit["kind"], "course": visit.course if is_calibration else None}
    visit.server.start_job(JobRequest.model_validate(asked))
    return visit.redirect(_back(visit))


@router.post("/cancel")
def cancel(visit: Visiting) -> Response:
    visit.server.cancel_job(visit["id"])
    return visit.redirect("models")


@router.post("/activate")
def activate(visit: Visiting) -> Response:
    visit.server.activate(visit["kind"], visit["version"], name=visit["name"])
    return visit.redirect(_back(visit), f"Version {visit['version']} is now in use.")


@router.post("/roll-back")
def roll_back(visit: Visiting) -> Response:
    if not visit["version"]:
        raise KnowtreeError("name the version to roll back from")
    live = visit.server.roll_back(visit["kind"], name=visit["name"], replaces=visit["version"])
    return visit.redirect("models", f"Rolled back to version {live.version}.")


def _back(visit: PageContext) -> str:
    return visit["back"] if visit["back"] in ("judge", "class") else "models"


def _jobs(visit: PageContext) -> list[Job]:
    return [
        j for j in visit.server.jobs(1000) if j.request and j.request.course in (None, visit.course)
    ]


def _version_sheet(versions: list[ModelVersion]) -> Sheet:
    names = sorted(
        {name for version in versions if version.record for name in version.record.measures}
    )
    return ("model", "name", "version", "in use", "made", *names), [
        (KINDS[version.kind], version.name, version.version, version.live)
        + (
            (moment(version.record.made_at), *map(version.record.measures.get, names))
            if version.record
            else (None,) * (1 + len(names))
        )
        for version in versions
    ]


def _job_sheet(jobs: list[Job]) -> Sheet:
    return ("job", "kind", "asked", "state", "version", "outcome"), [
        (j.id, j.request and j.request.kind, moment(j.requested_at), j.state, j.version, j.outcome)
        for j in jobs
    ]
