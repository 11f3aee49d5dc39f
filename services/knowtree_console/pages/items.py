"""Items: how each question behaved, and which need a look."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.classes import ItemAnalysis
from knowtree.errors import NotFoundError, UnavailableError
from knowtree_console import charts
from knowtree_console.exports import Sheet, export, of_class
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_ROWS = 100
STATUSES = {"live": "Live", "field_test": "Field test", "retired": "Retired", "dropped": "Retired"}
Drift = dict[str, dict[str, Any]]
_ORDERS: dict[str, Callable[[ItemAnalysis], Any]] = {
    "facility": lambda item: (item["facility"] is None, item["facility"]),
    "discrimination": lambda item: (item["discrimination"] is None, item["discrimination"]),
    "seconds": lambda item: -(item["seconds"] or 0),
}


@router.get("/items")
def items_page(visit: Visiting) -> Response:
    found, drift = visit.server.analysis(visit.course, visit.group), _drifted(visit)
    items = sorted(found["items"], key=_ORDERS.get(visit["sort"], partial(_doubts_first, drift)))
    if visit["export"]:
        return export(visit, {"items": lambda: _sheet(visit, items, drift)}, of_class(visit))
    sought, offset = visit["search"].strip().casefold(), visit.number("offset")
    if sought:
        items = [item for item in items if sought in _words_of(visit, item).casefold()]
    return visit.render(
        "items.html",
        found=found,
        items=items[offset : offset + _ROWS],
        matching=len(items),
        doubted=sum(item["wrong_key"] is not None for item in found["items"]),
        drift=drift,
        statuses=STATUSES,
        offset=offset,
        rows=_ROWS,
        plot=found["answers"] and _plot(found["items"]),
    )


def _doubts_first(drift: Drift, item: ItemAnalysis) -> tuple[bool, ...]:
    are_tags_sound = all(tag["supported"] for tag in item["competencies"])
    return item["wrong_key"] is None, item["item"] not in drift, are_tags_sound, not item["answers"]


def _words_of(visit: PageContext, item: ItemAnalysis) -> str:
    """What a search looks in."""
    status = STATUSES[visit.tree.status_of(item["item"])]
    return " ".join([item["item"], item["name"], status, *visit.names.skills(item["item"])])


def _drifted(visit: PageContext) -> Drift:
    """By item, the `expected` and `observed` shares of right answers of those that the latest
    calibration found to have drifted. It is empty while the training service is away."""
    visit.caller.require_course(visit.course, "teach", "author")
    with suppress(UnavailableError):
        records = [each.record for each in visit.owner.versions("network", visit.course)]
        reviews = [record for record in records if record and "drifted" in record.data]
        if reviews:
            latest = max(reviews, key=lambda record: record.made_at)
            return {each["item"]: each for each in latest.data["drifted"]}
    return {}


def _plot(items: list[ItemAnalysis]) -> str:
    """Measured against predicted facility. Predictions from text are used if there are any."""
    has_text = any(item["predicted"] and item["answers"] for item in items)
    points: dict[str, list[tuple[float, float]]] = {"Question": [], "Key in doubt": []}
    for item in items:
        predicted = item["predicted"]["p_correct"] if item["predicted"] else item["expected"]
        if item["facility"] is not None and (item["predicted"] or not has_text):
            series = "Key in doubt" if item["wrong_key"] else "Question"
            points[series].append((predicted, item["facility"]))
    source = "from the text" if has_text else "by the model"
    return charts.against(points, f"Facility predicted {source}", "Measured facility")


@router.get("/item")
def item_page(visit: Visiting) -> Response:
    """An author who does not teach the class sees the question, and none of its answers."""
    tree = visit.tree
    node = tree.nodes[tree.find_item(visit["item"])]
    statistics = _statistics(visit, node.id) if "items" in visit.access.pages else None
    if visit["export"] and statistics:
        header = ("element", "response", "right", "answers", "share", "standing")
        rows = [[option.get(name) for name in header] for option in statistics["options"]]
        return export(
            visit, {"responses": lambda: (header, rows)}, of_class(visit) | {"item": node.id}
        )
    return visit.render(
        "item.html",
        tree=tree,
        node=node,
        statistics=statistics,
        drifted=_drifted(visit).get(node.id),
        status=STATUSES[tree.status_of(node.id)],
        details=tree.details.get(node.id, {}),
        most_skills=limits.ITEM_COMPETENCIES,
    )


def _statistics(visit: PageContext, item: str) -> ItemAnalysis:
    for each in visit.server.analysis(visit.course, visit.group)["items"]:
        if each["item"] == item:
            return each
    raise NotFoundError("the item has just been removed")


@router.get("/regraded")
def regraded_page(visit: Visiting) -> Response:
    limit = {"limit": limits.CLASS_STUDENTS} if visit["export"] else {"limit": 200}
    found = visit.server.regraded(visit.course, visit["item"], visit.number("since"), **limit)
    if visit["export"]:
        rows = [
            (a["student"], a["name"], a["id"], a["before"], a["after"]) for a in found["answers"]
        ]
        header = ("student", "name", "answer", "before", "after")
        whose = {"course": visit.course, "item": visit["item"]}
        return export(visit, {"regraded": lambda: (header, rows)}, whose)
    return visit.render("regraded.html", found=found)


def _sheet(visit: PageContext, items: list[ItemAnalysis], drift: Drift) -> Sheet:
    figures = ("answers", "facility", "sd", "discrimination", "with_total", "seconds", "expected")
    findings = (
        "responses",
        "chance of a wrong key",
        "likelier key",
        "status",
        "drifted",
        "doubtful skills",
    )
    names = visit.names
    return ("item", "name", "competency", *figures, "predicted from text", *findings), [
        (
            *(item["item"], item["name"], "; ".join(names.skills(item["item"]))),
            *map(item.get, figures),
            item["predicted"] and item["predicted"]["p_correct"],
            "; ".join(f"{o['response'] or '(blank)'}: {o['share']:.0%}" for o in item["options"]),
            item["wrong_key"] and item["wrong_key"]["probability"],
            item["wrong_key"] and item["wrong_key"]["response"],
            STATUSES[visit.tree.status_of(item["item"])],
            item["item"] in drift,
            "; ".join(names.of(tag) for tag in item["competencies"] if not tag["supported"]),
        )
        for item in items
    ]
