"""Forecast: who is at risk in a coming course, and what a given transcript foretells."""

from functools import lru_cache
from typing import Any

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.client import Client
from knowtree.contracts.events import Enrolment
from knowtree.contracts.grades import DEFAULT, Forecasts, Risks, described
from knowtree.contracts.queries import HeldQuery
from knowtree.errors import KnowtreeError, LimitError, UnavailableError
from knowtree.formats.files.stored_grades import parse_grades
from knowtree.grades.drawing import drawn
from knowtree_console import charts
from knowtree_console.exports import Sheet, export, of_class
from knowtree_console.pages.training import latest_training
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_STUDENTS_SHOWN, _COURSES_TRIED = 100, 6


@router.get("/forecast")
def forecast_page(visit: Visiting) -> Response:
    visit.caller.require("read")
    live = {
        version.name: version.version
        for version in visit.owner.versions("forecast")
        if version.live
    }
    name = visit["name"] or (DEFAULT if DEFAULT in live else next(iter(live), ""))
    training = latest_training(visit, "forecast", name or DEFAULT)
    context: dict[str, Any] = {"name": name, "training": training, "version": live.get(name, "")}
    if visit["only"]:
        return visit.render("forecast_training.html", **context, shown=visit["shown"])
    context["shown"] = context["version"]
    if name not in live:
        return visit.render("forecast.html", **context, goals=None)
    goals, picture = _network(visit.owner, name, live[name])
    if visit["table"] == "at risk":
        coming = visit["coming"]
        whose = of_class(visit) | {"coming course": coming}
        return export(visit, {"at risk": lambda: _risk_sheet(visit, name, coming)}, whose)
    grades = {course: visit[f"grade:{course}"].strip() for course in goals}
    grades = {course: grade for course, grade in grades.items() if grade}
    found, refusal = None, ""
    try:
        found = visit.server.forecast(grades=grades, name=name)
    except UnavailableError:
        raise
    except KnowtreeError as error:
        refusal = str(error)
    if visit["export"] and found:
        given = "; ".join(f"{course} {grade}" for course, grade in grades.items())
        return export(
            visit, {"forecast": lambda: forecast_sheet(found)}, {"given": given or "no grades"}
        )
    risks, people = None, dict[str, str]()
    if visit.courses and visit.access.reads_transcripts:
        # With no course chosen, it is the latest one that anyone has yet to take.
        for coming in [visit["coming"]] if visit["coming"] else list(goals)[::-1][:_COURSES_TRIED]:
            risks, people = _at_risk(visit, name, coming, _STUDENTS_SHOWN)
            if risks["students"]:
                break
    context |= {"goals": goals, "picture": picture, "models": list(live)}
    context |= {"grades": grades, "found": found, "refusal": refusal}
    return visit.render("forecast.html", **context, risks=risks, people=people)


def _at_risk(
    visit: PageContext, model: str, coming: str, limit: int
) -> tuple[Risks, dict[str, str]]:
    """Those of the class who are likelier than not to miss the goal, and their names by id."""
    if visit.group:
        people = {row["student"]: row["name"] for row in visit.roll["rows"]}
        return visit.server.at_risk(coming, limit=limit, students=list(people), name=model), people
    risks = visit.server.at_risk(coming, limit=limit, name=model)
    students = [each["student"] for each in risks["results"]]
    # `at_risk` has checked that the visitor may read every student.
    seats, _ = visit.owner.held(
        HeldQuery.model_construct(kind="enrolment", course=visit.course, students=students)
    )
    seats.sort(key=lambda seat: (seat.time, seat.id))
    named = [seat for seat in seats if isinstance(seat, Enrolment) and not seat.voided]
    return risks, {seat.student: seat.name for seat in named if seat.name}


def _risk_sheet(visit: PageContext, model: str, coming: str) -> Sheet:
    risks, people = _at_risk(visit, model, coming, limits.REQUEST_EVENTS)
    if risks["at_risk"] > len(risks["results"]):
        raise LimitError(
            f"an export has at most {limits.REQUEST_EVENTS:,} students; choose a class"
        )
    return ("student", "name", "goal", "chance of reaching it", "because of"), [
        (
            each["student"],
            people.get(each["student"]),
            risks["threshold"],
            each["probability"],
            described(each["drivers"]),
        )
        for each in risks["results"]
    ]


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
