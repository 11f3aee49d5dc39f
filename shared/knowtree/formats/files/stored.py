"""The stored form of a model, and of its two halves: JSON with a format name and version."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json

from knowtree.contracts.replies import ItemStatus
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import Course, Node, Scoring, Thresholds
from knowtree.errors import KnowtreeError, explained
from knowtree.formats.files.envelope import opened
from knowtree.network.kernels.layout import TERMS
from knowtree.network.model import Model
from knowtree.network.parameters import Parameters

VERSION = 8
"""Version 7 had no `statuses`, and one option in a choice's key.
Version 6 had no `scoring`, `scale`, `links` or `cohorts`. Version 5 had one competency an item
and no `shares`, version 4 no `quizzes` either, version 3 no `templates`, version 2 no `factors` or
`basis`, and version 1 no `details`, `measured` or `priors`. They read as if those were empty."""
RULES_BEFORE_4 = {
    "ageing": 0.0,
    "fade": (0.0, 0.0),
    "half_life": None,
    "repeats": (),
    "attempts_resume": True,
    "tail": None,
    "joins_only_child": False,
    "needs_support": False,
}
"""What parameters of versions 1 to 3 meant where they did not say."""
Format = Literal["knowtree-model", "knowtree-course", "knowtree-parameters"]


class _StoredCourse(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    thresholds: Thresholds
    late_keys: dict[str, str]
    nodes: tuple[Node, ...]
    details: dict[str, dict[str, str]] = {}
    templates: list[str] = []
    quizzes: dict[str, dict[str, str]] = {}
    scoring: Scoring = Scoring()
    statuses: dict[str, ItemStatus] = {}


def is_model(data: bytes) -> bool:
    return b'"knowtree-model"' in data[:200]


def dump_model(model: Model) -> bytes:
    return _dump("knowtree-model", course=_stored(model.course), parameters=model.parameters)


def dump_course(course: Course) -> bytes:
    return _dump("knowtree-course", course=_stored(course))


def dump_parameters(parameters: Parameters) -> bytes:
    return _dump("knowtree-parameters", parameters=parameters)


def parse_model(data: bytes, source: str) -> Model:
    document = opened(data, "knowtree-model", VERSION, source)
    return Model(_course(document, source), _parameters(document, source))


def parse_course(data: bytes, source: str) -> Course:
    return _course(opened(data, "knowtree-course", VERSION, source), source)


def parse_parameters(data: bytes, source: str) -> Parameters:
    return _parameters(opened(data, "knowtree-parameters", VERSION, source), source)


def _dump(name: Format, **parts: BaseModel) -> bytes:
    return to_json({"format": name, "version": VERSION, **parts}) + b"\n"


def _stored(course: Course) -> _StoredCourse:
    late_keys = dict(sorted(course.late_keys.items()))
    details = {item: dict(course.details[item]) for item in course.items if item in course.details}
    return _StoredCourse.model_construct(
        id=course.id,
        thresholds=course.thresholds,
        late_keys=late_keys,
        nodes=course.nodes,
        details=details,
        templates=sorted(course.templates),
        quizzes={quiz: dict(items) for quiz, items in sorted(course.quizzes.items())},
        scoring=course.scoring,
        statuses=dict(sorted(course.statuses.items())),
    )


def _parameters(document: dict[str, Any], source: str) -> Parameters:
    fields = document.get("parameters")
    if document["version"] < 4 and isinstance(fields, dict):
        fields = RULES_BEFORE_4 | fields
        context = fields.get("context")
        if isinstance(context, list):
            fields["context"] = context + [0.0] * (TERMS - len(context))
    try:
        return Parameters.model_validate(fields)
    except ValidationError as error:
        raise KnowtreeError(f"{source} is damaged: {explained(error)}") from error


def _course(document: dict[str, Any], source: str) -> Course:
    """The kernels check no index, so a stored tree is checked as strictly as a teacher's."""
    try:
        stored = _StoredCourse.model_validate(document.get("course"))
    except ValidationError as error:
        raise KnowtreeError(f"{source} is damaged: {explained(error)}") from error
    outline, nodes = Outline(source), stored.nodes
    for n, (id_, name, kind, parent, elements, also) in enumerate(nodes[1:], 1):
        is_placed = all(0 <= above < n for above in (parent, *also))
        if not is_placed or ((elements or also) and kind != "item"):
            raise KnowtreeError(f"{source} is damaged at node {n}")
        others = tuple(nodes[above].id for above in also)
        outline.add(Entry(1, id_, name, kind, nodes[parent].id, elements, others))
    course = outline.build(stored.id, nodes[0].name if nodes else "", stored.thresholds)
    details = {item: fields for item, fields in stored.details.items() if item in course.items}
    statuses = {item: status for item, status in stored.statuses.items() if status != "live"}
    templates = frozenset(stored.templates).intersection(course.items)
    return Course(
        course.id,
        course.nodes,
        course.thresholds,
        stored.late_keys,
        details,
        templates,
        stored.quizzes,
        stored.scoring,
        {item: status for item, status in statuses.items() if item in course.items},
    )
