"""The templates, and what they may call."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from knowtree.contracts.classes import Column
from knowtree.contracts.results import Periods
from knowtree_console import formatting, large_tables
from knowtree_console.wording import sentence

STATIC = Path(__file__).with_name("static")


def weakest_first(columns: Sequence[Column]) -> list[Column]:
    """By the class's expected score, or for questions by its chance. The untested come last."""

    def strength(column: Column) -> float:
        found = column["mean"] if column["expected"] is None else column["expected"]
        return math.inf if found is None else found

    return sorted(columns, key=strength)


def standings_by_period(progress: Periods) -> list[dict[str, Any]]:
    """For each period, its `start`, who was `active`, and the class's standing in the top node."""
    return [
        {"start": period["start"], "active": period["active"], **period["nodes"][0]}
        for period in progress["periods"]
    ]


templates = Environment(
    loader=FileSystemLoader(STATIC.with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS = (
    formatting.attempt_name,
    formatting.chance,
    formatting.counted,
    formatting.day,
    formatting.decimal,
    formatting.moment,
    formatting.on_scale,
    formatting.outcome,
    formatting.percent,
    formatting.without,
    large_tables.heat_rows,
    large_tables.person,
    large_tables.tree_rows,
    sentence,
    weakest_first,
)
templates.filters |= {function.__name__: function for function in _FILTERS}
templates.globals |= {"VERDICTS": formatting.VERDICTS, "BADGES": large_tables.BADGES}
