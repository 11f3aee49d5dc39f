"""What one event means under a course, and which of several versions of it stands."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from knowtree.contracts.events import (
    Answer,
    Enrolment,
    Event,
    Grade,
    Indirect,
    Label,
    Outcome,
    canonical,
)
from knowtree.course.elements import mark
from knowtree.course.tree import Course, Node
from knowtree.errors import KnowtreeError, quoted
from knowtree.network.kernels.layout import WHOLE

LABEL_ERROR = 0.02
LABEL_LOG_RATIO = math.log((1 - LABEL_ERROR) / LABEL_ERROR)
_MOST_LOG_RATIO = 25.0


class Version(NamedTuple):
    event: Event
    key: str = ""
    """For a score that cannot be regraded, the digest of the item's key when it came."""
    trace: bytes = b""
    """On its way into the log, the `traceparent` that it came with."""


def marked(outcome: Outcome, item: Node) -> tuple[float, int]:
    """The score and the pattern of right elements. Raises if the response cannot be marked."""
    if item.elements and outcome.response is not None and not outcome.manual:
        pattern, size = mark(item.elements, outcome.response), len(item.elements)
        return pattern.bit_count() / size, pattern if size > 1 else WHOLE
    if outcome.score is None and not outcome.omitted:
        raise KnowtreeError(f"item {quoted(item.id)} has no key to mark a response against")
    return outcome.score or 0.0, WHOLE


def rests_on_key(answer: Answer) -> bool:
    """Whether the sender marked it, and sent nothing that could be marked again."""
    return answer.response is None and not (answer.manual or answer.omitted or answer.voided)


def checked(event: Event, course: Course, then: Course | None = None) -> Version:
    """The event as it is to be kept, naming its node by id. Raises if the course cannot take it.

    `then` is the course as it stood when the event came, if the event has waited since.
    """
    if isinstance(event, Grade):
        raise KnowtreeError("a grade is no evidence on a course's tree")
    if event.voided or isinstance(event, Enrolment):
        return Version(event)
    if not isinstance(event, Answer):
        node = course.nodes[course.find(event.node)].id
        return Version(event if node == event.node else event.model_copy(update={"node": node}))
    marked(event, course.nodes[course.find_item(event.item)])
    keys = (then if then is not None and event.item in then.items else course).keys
    return Version(event, keys.get(event.item, "") if keys and rests_on_key(event) else "")


def is_outdated(version: Version, course: Course) -> bool:
    """Whether the key was corrected after this score, which cannot be regraded, came."""
    event = version.event
    if not isinstance(event, Answer) or event.item not in course.keys or not rests_on_key(event):
        return False
    current = course.keys[event.item]
    return (version.key or course.late_keys.get(event.item, current)) != current


def counted(version: Version, item: Node, course: Course) -> tuple[float, int] | None:
    """An answer's score and pattern, or None if it is set aside under the current key."""
    if not isinstance(version.event, Answer) or is_outdated(version, course):
        return None
    try:
        return marked(version.event, item)
    except KnowtreeError:
        return None


def precedence(version: Version, course: Course) -> tuple[int, bool, bool, int, bytes]:
    """Of the versions that share an id, the greatest stands. Arrival plays no part."""
    return _rank(version.event, not is_outdated(version, course))


def standing(versions: Iterable[Version], course: Course | None) -> list[Event]:
    """Of one student's events, the version of each that stands. Only answers need a `course`."""
    ranked = sorted(versions, key=lambda v: precedence(v, course) if course else _rank(v.event))
    return list({(event.kind, event.course, event.id): event for event, *_ in ranked}.values())


def _rank(event: Event, is_current: bool = True) -> tuple[int, bool, bool, int, bytes]:
    return event.revision, event.voided, is_current, -event.time, canonical(event)


def enrolled(events: Iterable[Event]) -> tuple[str, tuple[str, ...]]:
    """A student's name and groups, from all versions of their enrolments. A name outlasts a
    transfer that gives none."""
    versions = (Version(event) for event in events if isinstance(event, Enrolment))
    kept = [e for e in standing(versions, None) if isinstance(e, Enrolment) and not e.voided]
    kept.sort(key=lambda event: (event.time, event.id), reverse=True)
    name = next((event.name for event in kept if event.name), "")
    return name, tuple(kept[0].groups) if kept else ()


def label_among(hints: Iterable[Label | Indirect]) -> bool | None:
    """The teacher's latest word on one node."""
    labels = [(hint.time, hint.id, hint.mastered) for hint in hints if isinstance(hint, Label)]
    return max(labels)[2] if labels else None


def combined(hints: Collection[Label | Indirect]) -> tuple[float, bool]:
    """The log likelihood ratio of all that is said of one node, and whether a label is in it."""
    terms = [math.log(hint.likelihood_ratio) for hint in hints if isinstance(hint, Indirect)]
    if (label := label_among(hints)) is not None:
        terms.append(LABEL_LOG_RATIO if label else -LABEL_LOG_RATIO)
    return min(max(math.fsum(terms), -_MOST_LOG_RATIO), _MOST_LOG_RATIO), label is not None
