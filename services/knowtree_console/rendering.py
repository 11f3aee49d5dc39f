"""The templates, and how they write numbers, times and verdicts."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from knowtree.contracts.classes import Column
from knowtree.contracts.replies import NodeBelief
from knowtree.contracts.results import Periods
from knowtree.formats.files import matrix
from knowtree_console.wording import sentence

STATIC = Path(__file__).with_name("static")
VERDICTS = {
    "mastered": "Mastered",
    "uncertain": "Not sure yet",
    "not_mastered": "Not mastered",
    "untested": "Not yet tested",
}
_SIGNS = {"mastered": "✓", "uncertain": "?", "not_mastered": "✗", "untested": "–"}


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def chance(probability: float) -> str:
    """Rounding never makes it look certain."""
    return "<1%" if probability < 0.005 else ">99%" if probability > 0.995 else f"{probability:.0%}"


def decimal(number: float | None, places: int = 2) -> str:
    return "" if number is None else f"{number:z.{places}f}".replace("-", "−")


def counted(number: float, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def outcome(score: float | None) -> str:
    return {None: "set aside", 0.0: "wrong", 1.0: "right"}.get(score) or f"{score:.0%} right"


def standings_by_period(progress: Periods) -> list[dict[str, Any]]:
    """For each period, its `start`, who was `active`, and the class's standing in the top node."""
    return [
        {"start": period["start"], "active": period["active"], **period["nodes"][0]}
        for period in progress["periods"]
    ]


def with_depths(nodes: Sequence[NodeBelief]) -> Iterator[tuple[NodeBelief, int]]:
    depths = {nodes[0]["parent"]: -1}
    for node in nodes:
        yield node, (depth := depths[node["parent"]] + 1)
        if node["kind"] != "item":
            depths[node["node"]] = depth


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def day(time: str | None) -> str:
    """The date of one of a reply's times, which are in UTC."""
    return (time or "")[:10]


def on_scale(number: float, error: float) -> str:
    """A scaled score or its standard error, with no more decimals than that error justifies."""
    return decimal(number, 0 if error >= 3 else 1 if error >= 0.3 else 2)


def attempt_name(attempt: str) -> str:
    """A sheet of students by questions is one attempt, under a name that nobody chose."""
    return "A sheet of marks" if attempt.startswith(f"{matrix.ATTEMPT}-") else attempt


def without(probability: float, weight: float) -> float:
    """What a chance would be without the evidence that added this weight to its log odds."""
    return probability / (probability + (1 - probability) * math.exp(weight))


def weakest_first(columns: Sequence[Column]) -> list[Column]:
    """By the class's expected score, or for questions by its chance. The untested come last."""

    def strength(column: Column) -> float:
        found = column["mean"] if column["expected"] is None else column["expected"]
        return math.inf if found is None else found

    return sorted(columns, key=strength)


@lru_cache(4096)
def _made(macro: Callable[..., Markup], *arguments: object) -> Markup:
    """A large table has few distinct cells, and each is rendered once."""
    return macro(*arguments)


templates = Environment(
    loader=FileSystemLoader(STATIC.with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_OF_NUMBERS = (percent, chance, decimal, counted, outcome, on_scale, without)
_OTHERS = (sentence, moment, day, attempt_name, weakest_first, with_depths)
templates.filters |= {function.__name__: function for function in (*_OF_NUMBERS, *_OTHERS)}
templates.filters["made"] = _made
templates.globals |= {"VERDICTS": VERDICTS, "SIGNS": _SIGNS}
