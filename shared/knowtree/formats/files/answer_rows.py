"""One typed row of an answers table, as the fields of an event."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from knowtree.contracts.events import EPOCH, MICROSECOND, Answer, Outcome
from knowtree.course.elements import Element
from knowtree.course.tree import Course
from knowtree.formats.files.responses import respelled

_OF_EVENTS = [name for name in Answer.model_fields if name != "undated"]
FIELDS = [*_OF_EVENTS, "max_score", "sequence"]
OUTCOME = list(Outcome.model_fields)


def outcome_of(row: dict[str, Any], course: Course) -> dict[str, Any]:
    """A typed row's outcome as an event's fields. `correct` may hold partial credit."""
    fields = {name: row[name] for name in OUTCOME if row.get(name) is not None}
    correct = fields.pop("correct", None)
    if correct is not None:
        fields |= (
            {"correct": bool(correct)}
            if correct in (0, 1)
            else {"score": row.get("score") or correct}
        )
    if "response" in fields:
        fields["response"] = response_of(fields["response"], course.nodes[row["node"]].elements)
    return fields


def response_of(text: str, elements: Sequence[Element]) -> Any:
    """JSON where it is that, unless it is an answer such as the interval [0, 1]."""
    is_literal = any(e.type == "text" or text in (*e.key, *e.options) for e in elements)
    if text.startswith("{") or (text.startswith("[") and not is_literal):
        with suppress(ValueError):
            return from_json(text)
    return respelled(text, elements[0]) if len(elements) == 1 else text


def event_of(row: dict[str, Any], course: Course) -> dict[str, Any]:
    """A typed row as an answer event's fields."""
    fields = {
        name: row[name] for name in _OF_EVENTS if name not in OUTCOME and row.get(name) is not None
    }
    return (
        fields
        | outcome_of(row, course)
        | {"course": course.id, "answered_at": EPOCH + row["time"] * MICROSECOND}
    )
