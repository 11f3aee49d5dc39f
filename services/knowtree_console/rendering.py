"""The templates, and a teacher's words for what the services say."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from knowtree.contracts.replies import NodeBelief

STATIC = Path(__file__).with_name("static")
VERDICTS = {
    "mastered": "Mastered",
    "uncertain": "Not sure yet",
    "not_mastered": "Not mastered",
    "untested": "Not yet tested",
}
_SIGNS = {"mastered": "✓", "uncertain": "?", "not_mastered": "✗", "untested": "–"}
_OF_COMMANDS = {
    r"Rename the column, or map it with --column .*": "Set “Answer id” to “not in this file”",
    r"(name its encoding with|use) --encoding": "choose its encoding here",
    r"say which with --date-order .*": "choose the order of dates here",
    r"say which with --cells .*": "choose what “Cells hold” here",
    r"Say what marks are out of with --out-of.*": "Set “Marks are out of” or “Codes for a blank”",
    r"give --out-of": "fill in “Marks are out of”",
    r"--out-of must": "“Marks are out of” must",
    r"with --missing": "under “Codes for a blank”",
    r"with --ignore NAME": "under “Columns to pass over”",
    r"so --date is": "so the date here is",
    r"with --quiz NAME": "under “Quiz”",
    r"Match them with --by-position, or each with --match \S+ITEM": "Match them here",
    r"with --(by-position|within NAME)": "under “In the order of”",
    r"\. To publish all the same, set confirm": "",
}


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


def sentence(message: str) -> str:
    """A refusal or a note, which points to the page's controls and not to a command's options."""
    for option, control in _OF_COMMANDS.items():
        message = re.sub(option, control, message)
    if re.match(r"[a-z]+\s", message):
        message = message[0].upper() + message[1:]
    return message.removesuffix(".") + "."


def with_depths(nodes: Sequence[NodeBelief]) -> Iterator[tuple[NodeBelief, int]]:
    depths = {nodes[0]["parent"]: -1}
    for node in nodes:
        yield node, (depth := depths[node["parent"]] + 1)
        if node["kind"] != "item":
            depths[node["node"]] = depth


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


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
templates.filters |= {
    f.__name__: f
    for f in (percent, chance, decimal, counted, outcome, sentence, moment, with_depths)
}
templates.filters["made"] = _made
templates.globals |= {"VERDICTS": VERDICTS, "SIGNS": _SIGNS}
