"""One change to a course at a time. Ids stay, so evidence and parameters do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from knowtree.contracts.replies import ItemStatus
from knowtree.course.details import kept
from knowtree.course.elements import Element
from knowtree.course.outline import Entry, Outline, entry_of
from knowtree.course.tree import PATH_SEPARATOR, Course, Kind, Node
from knowtree.errors import KnowtreeError, quoted


def added(course: Course, parent: int, kind: Kind, name: str) -> Course:
    """An item's id is its name, and another node's is its path."""
    id_ = name = _checked_name(course, parent, kind, name)
    if kind == "item" and name in course.items:
        raise KnowtreeError(f"the course already has an item {quoted(name)}")
    if kind != "item":
        id_ = path = (course.paths[parent] + PATH_SEPARATOR if parent else "") + name
        for number in range(2, len(course.branches) + 2):
            if id_ in course.branches:
                id_ = f"{path} ({number})"
    return _built(course, [*_entries(course), Entry(0, id_, name, kind, course.nodes[parent].id)])


def changed(
    course: Course,
    n: int,
    name: str,
    parent: int,
    elements: tuple[Element, ...] = (),
    also: Sequence[int] = (),
) -> Course:
    """An item gets these `elements`, and tests its parent and `also` these competencies."""
    node = course.nodes[n]
    if (name, parent) != (node.name, node.parent):
        name = _checked_name(course, parent, node.kind, name, n)
    if not n:
        return replace(course, nodes=(node._replace(name=name), *course.nodes[1:]))
    if parent in course.walk(n):
        raise KnowtreeError(f"{quoted(name)} cannot go beneath itself")
    entries = _entries(course)
    entries[n - 1] = entry_of(course, Node(node.id, name, node.kind, parent, elements, tuple(also)))
    return _built(course, entries)


def removed(course: Course, n: int) -> Course:
    """With all that is beneath it, but for an item that tests another competency too."""
    gone, entries = set(course.walk(n)), []
    for at, node in enumerate(course.nodes[1:], 1):
        left = [above for above in node.competencies if above not in gone]
        if left and at != n:
            entries.append(entry_of(course, node._replace(parent=left[0], also=tuple(left[1:]))))
    return _built(course, entries)


def described(course: Course, item: str, details: Mapping[str, str]) -> Course:
    """A blank takes a detail away, and a blank stem all of the item's text."""
    merged = kept({**course.details.get(item, {}), **details})
    others = {id_: texts for id_, texts in course.details.items() if id_ != item}
    return replace(course, details=others | ({item: merged} if merged else {}))


def templated(course: Course, item: str, is_template: bool) -> Course:
    templates = course.templates | {item} if is_template else course.templates - {item}
    return replace(course, templates=templates)


def with_status(course: Course, item: str, status: ItemStatus) -> Course:
    others = {id_: old for id_, old in course.statuses.items() if id_ != item}
    return replace(course, statuses=others if status == "live" else others | {item: status})


def _checked_name(course: Course, parent: int, kind: Kind, name: str, n: int = -1) -> str:
    name = " ".join(name.split())
    if not name:
        raise KnowtreeError(f"the {kind} needs a name")
    siblings = (course.nodes[c].name for c in course.children[parent] if c != n)
    if n and kind != "item" and name in siblings:
        raise KnowtreeError(f"{quoted(course.nodes[parent].name)} already has {quoted(name)}")
    return name


def _entries(course: Course) -> list[Entry]:
    return [entry_of(course, node) for node in course.nodes[1:]]


def _built(course: Course, entries: Iterable[Entry]) -> Course:
    outline = Outline("the change is refused")
    for entry in entries:
        outline.add(entry)
    built = outline.build(course.id, course.nodes[0].name, course.thresholds)
    details = {item: fields for item, fields in course.details.items() if item in built.items}
    templates = course.templates.intersection(built.items)
    statuses = {item: status for item, status in course.statuses.items() if item in built.items}
    return replace(
        course, nodes=built.nodes, details=details, templates=templates, statuses=statuses
    )
