"""What each of a file's rows is to the events that a server holds: new, the same, or a correction.

`sittings` finds which held event an undated row stands for. Any other row has that event's id.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from knowtree.contracts.events import Answer, Enrolment, Event, canonical
from knowtree.formats.files import matrix

Fate = Literal["new", "same", "corrected", "restored", "outranked"]
_OF_FILES = 10**15
"""A revision from here on is the time at which a file was saved. A lower one was set by hand."""
_SAME_SAVING = 1000


class Row(NamedTuple):
    number: int
    event: Event
    is_named: bool = False
    is_versioned: bool = False


class Placed(NamedTuple):
    """A row's fate, and what to send it as."""

    number: int
    fate: Fate
    id: str
    revision: int
    time: int
    attempt: str | None


def placed(row: Row, fate: Fate, like: Event | None = None) -> Placed:
    """With the id, revision and time of the event that it is `like`, or else as it is."""
    event = like or row.event
    attempt = event.attempt if isinstance(event, Answer) else None
    return Placed(row.number, fate, event.id, event.revision, event.time, attempt)


def subject_of(event: Event) -> str:
    return event.item if isinstance(event, Answer) else event.node


def is_of_matrix(event: Event) -> bool:
    return isinstance(event, Answer) and (event.attempt or "").startswith(f"{matrix.ATTEMPT}-")


def content_of(event: Event) -> bytes:
    """What an event says, without what sending gave it."""
    given = {"id", "revision", "student", "undated", event.time_field}
    return canonical(event, given | {"attempt"} if is_of_matrix(event) else given)


def is_set_by_hand(held: Event) -> bool:
    return held.voided or 0 < held.revision < _OF_FILES


def by_id(rows: Iterable[Row], held: Iterable[Event], saved: int) -> list[Placed]:
    """For one student's rows, of a file that was `saved` at this time."""
    known = {_name(event): event for event in held}
    return [against(row, known[name], saved) for row in rows if (name := _name(row.event)) in known]


def against(row: Row, held: Event, saved: int) -> Placed:
    """A row that differs corrects the event, unless a person or a later file has done so."""
    event = row.event
    is_same = content_of(event) == content_of(held)
    is_elsewhere = subject_of(event) != subject_of(held) or not (
        event.undated or event.time == held.time
    )
    if row.is_versioned or (row.is_named and is_elsewhere):
        if event.revision > held.revision or event.voided > held.voided:
            return placed(row, "corrected")
        return placed(row, "same" if is_same and not is_elsewhere else "outranked")
    if is_same:
        return placed(row, "same", held)
    found = placed(row, "corrected", held)
    if not is_of_matrix(event):
        found = found._replace(attempt=placed(row, "corrected").attempt)
    if is_set_by_hand(held) or held.revision > saved + _SAME_SAVING:
        return found._replace(fate="outranked", revision=0, time=event.time)
    # An answer was given when it was. A changed label or grade is the latest word.
    time = held.time if isinstance(event, Answer) else event.time
    return found._replace(revision=max(saved, held.revision + 1), time=time)


def enrolments(rows: Sequence[Row], held: Sequence[Event]) -> list[Placed]:
    """For one student. Each row is sent as it is, and one that is not the latest has no effect."""
    standing = [event for event in held if isinstance(event, Enrolment) and not event.voided]
    if not standing:
        return []
    latest = max(standing, key=lambda event: (event.time, event.id))
    known = {event.id: event for event in standing}
    found = []
    for row in rows:
        event = row.event
        assert isinstance(event, Enrolment)
        before = known.get(event.id, latest)
        is_same = event.groups == before.groups and event.name in (None, before.name)
        is_last = event.time == max(other.event.time for other in rows)
        if is_last and event.time < latest.time and event.groups != latest.groups:
            found.append(placed(row, "outranked"))
        elif is_same:
            found.append(placed(row, "same"))
    return found


def _name(event: Event) -> tuple[str, str]:
    """A grade's id need only be unique in its course."""
    return event.course, event.id
