"""What one event means under a course, and which of several versions of it stands."""

import math
from collections.abc import Iterable

from knowtree.contracts.events import Answer, Enrolment, Event, Grade, Outcome, canonical
from knowtree.course.elements import mark, score_of
from knowtree.course.tree import Course, Node
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.entries import (
    Entry,
    StoredOutcome,
    entry_of,
    event_of,
    name_of,
    unpack_outcome,
)
from knowtree.network.kernels.layout import WHOLE

LABEL_ERROR = 0.02
LABEL_LOG_RATIO = math.log((1 - LABEL_ERROR) / LABEL_ERROR)
_EMPTY_TEXT = 0xA0
"""In MessagePack. It is the second byte of an enrolment's outcome, and of no other kind's."""


def marked(outcome: Outcome | StoredOutcome, item: Node) -> tuple[float, int]:
    """The score and the pattern of right elements. Raises if the response cannot be marked."""
    if item.elements and outcome.response is not None and not outcome.manual:
        pattern = mark(item.elements, outcome.response)
        return score_of(item.elements, pattern), pattern if len(item.elements) > 1 else WHOLE
    if outcome.score is None and not outcome.omitted:
        raise KnowtreeError(f"item {quoted(item.id)} has no key to mark a response against")
    return outcome.score or 0.0, WHOLE


def rests_on_key(answer: Outcome | StoredOutcome) -> bool:
    """Whether the sender marked it, and sent nothing that could be marked again."""
    return answer.response is None and not (answer.manual or answer.omitted or answer.voided)


def checked(event: Event, course: Course, then: Course | None = None) -> Entry:
    """The event as it is to be kept, naming its node by id. Raises if the course cannot take it.

    `then` is the course as it stood when the event came, if the event has waited since.
    """
    if isinstance(event, Grade):
        raise KnowtreeError("a grade is no evidence on a course's tree")
    if event.voided or isinstance(event, Enrolment):
        return entry_of(event)
    if not isinstance(event, Answer):
        node = course.nodes[course.find(event.node)].id
        return entry_of(event if node == event.node else event.model_copy(update={"node": node}))
    marked(event, course.nodes[course.find_item(event.item)])
    keys = (then if then is not None and event.item in then.items else course).keys
    return entry_of(event, keys.get(event.item, "") if keys and rests_on_key(event) else "")


def is_outdated(outcome: StoredOutcome, course: Course) -> bool:
    """Whether the key was corrected after this score, which cannot be regraded, came."""
    if outcome.kind != "answer" or outcome.node not in course.keys or not rests_on_key(outcome):
        return False
    current = course.keys[outcome.node]
    return (outcome.key.hex() or course.late_keys.get(outcome.node, current)) != current


def precedence(entry: Entry, course: Course | None) -> tuple[int, bool, bool, int, bytes]:
    """Of the versions that share an id, the greatest stands. Arrival plays no part.

    Only an answer needs its `course`.
    """
    outcome = unpack_outcome(entry.outcome)
    is_current = course is None or not is_outdated(outcome, course)
    text = canonical(event_of("-", "-", entry))
    return entry.revision, outcome.voided, is_current, -entry.time, text


def outranks(new: Entry, old: Entry, course: Course | None) -> bool:
    """Whether `new` has the greater `precedence`."""
    if new.revision != old.revision:  # the usual case, and far cheaper
        return new.revision > old.revision
    return precedence(new, course) > precedence(old, course)


def standing(entries: Iterable[Entry], course: Course | None) -> list[Entry]:
    """Of one student's entries, the version of each event that stands."""
    found: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        name = name_of(entry, unpack_outcome(entry.outcome))
        if name not in found or outranks(entry, found[name], course):
            found[name] = entry
    return list(found.values())


def is_enrolment(entry: Entry) -> bool:
    return entry.outcome[1] == _EMPTY_TEXT


def enrolled(entries: Iterable[Entry]) -> tuple[str, tuple[str, ...]]:
    """A student's name and groups, from their entries. A name outlasts a transfer with none."""
    enrolments = standing(filter(is_enrolment, entries), None)
    enrolments.sort(key=lambda entry: (entry.time, entry.id), reverse=True)
    outcomes = [unpack_outcome(entry.outcome) for entry in enrolments]
    latest_first = [outcome for outcome in outcomes if not outcome.voided]
    name = next((outcome.number for outcome in latest_first if outcome.number), "")
    return name, tuple(latest_first[0].detail) if latest_first else ()
