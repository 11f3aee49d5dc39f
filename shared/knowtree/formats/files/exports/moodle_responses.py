"""One column of Moodle's Responses report, which has each response as its student saw it."""

import json
import re

import polars as pl

from knowtree.course.elements import Element, as_number, folded
from knowtree.course.tree import Course
from knowtree.formats.files.responses import option_ids_by_text

_PART = re.compile(r"(?:^|;\s*)part (\d+): ?", re.IGNORECASE)
_BLANK = "-"


def outcomes(
    given: pl.Series, right: pl.Series | None, course: Course, item: str
) -> pl.DataFrame | None:
    """`omitted`, and `response` or else `score`. None if the question cannot be marked.

    The item's key is used where it can read the responses, and otherwise the report's `right`
    answers. An essay has neither.
    """
    omitted = pl.when(pl.lit(given) == _BLANK).then(pl.lit("true"))
    answered = given.replace(_BLANK, None)
    texts = answered.unique().drop_nulls()
    responses = [_response(text, course, item) for text in texts]
    is_keyed = bool(course.nodes[course.items[item]].elements)
    if is_keyed and None not in responses:
        response = answered.replace_strict(texts, responses, default=None, return_dtype=pl.String)
        return pl.select(omitted=omitted, response=response)
    if right is None or right.replace(_BLANK, None).count() == 0:
        return None
    scores = [
        None if text is None or key in (None, _BLANK) else str(int(_parts(text) == _parts(key)))
        for text, key in zip(answered, right, strict=True)
    ]
    return pl.select(omitted=omitted, score=pl.Series(scores, dtype=pl.String))


def _parts(text: str) -> list[str]:
    """Moodle shuffles options and pairs, and lists them as they were shown."""
    number = as_number(text)
    return sorted(map(folded, text.split(";"))) if number is None else [str(number.normalize())]


def _response(text: str, course: Course, item: str) -> str | None:
    """The cell as a table's `response`, or None if the item's key cannot read it."""
    elements = course.nodes[course.items[item]].elements
    if len(elements) == 1:
        return _of_one_element(text, elements[0], option_ids_by_text(course, item, elements[0]))
    # A cloze is written "part 1: red; part 2: 7".
    _, *pieces = _PART.split(text)
    values = dict(zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True))
    if not values or values.keys() != {element.id for element in elements}:
        return None
    return json.dumps(values)


def _of_one_element(text: str, element: Element, ids_by_text: dict[str, str]) -> str | None:
    if element.type in ("number", "text"):
        return text
    ids = ids_by_text or {folded(option): option for option in element.options}
    if folded(text) in ids:
        return ids[folded(text)]
    chosen = [ids.get(folded(part)) for part in text.split(";")]
    if element.type == "choices" and None not in chosen:
        return json.dumps(sorted(map(str, chosen)))
    return None
