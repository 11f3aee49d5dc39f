"""An element from the fields that a course file gives it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from knowtree.course.elements import Element, accepted_options, as_number, split_options
from knowtree.course.outline import Outline
from knowtree.errors import KnowtreeError, explained

FIELDS = ("type", "key", "options", "tolerance")


def read_element(fields: dict[str, Any], line: int, outline: Outline) -> Element:
    """Without a `type`: a list is a set, digits with no options a number, the rest a choice."""
    given = {name: value for name, value in fields.items() if value}
    key = given.get("key", [])
    usual = "choices"
    if isinstance(key, str):
        usual = "choice" if "options" in given or as_number(key) is None else "number"
    kind = given["type"] = str(given.get("type", usual)).lower()
    if isinstance(given.get("options"), str):
        given["options"] = split_options(given["options"])
    if isinstance(key, str) and kind == "choice":
        given["key"] = accepted_options(key, given.get("options", ()))
    elif isinstance(key, str):
        given["key"] = split_options(key) if kind == "choices" else [key]
    if isinstance(given.get("tolerance"), str):
        given["tolerance"] = given["tolerance"].replace(",", ".")
    try:
        return Element.model_validate(given)
    except ValidationError as error:
        raise outline.error(line, explained(error)) from error


def fields_of(elements: Sequence[Element]) -> tuple[str | None, ...]:
    """A table's cells for a key, or blanks if they would not read back as that key."""
    if len(elements) == 1:
        [element] = elements
        cells = (
            element.type,
            (" or " if element.type == "choice" else "; ").join(element.key),
            "; ".join(element.options),
            str(element.tolerance or ""),
        )
        with suppress(KnowtreeError):
            if read_element(dict(zip(FIELDS, cells, strict=True)), 0, Outline("")) == element:
                return tuple(cell or None for cell in cells)
    return (None,) * len(FIELDS)
