"""Class: students by topic."""

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.classes import ClassView
from knowtree.errors import ConflictError, LimitError
from knowtree_console.rendering import VERDICTS
from knowtree_console.visit import PageContext, Sheet, Visiting

router = APIRouter()
_ROWS, _COLUMNS = 100, 24


@router.get("/class")
def class_page(visit: Visiting) -> Response:
    if visit["export"]:
        return visit.export({"class": lambda: _verdicts(visit), "topics": lambda: _topics(visit)})
    offset, first = visit.number("offset"), visit.number("first_column")
    view = _view(visit, offset=offset, limit=_ROWS, first_column=first, columns=_COLUMNS)
    return visit.render(
        "class.html", view=view, offset=offset, rows=_ROWS, first=first, columns=_COLUMNS
    )


def _view(visit: PageContext, **window: int) -> ClassView:
    asked = {name: visit[name] or None for name in ("node", "sort", "search")}
    return visit.server.class_view(visit.course, visit.group, **asked, **window)


def _whole(visit: PageContext) -> ClassView:
    """Every row and column, whichever the page shows."""
    most = {"limit": limits.CLASS_STUDENTS, "columns": limits.CLASS_COLUMNS}
    view = _view(visit, **most)
    rows = {row["student"]: row for row in view["rows"]}
    if len(rows) * view["children"] > limits.REPORT_VERDICTS:
        raise LimitError(
            f"an export has at most {limits.REPORT_VERDICTS:,} verdicts; choose a class"
        )
    for first in range(limits.CLASS_COLUMNS, view["children"], limits.CLASS_COLUMNS):
        more = _view(visit, first_column=first, **most)
        if (more["course_version"], {r["student"] for r in more["rows"]}) != (
            view["course_version"],
            set(rows),
        ):
            raise ConflictError("the class changed during the export; try again")
        view["columns"] += more["columns"][1:]
        for row in more["rows"]:
            rows[row["student"]]["cells"] += row["cells"][1:]
    return view


def _verdicts(visit: PageContext) -> Sheet:
    view = _whole(visit)
    topics = [name for c in view["columns"] for name in (c["name"], f"{c['name']} (chance)")]
    return ["student", "name", *topics], (
        [row["student"], row["name"]]
        + [
            value
            for cell in row["cells"]
            for value in (VERDICTS[cell["verdict"]], cell["probability"])
        ]
        for row in view["rows"]
    )


def _topics(visit: PageContext) -> Sheet:
    return ["topic", *VERDICTS.values(), "need help"], (
        [
            c["name"],
            *(c["mastered"], c["uncertain"], c["not_mastered"], c["untested"]),
            "; ".join(member["name"] for member in c["need_help"]),
        ]
        for c in _whole(visit)["columns"]
    )
