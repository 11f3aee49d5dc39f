"""Moodle's answers as keys: those of a plain question, and those embedded in a cloze's text."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from knowtree.course.elements import Element, as_number
from knowtree.formats.standards.bank import UnmarkableError, choice
from knowtree.items.text import plain

PART = re.compile(r"\{\d*:([A-Z_]+):((?:[^\\}]|\\.?)*+)(?:\}|$)", re.DOTALL)
# In `&#39;` the hash opens no feedback.
_ALTERNATIVE = re.compile(r"(=|%-?[\d.,]+%)?((?:&(?:amp;)?#|[^\\#]|\\.?)*+)", re.DOTALL)
_FULL = 100


class Option(NamedTuple):
    text: str
    percent: Decimal | int
    tolerance: str = ""


def right(options: Sequence[Option], several: bool = False) -> list[str]:
    """Of one answer, part credit counts as wrong."""
    return [
        option.text
        for option in options
        if option.percent >= _FULL or (several and option.percent > 0)
    ]


def text(options: Sequence[Option], is_cased: bool) -> Element:
    if is_cased or any("*" in text for text in right(options)):
        raise UnmarkableError("text with wildcards, or in which case matters")
    return Element(type="text", key=tuple(filter(None, right(options))))


def number(options: Sequence[Option]) -> Element:
    keys = [option for option in options if option.percent >= _FULL]
    if len(keys) != 1:
        raise UnmarkableError(f"{len(keys)} right numbers")
    key, tolerance = keys[0].text.replace(",", "."), as_number(keys[0].tolerance)
    return Element(type="number", key=(key,), tolerance=abs(tolerance or Decimal(0)))


def elements(stem: str) -> Iterator[Element]:
    """Each is like {1:MULTICHOICE:=right#feedback~%50%half~wrong}."""
    for kind, body in PART.findall(stem):
        options = list(map(_option, re.split(r"(?<!\\)~", body.lstrip("~"))))
        if kind in ("NUMERICAL", "NM"):
            yield number(
                [
                    Option(o.text.partition(":")[0], o.percent, o.text.partition(":")[2])
                    for o in options
                ]
            )
        elif kind.startswith(("SHORTANSWER", "SA", "MW")):
            yield text(options, kind.endswith("C"))
        elif kind.startswith(("MULTICHOICE", "MC", "MULTIRESPONSE", "MR")):
            several = kind.startswith(("MULTIRESPONSE", "MR"))
            yield choice(
                right(options, several), (option.text for option in options), several=several
            )
        else:
            raise UnmarkableError(f"a cloze with {kind[:40]}")


def _option(alternative: str) -> Option:
    found = _ALTERNATIVE.match(alternative)
    assert found is not None
    percent = _FULL if found[1] == "=" else as_number((found[1] or "").strip("%")) or 0
    return Option(plain(re.sub(r"\\([}#~])", r"\1", found[2])), percent)
