"""Class: students by topic, the weakest topics, and the class's progress."""

from typing import Any, cast, get_args

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.classes import Cell, ClassView, Member
from knowtree.contracts.results import Period
from knowtree.errors import ConflictError, LimitError
from knowtree_console.exports import Sheet, export, of_class
from knowtree_console.formatting import VERDICTS
from knowtree_console.large_tables import score_of
from knowtree_console.rendering import standings_by_period, weakest_first
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_ROWS, _COLUMNS = 100, 24
_MOST_FOR_PROGRESS = 300
"""A larger class's progress is worked out only on request, since it would slow other pages."""


@router.get("/class")
def class_page(visit: Visiting) -> Response:
    if visit["export"]:
        sheets = {
            "class": lambda: _verdicts(visit),
            "topics": lambda: _topics(visit),
            "progress": lambda: _progress_sheet(visit),
        }
        return export(visit, sheets, of_class(visit))
    if visit["only"]:
        return _progress_part(visit)
    offset, first = visit.number("offset"), visit.number("first_column")
    view = _view(
        visit, visit["search"], offset=offset, limit=_ROWS, first_column=first, columns=_COLUMNS
    )
    return visit.render(
        "class.html",
        view=view,
        offset=offset,
        rows=_ROWS,
        first=first,
        columns=_COLUMNS,
        most_for_progress=_MOST_FOR_PROGRESS,
    )


def _view(visit: PageContext, search: str, **window: int) -> ClassView:
    asked = {"node": visit["node"] or None, "sort": visit["sort"] or None, "search": search}
    return visit.server.class_view(visit.course, visit.group, **asked, **window)


def _whole(visit: PageContext) -> ClassView:
    """Every row and column, whichever the page shows and whatever was searched for."""
    most = {"limit": limits.CLASS_STUDENTS, "columns": limits.CLASS_COLUMNS}
    view = _view(visit, "", **most)
    if not view["complete"]:
        raise LimitError("this course is too large to export whole; choose a class")
    rows = {row["student"]: row for row in view["rows"]}
    if len(rows) * view["children"] > limits.REPORT_VERDICTS:
        raise LimitError(
            f"an export has at most {limits.REPORT_VERDICTS:,} verdicts; choose a class"
        )
    for first in range(limits.CLASS_COLUMNS, view["children"], limits.CLASS_COLUMNS):
        more = _view(visit, "", first_column=first, **most)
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
    view, header = _whole(visit), ["student", "name"]
    for column in view["columns"]:
        name = visit.names.of(column)
        score = "score" if column["kind"] == "item" else "expected score"
        header += [name, f"{name} ({score})", f"{name} (chance mastered)"]
    return header, (
        [row["student"], row["name"], *(value for cell in row["cells"] for value in _values(cell))]
        for row in view["rows"]
    )


def _values(cell: Cell) -> tuple[str, float | None, float | None]:
    """The verdict, the score and the chance. As on the page, an untested cell has no number."""
    chance = None if cell["verdict"] == "untested" else cell["probability"]
    return VERDICTS[cell["verdict"]], score_of(cell), chance


def _topics(visit: PageContext) -> Sheet:
    view = _whole(visit)
    namesakes = set(view["namesakes"])

    def called(member: Member) -> str:
        is_shared = member["student"] in namesakes
        return f"{member['name']} ({member['student']})" if is_shared else member["name"]

    return ["topic", "expected score", *VERDICTS.values(), "need help"], (
        [
            visit.names.of(column),
            column["expected"],
            *(column["mastered"], column["uncertain"], column["not_mastered"], column["untested"]),
            "; ".join(map(called, column["need_help"])),
        ]
        for column in (view["columns"][0], *weakest_first(view["columns"][1:]))
    )


def _progress(visit: PageContext) -> list[dict[str, Any]]:
    """For each period, the class's standing in the topic that is shown."""
    found = visit.server.group_progress(
        visit.course, visit.group, node=visit["node"] or None, every=_period(visit)
    )
    return standings_by_period(found)


def _period(visit: PageContext) -> Period:
    return cast(Period, visit["every"]) if visit["every"] in get_args(Period) else "week"


def _progress_part(visit: PageContext) -> Response:
    """It reads every answer again, so the page's script fetches it after the rest is shown."""
    periods, refusal = [], ""
    try:
        periods = _progress(visit)
    except LimitError as error:
        refusal = str(error)
    return visit.render(
        "class_progress.html", periods=periods, refusal=refusal, every=_period(visit)
    )


def _progress_sheet(visit: PageContext) -> Sheet:
    header = [
        f"{_period(visit)} from",
        "topic",
        "students who answered",
        "expected score",
        "scaled score",
    ]
    return [*header, *VERDICTS.values()], (
        [
            period["start"],
            visit.names.of(period),
            period["active"],
            period["score"],
            period["scaled"],
        ]
        + [period[verdict] for verdict in VERDICTS]
        for period in _progress(visit)
    )
