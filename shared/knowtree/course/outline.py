"""Turns the entries that a reader found into a course, or says on which line they are wrong."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from knowtree import limits
from knowtree.contracts.replies import ItemStatus
from knowtree.course.details import kept
from knowtree.course.elements import Element
from knowtree.course.tree import PATH_SEPARATOR, ROOT, Course, Kind, Node, Thresholds
from knowtree.errors import KnowtreeError, LimitError, RowsError, quoted


class Entry(NamedTuple):
    line: int
    id: str
    name: str
    kind: Kind
    parent: str
    elements: tuple[Element, ...] = ()
    also: tuple[str, ...] = ()
    """The competencies that an item tests besides its parent."""


def entry_of(course: Course, node: Node) -> Entry:
    """A node of a course as an entry from no file, to build another course with."""
    also = tuple(course.nodes[n].id for n in node.also)
    return Entry(
        0, node.id, node.name, node.kind, course.nodes[node.parent].id, node.elements, also
    )


@dataclass
class Outline:
    source: str
    branches: dict[str, Entry] = field(default_factory=dict)
    items: dict[str, Entry] = field(default_factory=dict)
    details: dict[str, dict[str, str]] = field(default_factory=dict)
    templates: set[str] = field(default_factory=set)
    statuses: dict[str, ItemStatus] = field(default_factory=dict)
    quizzes: dict[str, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    entries: int = 0

    def error(
        self, line: int, message: str, kind: type[KnowtreeError] = KnowtreeError
    ) -> KnowtreeError:
        """An entry that comes from no file has line 0."""
        if line and kind is KnowtreeError:
            return RowsError(self.source, [(line, message)])
        return kind(f"{self.source}{f', line {line}' if line else ''}: {message}")

    def add(self, entry: Entry) -> None:
        """An item that is listed again under another competency tests that one too."""
        self.entries += 1
        self._check_size(entry)
        if len({element.id for element in entry.elements}) < len(entry.elements):
            raise self.error(entry.line, f"duplicate id among the elements of {quoted(entry.id)}")
        known = self.items if entry.kind == "item" else self.branches
        first = known.setdefault(entry.id, entry)
        if first is not entry:
            known[entry.id] = self._listed_again(first, entry)
        if len({first.parent, *known[entry.id].also}) > limits.ITEM_COMPETENCIES:
            most = limits.ITEM_COMPETENCIES
            raise self.error(entry.line, f"item {quoted(entry.id)} has over {most} competencies")

    def _listed_again(self, first: Entry, again: Entry) -> Entry:
        """One entry with the competencies of both. Either of them may give the key or the name."""
        known = (first.parent, *first.also)
        has_other_key = first.elements and again.elements and first.elements != again.elements
        if again.kind != "item" or again.parent in known or has_other_key:
            raise self.duplicate(again, first)
        return first._replace(
            name=again.name if first.name == first.id else first.name,
            elements=first.elements or again.elements,
            also=tuple(dict.fromkeys([*known, again.parent, *again.also]))[1:],
        )

    def describe(self, item: str, details: Mapping[str, str | None]) -> None:
        """An item's first row gives its details."""
        given = kept(details)
        if given:
            self.details.setdefault(item, given)

    def add_path(self, line: int, names: Sequence[str]) -> list[str]:
        """Add each node on the path that is missing, as a competency, and return the path's ids."""
        ids: list[str] = []
        for depth, name in enumerate(names, 1):
            id_ = PATH_SEPARATOR.join(names[:depth])
            if id_ not in self.branches:
                self.add(Entry(line, id_, name, "competency", ids[-1] if ids else ROOT))
            ids.append(id_)
        return ids

    def check_depth(self, line: int, depth: int) -> None:
        if depth > limits.TREE_DEPTH:
            raise self.error(line, f"a course has at most {limits.TREE_DEPTH} levels", LimitError)

    def duplicate(self, entry: Entry, first: Entry) -> KnowtreeError:
        message = f"duplicate id {quoted(entry.id)}, first used on line {first.line}"
        return self.error(entry.line, message)

    def build(
        self, course: str, name: str, thresholds: Thresholds, *, may_be_empty: bool = False
    ) -> Course:
        if not (self.items or may_be_empty):
            raise KnowtreeError(f"{self.source}: the course has no items")
        if not 0 < len(course) <= limits.ID_LENGTH:
            raise LimitError(f"{self.source}: a course id has 1 to {limits.ID_LENGTH} characters")
        nodes = [Node(ROOT, name, "topic", -1)]
        number = {ROOT: 0}
        for entry in self._parents_first():
            number[entry.id] = len(nodes)
            nodes.append(Node(entry.id, entry.name, entry.kind, number[entry.parent]))
        for entry in self.items.values():
            tested = dict.fromkeys([entry.parent, *entry.also])
            for id_ in tested:
                self._check_competency(entry, id_)
            parent, *also = (number[id_] for id_ in tested)
            elements = tuple(sorted(entry.elements, key=lambda element: element.id))
            nodes.append(Node(entry.id, entry.name, "item", parent, elements, tuple(also)))
        templates = frozenset(self.templates)
        built = Course(course, tuple(nodes), thresholds, {}, self.details, templates, self.quizzes)
        statuses = {item: status for item, status in self.statuses.items() if status != "live"}
        return replace(built, statuses=statuses)

    def _check_competency(self, item: Entry, id_: str) -> None:
        branch = self.branches.get(id_)
        if branch is None or branch.kind != "competency":
            why = f": {quoted(id_)} is a topic" if branch else ""
            raise self.error(item.line, f"item {quoted(item.id)} has no competency{why}")

    def _check_size(self, entry: Entry) -> None:
        if entry.id == ROOT:
            raise self.error(entry.line, f"the id {quoted(ROOT)} is kept for the whole course")
        # An id that is a path may be as long as the names on it make it.
        if (
            len(entry.name if entry.id.endswith(PATH_SEPARATOR + entry.name) else entry.id)
            > limits.ID_LENGTH
        ):
            excess = f"the id {quoted(entry.id)} is over {limits.ID_LENGTH} characters"
        elif len(entry.elements) > limits.ITEM_ELEMENTS:
            excess = f"an item has at most {limits.ITEM_ELEMENTS} elements"
        elif self.entries >= limits.COURSE_NODES:
            excess = f"a course has at most {limits.COURSE_NODES:,} nodes"
        else:
            return
        raise self.error(entry.line, excess, LimitError)

    def _parents_first(self) -> list[Entry]:
        children = defaultdict(list)
        for entry in self.branches.values():
            self._check_parent(entry)
            children[entry.parent].append(entry)
        ordered = []
        stack = [(entry, 1) for entry in reversed(children[ROOT])]
        while stack:
            entry, depth = stack.pop()
            self.check_depth(entry.line, depth)
            ordered.append(entry)
            stack.extend((child, depth + 1) for child in reversed(children[entry.id]))
        if len(ordered) < len(self.branches):
            reached = {entry.id for entry in ordered}
            raise self._cycle(next(e for e in self.branches.values() if e.id not in reached))
        return ordered

    def _check_parent(self, entry: Entry) -> None:
        if entry.parent == ROOT:
            return
        if entry.parent not in self.branches:
            raise self.error(entry.line, f"unknown parent {quoted(entry.parent)}")
        if self.branches[entry.parent].kind != "topic":
            message = f"{quoted(entry.parent)} is a competency, so it holds only items"
            raise self.error(entry.line, message)

    def _cycle(self, entry: Entry) -> KnowtreeError:
        seen: dict[str, int] = {}
        while entry.id not in seen:
            seen[entry.id] = len(seen)
            entry = self.branches[entry.parent]
        loop = [*list(seen)[seen[entry.id] :][:8], entry.id]
        return self.error(entry.line, f"cycle: {' is under '.join(map(quoted, loop))}")
