"""The calls on events, courses and privacy."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, starmap
from typing import TYPE_CHECKING, Any, cast

from pydantic_core import to_json

from knowtree import limits
from knowtree.client.session import Session
from knowtree.contracts.events import KINDS, Answer, Event, canonical
from knowtree.contracts.queries import HeldQuery
from knowtree.contracts.replies import (
    CourseState,
    Erasure,
    Export,
    Held,
    Preview,
    Publication,
    Receipt,
)
from knowtree.contracts.tutoring import NextItem, Plan, StepResult
from knowtree.errors import (
    KnowtreeError,
    listed,
)

if TYPE_CHECKING:
    from knowtree.course.tree import Course

_PATHS = {
    "answer": "answers",
    "label": "labels",
    "indirect": "indirect",
    "grade": "grades",
    "enrolment": "enrolments",
}
_BATCH_EVENTS = 5000


class IngestCalls(Session):
    def submit(self, events: Iterable[Event]) -> list[Receipt]:
        """A receipt for each event, in order. Any number of events, of any kinds."""
        receipts: list[Receipt] = []
        for kind, of_kind in groupby(events, lambda event: event.kind):
            for batch in batched(map(canonical, of_kind)):
                receipts += self.submit_json(kind, batch)
        return receipts

    def submit_json(self, kind: str, documents: Sequence[bytes]) -> list[Receipt]:
        """One request of events of one kind, each already JSON."""
        body = b"[%b]" % b",".join(documents)
        return cast(list[Receipt], self._call("ingest", "POST", _PATHS[kind], body)["results"])

    def answer_and_next(self, answer: Answer, plan: Plan | None = None) -> NextItem:
        """Keep the answer, and return the item after it. Its refusal, or the plan's, is raised.

        The answer may have been kept even so, and sending it again is safe.
        """
        reply = self._call("ingest", "POST", "answer-and-next", _step(answer, plan))
        return cast(NextItem, reply["next"])

    def steps(self, steps: Iterable[tuple[Answer, Plan | None]]) -> list[StepResult]:
        """As `answer_and_next`, for any number. A step that fails has an `error` in its result."""
        return self._each("ingest", "answer-and-next", starmap(_step, steps), limits.REQUEST_ITEMS)

    def held(self, query: HeldQuery) -> tuple[list[Event], list[str]]:
        """These students' standing events, and the students whom this token may not read."""
        events: list[Event] = []
        unseen: list[str] = []
        done = 0
        while students := query.students[done : done + limits.HELD_STUDENTS]:
            body = query.model_copy(update={"students": students}).model_dump_json().encode()
            reply = cast(Held, self._call("ingest", "POST", "held", body))
            events += map(KINDS[query.kind].model_validate, reply["events"])
            unseen += reply["unseen"]
            done += reply["students"]
        return events, unseen

    def courses(self, *, archived: bool = False) -> dict[str, Publication]:
        """With `archived`, those too."""
        reply = self._call("ingest", "GET", "courses", archived=archived or None)
        return {entry["course"]: entry for entry in reply["courses"]}

    def only_course(self) -> str:
        courses = list(self.courses())
        if not courses:
            raise KnowtreeError(
                "the server has no course; publish one with `knowtree publish FILE`"
            )
        if len(courses) > 1:
            raise KnowtreeError(
                f"the server has the courses {listed(courses)}; choose with --course"
            )
        return courses[0]

    def publish_course(
        self,
        course: str,
        file: bytes,
        *,
        replaces: int = 0,
        format: str = "yaml",
        confirm: bool = False,
    ) -> Publication:
        """Without `confirm`, a change that stops answers counting raises ConsentError."""
        query = {"course": course, "replaces": replaces, "format": format, "confirm": confirm}
        return cast(Publication, self._call("ingest", "PUT", "course", file, **query))

    def preview_course(self, course: str, file: bytes, *, format: str = "yaml") -> Preview:
        reply = self._call("ingest", "POST", "course/preview", file, course=course, format=format)
        return cast(Preview, reply)

    def publish_model(self, course: str, file: bytes, *, replaces: int = 0) -> Publication:
        return cast(
            Publication,
            self._call("ingest", "PUT", "model", file, course=course, replaces=replaces),
        )

    def pin(self, course: str, pinned: bool = True) -> Publication:
        return cast(Publication, self._call("ingest", "PUT", "pin", course=course, pinned=pinned))

    def put_item(self, course: str, item: str, **fields: Any) -> Publication:
        """Add, change or retire one item. The fields are those of `ItemChange`."""
        body = to_json({"course": course, "item": item, **fields})
        return cast(Publication, self._call("ingest", "PUT", "item", body))

    def set_state(self, course: str, state: CourseState) -> Publication:
        return cast(Publication, self._call("ingest", "PUT", "state", course=course, state=state))

    def delete_course(self, course: str) -> bool:
        """It must be archived. It is gone at once, and True says that its events are too."""
        return bool(self._call("ingest", "DELETE", "course", course=course)["done"])

    def clear_artifacts(self, *, confirm: bool = False) -> list[str]:
        """Those that nothing refers to. With `confirm`, they have been deleted."""
        return list(self._call("ingest", "POST", "clear-artifacts", confirm=confirm)["artifacts"])

    def withdraw(self, credential: str = "", *, subject: str = "") -> str:
        """End a token or a sign-in link, or all of one subject's. Return the id that is ended."""
        body = to_json({"credential": credential, "subject": subject})
        return str(self._call("ingest", "POST", "withdraw", body)["id"])

    def reset_mastery(self, course: str, *, replaces: int) -> Publication:
        reply = self._call("ingest", "POST", "reset-mastery", course=course, replaces=replaces)
        return cast(Publication, reply)

    def resend_mastery(self, course: str) -> Publication:
        """Have every student's current verdicts put on the `mastery` topic again."""
        return cast(Publication, self._call("ingest", "POST", "resend-mastery", course=course))

    def model_file(self, course: str, *, parameters: bool = True) -> bytes:
        """Without `parameters`, the course comes with the priors."""
        return self._fetch("ingest", "GET", "model", course=course, parameters=parameters)

    def course(self, course: str) -> Course:
        from knowtree.formats.files.stored import parse_model

        return parse_model(self.model_file(course, parameters=False), "the server's course").course

    def export(self, student: str) -> Export:
        return cast(Export, self._call("ingest", "GET", "student", student=student))

    def erase(self, student: str) -> bool:
        """The student counts for nothing from now on. True once the deleting is finished too."""
        return self.erasure(student, unknown=True)["done"]

    def erasure(self, student: str, *, unknown: bool = False) -> Erasure:
        """As `erase`, with a count. An id with no events raises ConsentError, unless `unknown`."""
        reply = self._call("ingest", "DELETE", "student", student=student, unknown=unknown)
        return cast(Erasure, reply)


def _step(answer: Answer, plan: Plan | None) -> bytes:
    rules = (plan or Plan()).model_dump_json(exclude_defaults=True).encode()
    return b'{"answer":%b,"plan":%b}' % (canonical(answer), rules)


def batched(documents: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Batches that are within a request's limits."""
    batch: list[bytes] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document)
        if len(batch) == _BATCH_EVENTS or size > limits.REQUEST_BYTES // 2:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
