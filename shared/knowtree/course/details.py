"""What a course says of an item besides its key: its text, and its attributes."""

import hashlib
import json
from collections.abc import Mapping
from string import ascii_lowercase, ascii_uppercase

from knowtree.contracts.items import Question
from knowtree.course.elements import as_number
from knowtree.course.tree import Course

OPTIONS = [f"option_{letter}" for letter in ascii_lowercase]
_TEXTS = ("stem", "subject", "grade", "chapter")
ATTRIBUTES = (
    "question_type",
    "knowledge_points",
    "importance",
    "cognitive_level",
    "seconds",
    "points",
)
"""An item may have these with no stem."""
FIELDS = (*_TEXTS, *OPTIONS, *ATTRIBUTES)
"""An item with a stem may have any others too, which only the difficulty model reads."""
_WORDING = frozenset([*_TEXTS, *OPTIONS])
LONGEST_FACT = 1000
"""In characters. A question takes no more of a further column."""


def kept(fields: Mapping[str, str | None]) -> dict[str, str]:
    """Those that are not blank. With no stem, only the attributes are of use."""
    has_stem = bool(fields.get("stem"))
    return {
        name: text for name, text in fields.items() if text and (has_stem or name in ATTRIBUTES)
    }


def number_of(course: Course, item: str, name: str) -> float | None:
    """One of an item's attributes, if it is a number."""
    number = as_number(course.details.get(item, {}).get(name, ""))
    return None if number is None else float(number)


def options_of(fields: Mapping[str, str | None]) -> list[str]:
    """Up to the last that is given. A blank one before it keeps its letter."""
    options = [fields.get(name) or "" for name in OPTIONS]
    while options and not options[-1]:
        options.pop()
    return options


def path_of(course: Course, item: str) -> str:
    """Of each competency that it tests."""
    return " ~~ ".join(course.paths[n] for n in course.nodes[course.items[item]].competencies)


def question_of(course: Course, item: str) -> Question:
    """Not checked: the difficulty model says what it cannot read."""
    details, elements = course.details[item], course.nodes[course.items[item]].elements
    options = options_of(details)
    keys, ids = (elements[0].key, elements[0].options) if len(elements) == 1 else ((), ())
    are_letters = all(id_.upper() in list(ascii_uppercase) for id_ in ids)
    if not (options or are_letters):
        options = list(ids)
    if options and len(options) == len(ids) <= len(OPTIONS) and not are_letters:
        keys = tuple(ascii_uppercase[ids.index(key)] for key in keys)
    return Question.model_construct(
        item=item,
        options=tuple(options),
        key=",".join(keys) if options or not ids else "",
        path=path_of(course, item),
        about={name: text[:LONGEST_FACT] for name, text in details.items() if name not in _WORDING},
        **{name: details.get(name, "") for name in _TEXTS},  # type: ignore[arg-type]
    )


def text_digest(course: Course, item: str) -> str:
    """Changes with anything that a prediction of the item's difficulty rests on."""
    is_listed = bool(options_of(course.details[item]))
    return _digest(course, item, () if is_listed else question_of(course, item).options)


def is_current(digest: str, course: Course, item: str) -> bool:
    """In a file of version 2, a digest leaves out options that only the item's element gives."""
    return digest == _digest(course, item, ()) or digest == text_digest(course, item)


def _digest(course: Course, item: str, options: tuple[str, ...]) -> str:
    texts = [pair for pair in sorted(course.details[item].items()) if pair[0] not in ATTRIBUTES]
    content = json.dumps([texts, course.keys.get(item, ""), *options]).encode()
    return hashlib.blake2b(content, digest_size=8).hexdigest()
