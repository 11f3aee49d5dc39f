"""Forecast: how courses bear on each other, and what a given transcript foretells."""

from functools import lru_cache

from fastapi import APIRouter, Response

from knowtree.client import Client
from knowtree.contracts.grades import DEFAULT, Forecasts, described
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.formats.files.stored_grades import parse_grades
from knowtree.grades.drawing import drawn
from knowtree_console import charts
from knowtree_console.visit import Sheet, Visiting

router = APIRouter()


@router.get("/forecast")
def forecast_page(visit: Visiting) -> Response:
    visit.caller.require("read")
    live = {
        version.name: version.version
        for version in visit.owner.versions("forecast")
        if version.live
    }
    name = visit["name"] or (DEFAULT if DEFAULT in live else next(iter(live), ""))
    if name not in live:
        return visit.render("forecast.html", courses=None)
    courses, picture = _network(visit.owner, name, live[name])
    grades = {c: grade for c in courses if (grade := visit[f"grade:{c}"].strip())}
    found, refusal = None, ""
    try:
        found = visit.server.forecast(grades=grades, name=name)
    except UnavailableError:
        raise
    except KnowtreeError as error:
        refusal = str(error)
    if visit["export"] and found:
        return visit.export({"forecast": lambda: forecast_sheet(found)})
    context = {"courses": courses, "picture": picture, "grades": grades, "names": list(live)}
    return visit.render("forecast.html", **context, name=name, found=found, refusal=refusal)


def forecast_sheet(found: Forecasts) -> Sheet:
    return ("course", "threshold", "chance", "because of"), [
        (result["course"], result["threshold"], result["probability"], described(result["drivers"]))
        for result in found["results"]
    ]


@lru_cache(4)
def _network(server: Client, name: str, version: str) -> tuple[dict[str, str], str]:
    """Each course's threshold, and the picture."""
    model = parse_grades(server.version_file("forecast", version, name=name), "the forecast model")
    courses = {scale.course: scale.text(scale.threshold) for scale in model.scales}
    return courses, charts.image(drawn(model).encode())
