"""Bias: whether a question is harder for one class than for another, at equal scores."""

from fastapi import APIRouter, Response

from knowtree.contracts.classes import ItemBias
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree_console.exports import Sheet, export
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_ROWS = 100
_SIZES = {"A": "Negligible", "B": "Moderate", "C": "Large"}


@router.get("/bias")
def bias_page(visit: Visiting) -> Response:
    visit.caller.require_course(visit.course, "teach")
    groups = {"group": visit["first"], "reference": visit["second"]}
    found, refusal = None, ""
    try:
        if all(groups.values()):
            found = visit.server.bias(visit.course, *groups.values())
    except UnavailableError:
        raise
    except KnowtreeError as error:
        refusal = str(error)
    items = sorted(found["items"] if found else (), key=_largest_first)
    if visit["export"] and found:
        whose = {"course": visit.course, "class": groups["group"], "against": groups["reference"]}
        return export(visit, {"bias": lambda: _sheet(visit, items, groups)}, whose)
    context = {"found": found, "refusal": refusal, "groups": groups, "sizes": _SIZES}
    return visit.render(
        "bias.html", **context, items=items, offset=visit.number("offset"), rows=_ROWS
    )


def _largest_first(item: ItemBias) -> tuple[int, float]:
    return "CBA".index(item["ets_class"]), item["p_value"]


def _sheet(visit: PageContext, items: list[ItemBias], groups: dict[str, str]) -> Sheet:
    return ("item", "name", "difference", "easier for", "answers", "delta", "p"), [
        (
            *(item["item"], visit.names.of_item(item["item"]), _SIZES[item["ets_class"]]),
            item["favours"] and groups[item["favours"]],
            *(item["answers"], item["delta"], item["p_value"]),
        )
        for item in items
    ]
