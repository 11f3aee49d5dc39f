"""Responses as files spell them, and how to tell them from marks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from knowtree.course import details
from knowtree.course.elements import Element, as_number, folded, split_options
from knowtree.course.tree import Course
from knowtree.formats.tables import cells

_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")


def option_named(text: str, element: Element) -> str | None:
    """The option that a cell names: exactly, apart from case, or as `T` names `true`."""
    known = element.options or element.key
    if text in known:
        return text
    found = [option for option in known if folded(option) == folded(text)]
    if not found and len(known) <= 2 and (truth := cells.truth_of(text)) is not None:
        found = [option for option in known if cells.truth_of(option) is truth]
    return found[0] if len(found) == 1 else None


def options_named(text: str, element: Element) -> list[str] | None:
    """The options that a cell names, or None. A scanner writes several as `AC`."""
    one = option_named(text, element)
    if one is not None:
        return [one]
    if element.type != "choices":
        return None
    for parts in (split_options(text), "".join(text.split())):
        named = [option for part in parts if (option := option_named(part, element))]
        if named and len(named) == len(parts):
            return named
    return None


def respelled(text: str, element: Element) -> str | list[str]:
    """The response under the item's own option ids, where the cell spells them another way."""
    if element.type == "number":
        return text.translate(_FULL_WIDTH)
    if element.type == "text" or text in element.options:
        return text
    if element.type == "choices" and set(split_options(text)) <= set(element.options):
        return text
    named = options_named(text, element)
    if named is None or (not element.options and folded(named[0]) == folded(text)):
        return text
    return named if len(named) > 1 else named[0]


def option_ids_by_text(course: Course, item: str, element: Element) -> dict[str, str]:
    """Each option's id by its folded text, if the course has their texts."""
    texts = details.options_of(course.details.get(item, {}))
    if len(texts) != len(element.options):
        return {}
    return dict(zip(map(folded, texts), element.options, strict=True))


@dataclass
class Signs:
    """Counts of a column's cells, by what they could be."""

    responses: int = 0
    """Options that are not marks, such as `B`."""
    marks: int = 0
    """Marks that are not options, such as `0` where the options are letters."""
    words: int = 0
    """Options that are also words for right or wrong, such as `T`."""
    digits: int = 0
    """Options that are also marks, such as `1` where the options are 1 to 4."""
    typed_right: int = 0
    """Right numbers or texts that are not marks."""
    typed_text: int = 0
    """Wrong ones that are not even numbers."""
    typed_marks: int = 0
    """Marks, for an item that would take any number or text."""


def signs_of(column: pl.Series, element: Element) -> Signs:
    counted = column.drop_nulls().value_counts(name="cells")
    texts, counts = counted.get_columns()
    signs = Counter[str]()
    for text, count, share in zip(texts, counts, cells.shares(texts), strict=True):
        signs[_sign(text, share is not None, element)] += count
    del signs[""]
    return Signs(**signs)


def _sign(text: str, is_mark: bool, element: Element) -> str:
    """The field of `Signs` that the cell counts in, or ""."""
    is_number = as_number(text) is not None
    if element.type in ("number", "text"):
        if is_mark:
            return "typed_marks"
        if element.is_right(respelled(text, element)):
            return "typed_right"
        return "typed_text" if element.type == "text" and not is_number else ""
    if not _could_be_option(text, element):
        return "marks" if is_mark else ""
    if not is_mark:
        return "responses"
    return "digits" if is_number else "words"


def _could_be_option(text: str, element: Element) -> bool:
    """Where the course lists no options, a cell that is spelled like the key could be one."""
    if options_named(text, element) is not None:
        return True
    if element.options:
        return False
    key = element.key[0]
    if cells.truth_of(text) is not None:
        return cells.truth_of(key) is not None
    return (as_number(text) is None) == (as_number(key) is None)


def hold_responses(signs: Mapping[str, Signs]) -> bool | None:
    """Whether a matrix with these columns holds responses, or None if it could hold either."""
    total = Counter[str]()
    for column in signs.values():
        total.update(vars(column))
    if total["responses"] != total["marks"]:
        return total["responses"] > total["marks"]
    if total["responses"]:
        return None
    typed = total["typed_right"] + total["typed_text"]
    if total["words"] or typed > total["typed_marks"]:
        return True
    return None if total["digits"] or total["typed_right"] else False
