"""Student: scores, progress, one tree, why a verdict is what it is, and what to do next."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.grades import Forecasts
from knowtree.contracts.replies import Profile
from knowtree.contracts.results import Result, Sittings
from knowtree.contracts.tutoring import Advice, Reasons
from knowtree.errors import ForbiddenError, LimitError, NotFoundError, UnavailableError
from knowtree_console.exports import Sheet, export
from knowtree_console.formatting import VERDICTS
from knowtree_console.pages.forecast import forecast_sheet
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_ATTEMPTS_SHOWN, _ANSWERS_SHOWN, _SKILLS_SHOWN = 5, 8, 4
_OF_SCORES = ("score", "low", "high", "scaled", "standard_error")
_SCORE_HEADER = ("expected score", "low", "high", "scaled score", "standard error")


@router.get("/student")
def student_page(visit: Visiting) -> Response:
    profile = _profile(visit)
    view = visit.server.class_view(
        visit.course, student=visit["student"], node=_node(visit), columns=0
    )
    [row] = view["rows"]
    if visit["export"]:
        return _export(visit, profile, row["name"])
    is_question = profile["nodes"][0]["kind"] == "item"
    progress = None if is_question else _progress(visit)
    return visit.render(
        "student.html",
        row=row,
        address=partial(visit.url, "student", student=row["student"]),
        view=view,
        profile=profile,
        progress=progress,
        attempts=_attempts(visit, progress, _ATTEMPTS_SHOWN),
        why=_why(visit, _ANSWERS_SHOWN),
        advice=_advice(visit, _SKILLS_SHOWN),
        forecasts=_forecasts(visit),
    )


def _node(visit: PageContext) -> str | None:
    return visit["node"] or None


def _profile(visit: PageContext) -> Profile:
    """Down to the skills, or to the questions if one skill is shown."""
    who, node = (visit.course, visit["student"]), _node(visit)
    profile = visit.server.profile(*who, node=node, items=False, after=visit.number("after"))
    if profile["nodes"][0]["kind"] == "competency":
        return visit.server.profile(*who, node=node)
    return profile


def _why(visit: PageContext, limit: int) -> Reasons:
    return visit.server.explain(visit.course, visit["student"], _node(visit), limit=limit)


def _progress(visit: PageContext) -> Sittings | None:
    """None if there are too many sittings and topics to work it out."""
    try:
        return visit.server.progress(visit.course, visit["student"], _node(visit))
    except LimitError:
        return None


def _attempts(visit: PageContext, progress: Sittings | None, most: int) -> list[Result]:
    """The latest attempts, newest first, each from its own answers alone."""
    sittings = progress["sittings"] if progress else []
    names = dict.fromkeys(name for each in sittings[::-1] for name in each["attempts"][::-1])
    who = (visit.course, visit["student"])
    return [visit.server.result(*who, name, node=_node(visit)) for name in list(names)[:most]]


def _advice(visit: PageContext, limit: int) -> Advice:
    """Gaps agree with the page's verdicts, which are as at the student's latest answer. What is
    due for review is as at today."""
    asked = (visit.course, visit["student"], _node(visit))
    advice = visit.server.recommend(*asked, limit=limit)
    today = visit.server.recommend(*asked, limit=limit, at=datetime.now(UTC))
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


def _export(visit: PageContext, profile: Profile, name: str) -> Response:
    most = limits.REQUEST_ITEMS
    sheets = {
        "verdicts": lambda: _verdict_sheet(visit, profile),
        "progress": lambda: _progress_sheet(visit),
        "attempts": lambda: _attempt_sheet(_attempts(visit, _progress(visit), most)),
        "why": lambda: _why_sheet(visit, _why(visit, most)),
        "study": lambda: _study_sheet(_advice(visit, most)),
        "forecast": lambda: forecast_sheet(visit.server.forecast(visit["student"])),
    }
    whose = {"course": visit.course, "student": visit["student"], "student's name": name}
    return export(visit, sheets, whose)


def _if_tested(node: Mapping[str, Any], *fields: str) -> list[object]:
    """These fields of a node. As on the page, an untested one has no numbers."""
    return [None if node["verdict"] == "untested" else node[field] for field in fields]


def _verdict_sheet(visit: PageContext, profile: Profile) -> Sheet:
    header = ("node", "name", "kind", "verdict", "chance mastered", *_SCORE_HEADER[:3], "answers")
    return header, [
        (
            *(node["node"], visit.names.of(node), node["kind"], VERDICTS[node["verdict"]]),
            *_if_tested(node, "probability", *_OF_SCORES[:3]),
            node["answers"],
        )
        for node in profile["nodes"]
    ]


def _progress_sheet(visit: PageContext) -> Sheet:
    found = visit.server.progress(visit.course, visit["student"], _node(visit))
    rows = []
    for sitting in found["sittings"]:
        node = sitting["nodes"][0]
        standing = (visit.names.of(node), VERDICTS[node["verdict"]], *_if_tested(node, *_OF_SCORES))
        rows.append((sitting["finished"], node["answers"], *standing))
    return ("sitting ended", "answers so far", "topic", "verdict", *_SCORE_HEADER), rows


def _attempt_sheet(attempts: list[Result]) -> Sheet:
    rows = []
    for result in attempts:
        node = result["nodes"][0]
        marks = (node["marks"], node["answers"], *_if_tested(node, *_OF_SCORES))
        rows.append((result["attempt"], result["finished"], *marks))
    return ("attempt", "ended", "marks", "answers", *_SCORE_HEADER), rows


def _why_sheet(visit: PageContext, why: Reasons) -> Sheet:
    header = ("item", "name", "competency", "score", "weight of evidence", "on this topic", "topic")
    return header, [
        (
            *(answer["item"], answer["name"], "; ".join(visit.names.skills(answer["item"]))),
            *(answer["score"], answer["weight"], answer["beneath"], visit.names.of(why)),
        )
        for answer in why["answers"]
    ]


def _study_sheet(advice: Advice) -> Sheet:
    kinds: tuple[Literal["gaps", "review", "untested"], ...] = ("gaps", "review", "untested")
    return ("competency", "verdict", "chance mastered", "practice", "chapter", "passage"), [
        (
            gap["path"],
            "Due for review" if kind == "review" else VERDICTS[gap["verdict"]],
            *_if_tested(gap, "probability"),
            "; ".join(practice["item"] for practice in gap["practice"]),
            gap["chapter"],
            " ".join(gap["passage"]),
        )
        for kind in kinds
        for gap in advice[kind]
    ]
