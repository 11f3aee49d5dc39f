"""Models: how good the live ones are, their versions, and the jobs that make them."""

from fastapi import APIRouter, Response

from knowtree.contracts.jobs import Job
from knowtree.contracts.versions import ModelVersion
from knowtree_console import charts
from knowtree_console.exports import Sheet, export
from knowtree_console.formatting import moment
from knowtree_console.pages.training import latest_training
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
KINDS = {
    "network": "Knowledge",
    "difficulty": "Question difficulty",
    "points": "Points",
    "forecast": "Grade forecast",
}
_OF_QUESTIONS = ("difficulty", "points")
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
    part = visit["only"]
    if part == "calibration":
        return visit.render(
            "calibration.html", training=latest_training(visit, part), back="models"
        )
    if part in _OF_QUESTIONS:
        return visit.render(
            "question_model_state.html", kind=part, training=latest_training(visit, part)
        )
    versions, jobs = _versions(visit), visit.jobs
    if visit["export"]:
        sheets = {"versions": lambda: _version_sheet(versions), "jobs": lambda: _job_sheet(jobs)}
        return export(visit, sheets, {"course": visit.course})
    context = {"versions": versions, "jobs": jobs[:20], "kinds": KINDS, "measures": MEASURES}
    if part:
        return visit.render("registry.html", **context)
    trainings = {kind: latest_training(visit, kind) for kind in ("calibration", *_OF_QUESTIONS)}
    return visit.render("models.html", **context, plot=_plot(visit), trainings=trainings)


def _versions(visit: PageContext) -> list[ModelVersion]:
    """Of this course's network and of the shared models, by kind and then newest first."""
    versions = [v for v in visit.server.versions() if v.kind != "network" or v.name == visit.course]
    return [version for kind in KINDS for version in reversed(versions) if version.kind == kind]


def _plot(visit: PageContext) -> str:
    """Predicted chances against outcomes in the class, or "" if there is too little to show."""
    if "items" not in visit.access.pages:
        return ""
    bands = visit.server.analysis(visit.course, visit.group)["calibration"]
    points = [(band["predicted"], band["observed"]) for band in bands if band["answers"] >= 10]
    if not points:
        return ""
    titles = ("Predicted chance of a right answer", "Share that were right")
    return charts.against({"Answers, in bands": points}, *titles)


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
