"""Items: how each question behaved, and what a new one is likely to do."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.classes import ItemAnalysis
from knowtree.contracts.items import Attributes, Question
from knowtree.errors import KnowtreeError, NotFoundError
from knowtree_console import charts
from knowtree_console.visit import Sheet, Visiting

router = APIRouter()
_ROWS = 100
_OPTION = re.compile(r"\(?[A-Za-z][.)]\s+")
_ORDERS: dict[str, Callable[[ItemAnalysis], Any]] = {
    "": lambda item: (item["wrong_key"] is None, not item["answers"]),
    "facility": lambda item: (item["facility"] is None, item["facility"]),
    "discrimination": lambda item: (item["discrimination"] is None, item["discrimination"]),
    "seconds": lambda item: -(item["seconds"] or 0),
}


@router.get("/items")
def items_page(visit: Visiting) -> Response:
    found, sought = (
        visit.server.analysis(visit.course, visit.group),
        visit["search"].strip().casefold(),
    )
    items = [
        item
        for item in found["items"]
        if sought in f"{item['item']} {item['name']} {_skills(item)}".casefold()
    ]
    items.sort(key=_ORDERS.get(visit["sort"], _ORDERS[""]))
    if visit["export"]:
        return visit.export({"items": lambda: _sheet(items)})
    has_text = any(item["predicted"] and item["answers"] for item in found["items"])
    points: dict[str, list[tuple[float, float]]] = {"Question": [], "Key in doubt": []}
    for item in found["items"]:
        predicted = item["predicted"]["p_correct"] if item["predicted"] else item["expected"]
        if item["facility"] is not None and (item["predicted"] or not has_text):
            points["Key in doubt" if item["wrong_key"] else "Question"].append(
                (predicted, item["facility"])
            )
    offset, source = visit.number("offset"), "from the text" if has_text else "by the model"
    return visit.render(
        "items.html",
        found=found,
        items=items[offset : offset + _ROWS],
        matching=len(items),
        doubted=sum(item["wrong_key"] is not None for item in found["items"]),
        offset=offset,
        rows=_ROWS,
        plot=found["answers"]
        and charts.against(points, f"Facility predicted {source}", "Measured facility"),
    )


@router.get("/item")
def item_page(visit: Visiting) -> Response:
    tree = visit.tree
    node = tree.nodes[tree.find_item(visit["item"])]
    items = visit.server.analysis(visit.course, visit.group)["items"]
    statistics = next((each for each in items if each["item"] == node.id), None)
    if statistics is None:
        raise NotFoundError("the item has just been removed")
    if visit["export"]:
        header = ("element", "response", "right", "answers", "share", "standing")
        return visit.export(
            {"responses": lambda: (header, [list(o.values()) for o in statistics["options"]])}
        )
    return visit.render(
        "item.html",
        tree=tree,
        node=node,
        own=statistics,
        details=tree.details.get(node.id, {}),
        most_skills=limits.ITEM_COMPETENCIES,
    )


@router.get("/regraded")
def regraded_page(visit: Visiting) -> Response:
    limit = {"limit": limits.CLASS_STUDENTS} if visit["export"] else {"limit": 200}
    found = visit.server.regraded(visit.course, visit["item"], visit.number("since"), **limit)
    if visit["export"]:
        rows = [
            (a["student"], a["name"], a["id"], a["before"], a["after"]) for a in found["answers"]
        ]
        return visit.export(
            {"regraded": lambda: (("student", "name", "answer", "before", "after"), rows)}
        )
    return visit.render("regraded.html", found=found)


@router.post("/question")
def new_question(visit: Visiting) -> Response:
    """Lines that start like "A)" or "b." are the options."""
    lines = [line.strip() for line in visit["text"].splitlines() if line.strip()]
    options = tuple(line[found.end() :] for line in lines[1:] if (found := _OPTION.match(line)))
    stem = "\n".join(line for n, line in enumerate(lines) if not (n and _OPTION.match(line)))
    question = Question(
        stem=stem, options=options, key=visit["key"].strip(), chapter=visit["chapter"].strip()
    )
    predicted: Any = None
    summary = points = None
    with suppress(NotFoundError):
        [predicted] = visit.server.difficulty([question])
        if "error" in predicted:
            raise KnowtreeError(predicted["error"])
        summary = visit.server.summaries(predicted["chapter"])[0] if predicted["chapter"] else None
    with suppress(NotFoundError):
        known = {name: visit[name].strip() for name in ("type", "cognitive_level")}
        [points] = visit.server.points(
            [Attributes(**known, p_correct=predicted and predicted["p_correct"])]
        )
    return visit.render("question.html", predicted=predicted, summary=summary, points=points)


def _skills(item: ItemAnalysis) -> str:
    return "; ".join(tag["name"] for tag in item["competencies"])


def _sheet(items: list[ItemAnalysis]) -> Sheet:
    plain = (
        "item",
        "name",
        "competency",
        "answers",
        "facility",
        "sd",
        "discrimination",
        "with_total",
        "seconds",
        "expected",
    )
    return (*plain, "predicted from text", "responses", "chance of a wrong key", "likelier key"), [
        (
            *(_skills(other) if name == "competency" else other.get(name) for name in plain),
            other["predicted"] and other["predicted"]["p_correct"],
            "; ".join(f"{o['response'] or '(blank)'}: {o['share']:.0%}" for o in other["options"]),
            other["wrong_key"] and other["wrong_key"]["probability"],
            other["wrong_key"] and other["wrong_key"]["response"],
        )
        for other in items
    ]
