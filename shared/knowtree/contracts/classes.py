"""What is asked about a group of students, and what is said of it."""

from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from knowtree import limits
from knowtree.contracts.events import Id, Time
from knowtree.contracts.items import Predicted
from knowtree.contracts.queries import AT, Count
from knowtree.contracts.replies import NodeKind, Verdict

Students = Annotated[int, Field(ge=1, le=limits.CLASS_STUDENTS)]


class _Asked(BaseModel):
    model_config = ConfigDict(extra="forbid")


class GroupsQuery(_Asked):
    course: Id
    start: str = Field("", description="The first name to list.")
    limit: int = Field(200, ge=1, le=1000)


class GroupQuery(_Asked):
    course: Id
    group: Id | None = Field(None, description="By default, all of the course's students.")


class Window(_Asked):
    """Which part of a class to show."""

    node: str | None = Field(None, description="It, and those directly beneath it.")
    sort: str | None = Field(None, description="Weakest first in this node; by default, by name.")
    search: str = Field("", description="Only students with this in their name or id.")
    offset: Count = 0
    limit: Students = 100
    first_column: Count = 0
    columns: int = Field(24, ge=0, le=limits.CLASS_COLUMNS)


class ClassQuery(Window, GroupQuery):
    student: Id | None = Field(None, description="This student alone, in place of a group.")
    at: Time | None = Field(None, description=AT)


class JudgingQuery(GroupQuery):
    node: str | None = Field(None, description="Only it and those beneath it.")
    limit: int = Field(25, ge=1, le=500)
    columns: int = Field(8, ge=1, le=100)


class BiasQuery(_Asked):
    course: Id
    group: Id = Field(description="The group whose fair treatment is in question.")
    reference: Id = Field(description="The group to compare it with.")


class RegradingQuery(_Asked):
    course: Id
    item: Id
    since: Count = Field(description="The course version to compare the present one with.")
    limit: Students = 1000


class Group(TypedDict):
    group: str
    students: int


class Groups(TypedDict):
    groups: list[Group]
    more: bool


class Scope(TypedDict):
    """Unless it is `complete`, the course has too many students, and these are only some."""

    course: str
    group: str | None
    course_version: int
    parameter_version: int
    complete: bool


class Named(TypedDict):
    node: str
    name: str
    kind: NodeKind
    above: str
    """The name of its parent."""


class Cell(TypedDict):
    """`score` is the sum over the `answers`, and `label` the teacher's on this very node.

    `expected`, `low` and `high` are a profile's `score` and its interval.
    """

    probability: float
    verdict: Verdict
    answers: int
    score: float
    label: bool | None
    expected: float | None
    low: float | None
    high: float | None


class Member(TypedDict):
    student: str
    name: str


class Row(Member):
    groups: list[str]
    cells: list[Cell]


class Column(Named):
    """Of the whole group. `need_help` is weakest first.

    `mean` is the tested students' mean probability, and `expected` their mean expected score.
    """

    mastered: int
    uncertain: int
    not_mastered: int
    untested: int
    mean: float | None
    expected: float | None
    need_help: list[Member]


class PassMark(TypedDict):
    """The verdicts under one pass mark. `above` counts those likelier than not to have mastered."""

    pass_mark: float
    above: int
    mastered: int
    uncertain: int
    not_mastered: int


class Lopsided(TypedDict):
    """The pass mark puts nearly all of the tested `students` on one side."""

    pass_mark: float
    students: int
    above: int
    pass_marks: list[PassMark]
    """What it and others would give, lowest first."""


class Grid(TypedDict):
    path: list[Named]
    students: int
    matching: int
    children: int
    columns: list[Column]
    rows: list[Row]
    lopsided: Lopsided | None
    namesakes: list[str]
    """Those of the students shown who have the same name as another in the group."""


class ClassView(Scope, Grid):
    pass


class Questions(TypedDict):
    """Rows and columns in which a teacher's labels would tell most, best first."""

    columns: list[Named]
    rows: list[Row]
    labels: int
    namesakes: list[str]
    """Those of the students shown who have the same name as another in the group."""


class Judging(Scope, Questions):
    pass


class OptionShare(TypedDict):
    """`standing` is how its choosers did on the other items, in standard deviations."""

    element: str
    response: str
    right: bool
    answers: int
    share: float
    standing: float | None


class KeyDoubt(TypedDict):
    """`response` is the likelier key, where answers came with responses."""

    element: str
    response: str | None
    probability: float


class ItemTag(TypedDict):
    """A competency that an item tests."""

    node: str
    name: str
    importance: float
    """How much it matters to the item, of 1 for all the item's competencies."""
    supported: bool
    """False if a fit has shown that it hardly matters."""


class Alike(TypedDict):
    """The paths of competencies that the bank cannot tell apart."""

    competencies: list[str]


class ItemAnalysis(TypedDict):
    """`discrimination` is the correlation with the other items, and `with_total` with all.

    `expected` is the facility that the network takes, and `predicted` the one from the text.
    """

    item: str
    name: str
    competency: str
    """The name of the first of its `competencies`."""
    competencies: list[ItemTag]
    answers: int
    facility: float | None
    sd: float | None
    discrimination: float | None
    with_total: float | None
    seconds: float | None
    expected: float
    predicted: Predicted | None
    options: list[OptionShare]
    wrong_key: KeyDoubt | None


class CalibrationBin(TypedDict):
    predicted: float
    observed: float
    answers: int


class Findings(TypedDict):
    students: int
    answers: int
    reliability: float | None
    decided: float | None
    expected_accuracy: float | None
    calibration: list[CalibrationBin]
    items: list[ItemAnalysis]
    alike: list[Alike]


class Analysis(Scope, Findings):
    pass


class ItemBias(TypedDict):
    """`odds_ratio` is over 1, and `delta` under 0, where the reference group does better.

    Class A is negligible, B moderate, and C large.
    """

    item: str
    answers: int
    chi_square: float
    p_value: float
    odds_ratio: float | None
    delta: float | None
    ets_class: Literal["A", "B", "C"]
    favours: Literal["group", "reference"] | None


class BiasFindings(TypedDict):
    """It leaves out an item on which no students of equal score can be compared."""

    students: int
    reference_students: int
    matched_on: Literal["total", "expected score"]
    items: list[ItemBias]


class Bias(Scope, BiasFindings):
    pass


class Regraded(Member):
    """A score is None where the answer is set aside."""

    id: str
    before: float | None
    after: float | None


class Regrading(TypedDict):
    """How many answers rose, fell and were set aside, and the first of them."""

    raised: int
    lowered: int
    set_aside: int
    answers: list[Regraded]
