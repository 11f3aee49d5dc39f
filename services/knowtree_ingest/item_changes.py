"""Makes the version of a course that has one item added or changed."""

from knowtree.contracts.requests import ItemChange
from knowtree.course import editing
from knowtree.course.elements import Element
from knowtree.course.outline import Outline
from knowtree.course.revision import revise
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.formats.files import keys


def with_item(old: Course, change: ItemChange) -> Course:
    course, item = old, change.item
    tested = [_competency(course, name) for name in change.competencies]
    if item not in course.items:
        if not tested:
            raise NotFoundError(f"there is no item {quoted(item)}; to add it, name its competency")
        course = editing.added(course, tested[0], "item", item)
    node = course.nodes[course.find_item(item)]
    parent, *also = tested or node.competencies
    elements = _elements(node.elements, change)
    course = editing.changed(
        course, course.items[item], change.name or node.name, parent, elements, also
    )
    if change.details:
        course = editing.described(course, item, change.details)
    if change.template is not None:
        course = editing.templated(course, item, change.template)
    if change.status is not None:
        course = editing.with_status(course, item, change.status)
    return revise(old, course)


def _competency(course: Course, name: str) -> int:
    """By its id or path, or else by a name that no other has."""
    named = [n for n in course.branches.values() if course.nodes[n].name == name]
    if name not in course.names and len(named) > 1:
        raise KnowtreeError(f"{quoted(name)} could be {listed(course.paths[n] for n in named)}")
    return named[0] if name not in course.names and named else course.find_branch(name)


def _elements(elements: tuple[Element, ...], change: ItemChange) -> tuple[Element, ...]:
    """With the change's key, type, options or tolerance in one of them."""
    key = change.key[0] if len(change.key) == 1 else change.key
    tolerance = None if change.tolerance is None else str(change.tolerance)
    given = {"type": change.type, "key": key, "options": change.options, "tolerance": tolerance}
    if not any(given.values()):
        return elements
    by_id = {element.id: element for element in elements}
    id_ = change.element or next(iter(by_id), "answer")
    if len(by_id) > 1 and change.element not in by_id:
        raise KnowtreeError(f"name the element to change: {listed(by_id)}")
    before = by_id[id_].model_dump() if id_ in by_id else {"id": id_}
    fields = before | {name: value for name, value in given.items() if value}
    by_id[id_] = keys.read_element(fields, 0, Outline(f"item {quoted(change.item)}"))
    return tuple(by_id.values())
