"""Caliper 1.1 and 1.2 events. An item's attempt is the answer, and its grade a later revision."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationError

from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.standards.reported import Instant, Other, Part, Reported, share, short

_GRADED = 2**62
"""Added to a grade's revision, so that it outranks every response."""
_SITTING = timedelta(hours=12)


class _Entity(Part):
    """Any of those that matter here. Each may be given as its IRI alone."""

    id: str
    type: str = ""
    is_part_of: _Either | None = None
    sub_organization_of: _Either | None = None
    course_number: str | None = None
    attempt: _Either | None = None
    assignee: _Either | None = None
    assignable: _Either | None = None
    scored_by: _Either | None = None
    started_at_time: Instant | None = None
    ended_at_time: Instant | None = None
    duration: timedelta | None = None
    value: str | bool | None = None
    values: list[str] | None = None
    max_score: float | None = None
    score_given: float | None = None

    def took(self) -> timedelta | None:
        if self.duration is None and self.started_at_time and self.ended_at_time:
            return self.ended_at_time - self.started_at_time
        return self.duration


_Either = Annotated[_Entity, BeforeValidator(lambda v: {"id": v} if type(v) is str else v)]
_NONE = _Entity(id="")


class _Head(Part):
    id: str = ""
    type: str
    action: str = ""


class _Event(Part):
    actor: _Either
    object: _Either
    event_time: Instant
    generated: _Either | None = None
    group: _Either | None = None
    session: _Either | None = None


def unwrapped(documents: list[Any]) -> Iterator[object]:
    """An envelope gives way to its `data`."""
    for each in documents:
        is_envelope = isinstance(each, dict) and isinstance(each.get("data"), list)
        yield from each["data"] if is_envelope else [each]


def read(document: object) -> Reported | Other:
    head = _Head.model_validate(document)
    if head.type == "AssessmentItemEvent" and head.action == "Completed":
        return _completed(_Event.model_validate(document))
    if head.type == "AssessmentItemEvent" and head.action == "Skipped":
        return _skipped(_Event.model_validate(document))
    if head.type == "GradeEvent" and head.action == "Graded":
        return _graded(_Event.model_validate(document), head.id)
    return Other(head.id, f"it is {quoted(f'{head.type} {head.action}'.strip())}")


def student_of(document: dict[str, Any]) -> str | None:
    with suppress(ValidationError):
        if document.get("type") == "GradeEvent":
            return (_Entity.model_validate(document.get("object")).assignee or _NONE).id
        actor = document.get("actor")
        return actor if isinstance(actor, str) else _Entity.model_validate(actor).id
    return None


def _completed(event: _Event) -> Reported:
    response = event.generated or _NONE
    attempt = response if response.type == "Attempt" else response.attempt or _NONE
    value = str(response.value).lower() if isinstance(response.value, bool) else response.value
    return _reported(event, event.actor, event.object, attempt)._replace(
        values=response.values if value is None else [value] if value.strip() else [],
        revision=_moment(event),
        duration=attempt.took() or response.took(),
        awaits_grade=True,
    )


def _skipped(event: _Event) -> Reported:
    """Dated at the start of the sitting, so that it undoes no answer given before or after it."""
    start = (event.session or _NONE).started_at_time or event.event_time - _SITTING
    return _reported(event, event.actor, event.object, _NONE)._replace(values=[], time=start)


def _graded(event: _Event, id_: str) -> Reported | Other:
    attempt, score = event.object, event.generated or _NONE
    if attempt.assignee is None or (item := attempt.assignable) is None:
        raise KnowtreeError("the graded attempt needs its assignee and its assignable")
    if item.type not in ("", "AssessmentItem"):
        return Other(id_, f"it grades a whole {quoted(item.type)}")
    if score.score_given is None or (most := score.max_score or item.max_score) is None:
        raise KnowtreeError("the score needs scoreGiven, and a maxScore above 0")
    return _reported(event, attempt.assignee, item, attempt)._replace(
        score=share(score.score_given, most),
        revision=_GRADED + _moment(event),
        manual="Person" in (event.actor.type, (score.scored_by or _NONE).type),
        may_be_whole_test=not (item.type or attempt.is_part_of),
    )


def _reported(event: _Event, student: _Entity, item: _Entity, attempt: _Entity) -> Reported:
    contexts, group = [], event.group
    while group is not None:
        contexts += [group.id, group.course_number or ""]
        group = group.sub_organization_of
    return Reported(
        short(item.id, attempt.id or str(_moment(event))),
        student.id,
        contexts,
        [item.id],
        attempt.ended_at_time or attempt.started_at_time or event.event_time,
        attempt=short(attempt.is_part_of.id) if attempt.is_part_of else None,
        duration=attempt.took(),
    )


def _moment(event: _Event) -> int:
    return (event.event_time - EPOCH) // MICROSECOND
