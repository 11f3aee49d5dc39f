"""What the services reply. Plain dictionaries, which JSON and protobuf both take as they are."""

from typing import Any, Literal, NotRequired, TypedDict

Status = Literal["accepted", "duplicate", "conflict", "rejected"]
EventKind = Literal["answer", "label", "indirect", "grade", "enrolment"]
CourseState = Literal["open", "closed", "archived"]
ItemStatus = Literal["live", "field_test", "retired", "dropped"]
"""A field test that is retired is *dropped*: its answers go on counting in no verdict."""
NodeKind = Literal["topic", "competency", "item"]
Verdict = Literal["untested", "not_mastered", "uncertain", "mastered"]


class Receipt(TypedDict):
    """A conflict is logged too: the same id and revision came before, with other content."""

    status: Status
    position: NotRequired[int]
    reason: NotRequired[str]
    retry: NotRequired[bool]
    """It was rejected only because its course waits for a repair, and should be sent again."""


class Receipts(TypedDict):
    results: list[Receipt]


class StatementReceipt(TypedDict):
    """Of an xAPI statement or a Caliper event. In a conflict, the first statement stands."""

    id: str
    status: Literal[Status, "passed_over"]
    position: NotRequired[int]
    reason: NotRequired[str]
    retry: NotRequired[bool]


class StatementReceipts(TypedDict):
    results: list[StatementReceipt]


class Publication(TypedDict):
    course: str
    course_version: int
    parameter_version: int
    pinned: bool
    state: CourseState
    notes: list[str]


class Preview(TypedDict):
    """What publishing a file would do to the course as it is at `course_version`."""

    course_version: int
    notes: list[str]
    losses: list[str]
    """If there are any, publishing needs `confirm`."""
    undone: list[str]
    """The items whose key would go back to an earlier one, as it does with an out-of-date file."""


class Courses(TypedDict):
    courses: list[Publication]


class SetAsideAnswer(TypedDict):
    student: str
    id: str
    item: str


class SetAsideAnswers(TypedDict):
    answers: list[SetAsideAnswer]


class NodeBelief(TypedDict):
    """`score` is the share of marks to expect on the node's items. An item has none.

    `low` to `high` is its 80% interval.
    """

    node: str
    name: str
    kind: NodeKind
    parent: str | None
    probability: float
    verdict: Verdict
    answers: int
    score: float | None
    low: float | None
    high: float | None


class Basis(TypedDict):
    """Whom a reply is about, and all that is needed to get it again."""

    course: str
    student: str
    course_version: int
    parameter_version: int
    position: int


class Profile(Basis):
    nodes: list[NodeBelief]
    set_aside: dict[str, str]


class Prediction(Basis):
    item: str
    probability: float


class Failure(TypedDict, total=False):
    """Why one request of a batch failed. `code` is the HTTP status that it would get alone."""

    error: str
    code: int


class ProfileResult(Failure, total=False):
    profile: Profile


class PredictionResult(Failure, total=False):
    prediction: Prediction


class ExportedEvent(TypedDict):
    kind: EventKind
    event: dict[str, Any]


class Export(TypedDict):
    """Every version of every event that is kept on a student."""

    student: str
    events: list[ExportedEvent]


class Held(TypedDict):
    """Of the first so many `students`. Ask again for the rest."""

    students: int
    events: list[dict[str, Any]]
    unseen: list[str]
    """Those whom the caller may not read."""


class Erasure(TypedDict):
    """The student counts for nothing from now on. Once `done`, the deleting is finished too."""

    done: bool
    events: NotRequired[int]
    """How many this call has erased. Absent where they could not be counted, or on a repeat."""


class Deletion(TypedDict):
    """The course is gone from now on. Once `done`, its events are deleted too."""

    done: bool


class Cleared(TypedDict):
    """The artifacts that nothing refers to. With `confirm`, they have been deleted."""

    artifacts: list[str]


class Withdrawal(TypedDict):
    id: str


class Problem(TypedDict):
    error: str
