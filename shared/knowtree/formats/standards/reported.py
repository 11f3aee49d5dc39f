"""What a statement or an event of another standard says, and the answer that it amounts to."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from knowtree.contracts.events import NOT_A_BARE_DATE
from knowtree.course.elements import Element, Response, mark, score_of
from knowtree.course.tree import Node
from knowtree.errors import KnowtreeError, quoted

Instant = Annotated[
    datetime, NOT_A_BARE_DATE, AfterValidator(lambda t: t if t.tzinfo else t.replace(tzinfo=UTC))
]
Values = list[str] | dict[str, list[str]]


class Part(BaseModel):
    """Both standards spell names in camel case, and have much that is of no use here."""

    model_config = ConfigDict(
        alias_generator=to_camel, allow_inf_nan=False, coerce_numbers_to_str=True, frozen=True
    )


class Reported(NamedTuple):
    id: str
    student: str
    contexts: list[str]
    """Ids of which one may be a course's."""
    items: list[str]
    """Ids of which one should be an item's."""
    time: datetime | None
    score: float | None = None
    values: Values | None = None
    """Empty for a question that was left blank."""
    attempt: str | None = None
    duration: timedelta | None = None
    revision: int = 0
    manual: bool = False
    awaits_grade: bool = False
    """Whether a teacher is to mark it, if it cannot be marked now."""
    may_be_whole_test: bool = False
    is_practice: bool = False
    """Whether the student could see the result and try again."""
    digest: bytes = b""
    """Of a statement, which must never change."""


class Void(NamedTuple):
    id: str
    target: str


class Other(NamedTuple):
    id: str
    reason: str


def short(*parts: str) -> str:
    """An id for an IRI, which would be long to keep with every answer."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def share(given: float, most: float, least: float = 0) -> float:
    """A penalty counts as wrong, and a bonus as right."""
    if not most > least:
        raise KnowtreeError(f"the highest score, {most:g}, must be above {least:g}")
    return min(max((given - least) / (most - least), 0.0), 1.0)


def bears_out(report: Reported, item: Node) -> bool:
    """Whether the key marks the response as the sender did. Only then may it be regraded."""
    if report.score is None:
        return True
    if not (report.values and item.elements) or report.manual:
        return False
    try:
        pattern = mark(item.elements, _response(report.values, item.elements))
    except KnowtreeError:
        return False
    return abs(score_of(item.elements, pattern) - report.score) < 0.005


def outcome_of(report: Reported, item: Node, with_response: bool) -> dict[str, Any] | None:
    """The fields of an answer, or None if there is nothing to go by until it is graded."""
    if report.values is not None and not report.values and not report.score:
        return {"omitted": True}
    if report.values and item.elements and with_response:
        return {"response": _response(report.values, item.elements), "score": report.score}
    if report.score is not None:
        return {"score": report.score, "manual": report.manual}
    if report.awaits_grade:
        return None
    lack = f"item {quoted(item.id)} has no key" if report.values else "no response"
    raise KnowtreeError(f"the result has no score or success, and {lack} to mark it by")


def _response(values: Values, elements: Sequence[Element]) -> Response:
    """A list fills the elements in order only if they are numbered, as a cloze's are."""
    if isinstance(values, dict):
        return {name: given[0] if len(given) == 1 else given for name, given in values.items()}
    numbers = [str(n) for n in range(1, len(elements) + 1)]
    if (
        len(numbers) >= len(values)
        and len(numbers) > 1
        and {e.id for e in elements} == set(numbers)
    ):
        return dict(zip(numbers, values, strict=False))
    return values[0] if len(values) == 1 else values
