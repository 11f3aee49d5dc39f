"""xAPI statements. Sections are those of Part Two (Data) of version 1.0.3."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

import msgspec
from pydantic import BeforeValidator, Field, StrictBool, ValidationError

from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.standards.reported import (
    Instant,
    Other,
    Part,
    Reported,
    Values,
    Void,
    share,
    short,
)

_ANSWERED = "http://adlnet.gov/expapi/verbs/answered"
_VOIDED = "http://adlnet.gov/expapi/verbs/voided"
_ATTEMPT = "http://adlnet.gov/expapi/activities/attempt"
_MOODLE_QUESTION = re.compile(r"/question/.*\.php\?(?:.*&)?id=(\d+)(?:&|$)")
_H5P_PART = re.compile(r"[?&]subContentId=([^&#]+)")
_H5P = "http://h5p.org/"


class _Account(Part):
    name: str


class _Agent(Part):
    object_type: str = "Agent"
    account: _Account | None = None
    mbox: str | None = None
    mbox_sha1sum: str | None = Field(None, alias="mbox_sha1sum")
    openid: str | None = None

    def student(self) -> str:
        """By its one identifier (2.4.2.3)."""
        if self.object_type != "Agent":
            raise KnowtreeError("the actor is a group, and an answer is one student's")
        address = self.mbox and self.mbox.lower().removeprefix("mailto:")
        given = [self.account and self.account.name, address, self.mbox_sha1sum, self.openid]
        found = [value for value in given if value]
        if len(found) != 1:
            raise KnowtreeError("the actor needs one of account, mbox, mbox_sha1sum and openid")
        return found[0]


class _Definition(Part):
    type: str = ""
    interaction_type: str = ""
    extensions: dict[str, Any] | list[Any] | None = None


class _Activity(Part):
    id: str
    definition: _Definition = _Definition()


# One activity may stand for a list of one (2.4.6.2).
_Activities = Annotated[
    tuple[_Activity, ...], BeforeValidator(lambda v: v if type(v) is list else [v])
]


class _Related(Part):
    parent: _Activities = ()
    grouping: _Activities = ()
    category: _Activities = ()


class _Context(Part):
    registration: str | None = None
    context_activities: _Related = _Related()


class _Score(Part):
    scaled: float | None = Field(None, ge=-1, le=1)
    raw: float | None = None
    min: float = 0
    max: float | None = None


class _Result(Part):
    score: _Score = _Score()
    success: StrictBool | None = None
    response: str | None = None
    duration: timedelta | None = None
    completion: bool | None = Field(None, exclude=True)

    def mark(self) -> float | None:
        """Senders disagree on whether `scaled` starts at 0 or -1, so the raw score comes first."""
        if self.score.raw is not None and self.score.max is not None:
            return share(self.score.raw, self.score.max, max(self.score.min, 0))
        if self.score.scaled is not None:
            return share(self.score.scaled, 1)
        return None if self.success is None else float(self.success)


class _Verb(Part):
    id: str


class _Head(Part):
    id: UUID | None = None
    verb: _Verb


class _Answered(Part):
    actor: _Agent
    object: _Activity
    result: _Result = _Result()
    context: _Context = _Context()
    timestamp: Instant | None = None
    stored: Instant | None = None

    def is_from_h5p(self) -> bool:
        libraries = [activity.id for activity in self.context.context_activities.category]
        names = [*libraries, *map(str, self.object.definition.extensions or ())]
        return any(name.startswith(_H5P) for name in names) or bool(
            _H5P_PART.search(self.object.id)
        )

    def is_of_container(self) -> bool:
        """H5P reports a set of questions as answered too, after each question in it."""
        interaction = self.object.definition.interaction_type
        return interaction == "compound" or (not interaction and self.is_from_h5p())


class _Reference(Part):
    object_type: Annotated[str, Field(pattern="^StatementRef$")]
    id: UUID


class _Voiding(Part):
    object: _Reference


def read(
    document: object, keyed: Callable[[bytes], bytes], came: datetime
) -> Reported | Void | Other:
    """A statement with no id gets one from its content, so that sending it again adds nothing."""
    head = _Head.model_validate(document)
    said = _Answered.model_validate(document) if head.verb.id == _ANSWERED else None
    id_ = str(head.id or UUID(bytes=keyed(_identity(document, said, came)), version=4))
    if head.verb.id == _VOIDED:
        return Void(id_, str(_Voiding.model_validate(document).object.id))
    if said is None:
        return Other(id_, f"the verb is {quoted(head.verb.id)}")
    related, result = said.context.context_activities, said.result
    around = [*related.parent, *related.grouping]
    named_attempt = next((a.id for a in around if a.definition.type == _ATTEMPT), None)
    attempt = named_attempt or said.context.registration
    student, contexts = said.actor.student(), [activity.id for activity in around]
    # Definitions, a verb's display and what a store fills in are no part of a statement (2.3.1).
    lasting_attempt = attempt if head.id or not said.timestamp else named_attempt
    content = [student, said.object.id, lasting_attempt, sorted(contexts), result.model_dump_json()]
    object_id = said.object.id
    return Reported(
        id_,
        student,
        contexts,
        [object_id, *_MOODLE_QUESTION.findall(object_id), *_H5P_PART.findall(object_id)],
        said.timestamp or said.stored,
        result.mark(),
        _values(result.response, said.object.definition.interaction_type),
        attempt and short(attempt),
        result.duration,
        awaits_grade=result.response is not None or result.completion is not None,
        may_be_whole_test=said.is_of_container(),
        is_practice=said.is_from_h5p(),
        digest=hashlib.blake2b(msgspec.json.encode(content), digest_size=8).digest(),
    )


def _identity(document: Any, said: _Answered | None, came: datetime) -> bytes:
    """What tells a statement with no id from any other.

    Moodle gives a new `registration` each time that it sends one. H5P gives no time, and the same
    answer on another day is another answer.
    """
    if said and said.timestamp and said.context.registration:
        context = {
            name: part for name, part in document["context"].items() if name != "registration"
        }
        document = document | {"context": context}
    elif said and not (said.timestamp or said.stored) and said.is_from_h5p():
        document = [document, came.date()]
    return msgspec.json.encode(document, order="sorted")


def student_of(document: dict[str, Any]) -> str | None:
    with suppress(ValidationError, KnowtreeError):
        return _Agent.model_validate(document.get("actor")).student()
    return None


def _values(response: str | None, interaction: str) -> Values | None:
    """The delimiters are those of the response patterns (2.4.4.1)."""
    if response is None:
        return None
    parts = response.split("[,]") if response.strip() else []
    if interaction != "matching":
        return parts
    pairs = defaultdict(list)
    for source, _, target in (part.partition("[.]") for part in parts):
        pairs[source].append(target)
    return dict(pairs)
