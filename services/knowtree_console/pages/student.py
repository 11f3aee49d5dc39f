"""Student: one tree, why a verdict is what it is, and what to do next."""

from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.grades import Forecasts
from knowtree.contracts.tutoring import Advice
from knowtree.errors import ForbiddenError, NotFoundError, UnavailableError
from knowtree_console.pages.forecast import forecast_sheet
from knowtree_console.rendering import VERDICTS
from knowtree_console.visit import PageContext, Sheet, Visiting

router = APIRouter()


@router.get("/student")
def student_page(visit: Visiting) -> Response:
    server, who, node = visit.server, (visit.course, visit["student"]), visit["node"] or None
    is_export = bool(visit["export"])
    profile = server.profile(*who, node=node, items=False, after=visit.number("after"))
    if profile["nodes"][0]["kind"] == "competency":
        profile = server.profile(*who, node=node)
    why = server.explain(*who, node, limit=limits.REQUEST_ITEMS if is_export else 6)
    advice = _advice(visit, node, limits.REQUEST_ITEMS if is_export else 4)
    if is_export:
        return visit.export(
            {
                "verdicts": lambda: (
                    ("node", "name", "kind", "verdict", "chance", "answers"),
                    [
                        (
                            n["node"],
                            n["name"],
                            n["kind"],
                            VERDICTS[n["verdict"]],
                            n["probability"],
                            n["answers"],
                        )
                        for n in profile["nodes"]
                    ],
                ),
                "why": lambda: (
                    ("item", "name", "competency", "score", "weight of evidence"),
                    [
                        (
                            a["item"],
                            a["name"],
                            "; ".join(a["competencies"]),
                            a["score"],
                            a["weight"],
                        )
                        for a in why["answers"]
                    ],
                ),
                "study": lambda: _study(advice),
                "forecast": lambda: forecast_sheet(server.forecast(who[1])),
            }
        )
    view = server.class_view(visit.course, student=who[1], node=node, columns=0)
    return visit.render(
        "student.html",
        row=view["rows"][0],
        path=view["path"],
        profile=profile,
        why=why,
        advice=advice,
        forecasts=_forecasts(visit),
    )


def _advice(visit: PageContext, node: str | None, limit: int) -> Advice:
    """Gaps agree with the page's verdicts, which are as at the student's latest answer. What is
    due for review is as at today."""
    who = (visit.course, visit["student"])
    advice = visit.server.recommend(*who, node, limit=limit)
    today = visit.server.recommend(*who, node, limit=limit, at=datetime.now(UTC))
    advice["review"], advice["total_review"] = today["review"], today["total_review"]
    return advice


def _forecasts(visit: PageContext) -> Forecasts | str:
    """Or why there are none."""
    try:
        found = visit.server.forecast(visit["student"])
    except NotFoundError:
        return "There is no forecast model yet."
    except ForbiddenError:
        return "Forecasts rest on other courses, to which you have no access."
    except UnavailableError:
        return "Forecasts are not available just now."
    if not any(result["drivers"] for result in found["results"]):
        return "No grade on record says anything about this student's coming courses."
    return found


def _study(advice: Advice) -> Sheet:
    kinds: tuple[Literal["gaps", "review", "untested"], ...] = ("gaps", "review", "untested")
    return ("competency", "verdict", "chance", "practice", "chapter", "passage"), [
        (
            gap["path"],
            "Due for review" if kind == "review" else VERDICTS[gap["verdict"]],
            gap["probability"],
            "; ".join(practice["item"] for practice in gap["practice"]),
            gap["chapter"],
            " ".join(gap["passage"]),
        )
        for kind in kinds
        for gap in advice[kind]
    ]
