"""Whether an event may be kept, by who sends it and by its course's state."""

from collections.abc import Callable, Collection
from functools import partial

from knowtree.contracts.calls import Scope
from knowtree.contracts.events import Answer, Enrolment, Event, Label
from knowtree.contracts.replies import CourseState
from knowtree.errors import ForbiddenError
from knowtree.runtime.access import Caller


def authorise(who: Caller, event: Event, groups_of: Callable[[str, str], Collection[str]]) -> None:
    """Raises ForbiddenError unless `who` may send it. `groups_of` takes a course and a student."""
    course, student = event.course, event.student
    if type(event) is Enrolment and (who.groups(course, "read") or who.groups(course, "submit")):
        # Or a teacher could move anyone into their own group, and then read them.
        raise ForbiddenError("a credential that reaches only some groups cannot change them")
    scope: Scope = "teach" if type(event) is Label else "submit"
    who.require_student(course, student, scope, partial(groups_of, course, student))


def is_taken(event: Event, state: CourseState) -> bool:
    """A closed course still takes corrections to its answers, and all that is no answer."""
    if state != "closed":
        return state == "open"
    return type(event) is not Answer or event.revision > 0 or event.voided
