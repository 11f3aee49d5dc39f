"""A new version of a course from a table or a bank, which cannot say all that a course holds."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pydantic import ValidationError

from knowtree.course import details
from knowtree.course.elements import Element, accepted_options, split_options
from knowtree.course.outline import Entry, Outline
from knowtree.course.revision import inherited_ids
from knowtree.course.tree import ROOT, UNASSIGNED, Course, Node


def merged(old: Course, new: Course, columns: Collection[str] | None = None) -> Course:
    """The items of `new`, in its places. What it leaves blank or cannot say stays as it was.

    That is thresholds, ids, empty topics, and items' names, keys and texts. If `new` is from a
    table, `columns` are its fields. Templates, statuses, and a key's type, options and tolerance
    stay unless they are among those.
    """
    draft = _Draft(old)
    for node in new.nodes[len(new.branches) :]:
        if columns is not None and node.id in old.items:
            node = _completed(node, old.nodes[old.items[node.id]], columns)
        draft.add_item(node, [_names_down_to(new, n) for n in node.competencies])
    outline = draft.outline()
    built = outline.build(old.id, old.nodes[0].name, old.thresholds)
    templates = new.templates if "template" in (columns or ()) else new.templates | old.templates
    statuses = new.statuses if "status" in (columns or ()) else {**old.statuses, **new.statuses}
    return replace(
        old,
        nodes=built.nodes,
        details=_details(old, new),
        templates=templates.intersection(built.items),
        statuses={item: status for item, status in statuses.items() if item in built.items},
        quizzes={**old.quizzes, **new.quizzes},
    )


def _completed(node: Node, was: Node, columns: Collection[str]) -> Node:
    """A table's key with the rest of the item's old element, if it fits that."""
    if len(node.elements) != 1 or len(was.elements) != 1:
        return node
    unsaid = {"id", "type", "options", "tolerance"}.difference(columns)
    fields = node.elements[0].model_dump() | was.elements[0].model_dump(include=unsaid)
    if fields["type"] == "choices" and node.elements[0].type != "choices":
        fields["key"] = split_options(fields["key"][0])
    elif fields["type"] == "choice" and len(fields["key"]) == 1:
        fields["key"] = accepted_options(fields["key"][0], fields["options"])
    try:
        return node._replace(elements=(Element.model_validate(fields),))
    except ValidationError:
        return node


class _Draft:
    """The new tree. A topic or competency with an old one's path is that one, whatever its id."""

    def __init__(self, old: Course) -> None:
        self._old = old
        self._branches: dict[str, Entry] = {}
        self._items: list[Entry] = []
        self._ids = {
            (old.nodes[node.parent].id, node.kind, _tidy(node.name)): node.id
            for node in reversed(old.nodes[1 : len(old.branches)])
        }

    def add_item(self, node: Node, paths: list[list[str]]) -> None:
        """`paths` has the names down to each of its competencies."""
        if node.id in self._old.items:
            was = self._old.nodes[self._old.items[node.id]]
            name = was.name if _tidy(node.name) in (node.id, _tidy(was.name)) else node.name
            node = node._replace(name=name, elements=node.elements or was.elements)
            parent, *also = self._new_places(was, paths)
        else:
            parent, *also = map(self._at, paths)
        entry = Entry(0, node.id, node.name, "item", parent, node.elements, tuple(also))
        self._items.append(entry)

    def _new_places(self, was: Node, paths: list[list[str]]) -> list[str]:
        """The ids of an old item's competencies. With no path of its own, it keeps its old ones."""
        if [names[-1] for names in paths] == [UNASSIGNED]:
            return [self._kept(n) for n in was.competencies]
        before = {_tidy(self._old.paths[n]): n for n in was.competencies}
        places = []
        for names in paths:
            unmoved = before.get(_tidy(" > ".join(names)))
            places.append(self._at(names) if unmoved is None else self._kept(unmoved))
        return places

    def outline(self) -> Outline:
        """Call it once, after every item has been added."""
        self._settle_ids()
        for n in _empty_branches(self._old):
            self._kept(n)
        outline = Outline("the merged course")
        for entry in [*self._branches_in_order(), *self._items]:
            outline.add(entry)
        return outline

    def _kept(self, n: int) -> str:
        """Keep an old branch, and those above it. Return its id."""
        id_, name, kind, parent = self._old.nodes[n][:4]
        if n and id_ not in self._branches:
            above = self._kept(parent)
            self._branches[id_] = Entry(0, id_, name, kind, above)
        return id_

    def _at(self, names: list[str]) -> str:
        """The id of the competency with this path. A new node's is a stand-in, for now."""
        parent = ROOT
        for depth, name in enumerate(names, 1):
            entry = Entry(0, "", name, "topic" if depth < len(names) else "competency", parent)
            id_ = self._ids.setdefault((parent, entry.kind, _tidy(name)), f"\0{len(self._ids)}")
            if id_ in self._old.branches:
                self._kept(self._old.branches[id_])
            else:
                self._branches.setdefault(id_, entry._replace(id=id_))
            parent = id_
        return parent

    def _settle_ids(self) -> None:
        """A renamed or moved node takes its old id. Any other takes its path."""
        outline = Outline("the merged course")
        for entry in [*self._branches.values(), *self._items]:
            outline.add(entry)
        draft = outline.build(self._old.id, "", self._old.thresholds)
        fresh = [n for id_, n in draft.branches.items() if id_ not in self._old.branches]
        inherited, taken = inherited_ids(self._old, draft, set(fresh)), set(self._old.branches)
        ids = {}
        for n in fresh:
            id_, number = inherited.get(n, draft.paths[n]), 1
            while n not in inherited and id_ in taken:
                number += 1
                id_ = f"{draft.paths[n]} ({number})"
            ids[draft.nodes[n].id] = id_
            taken.add(id_)
        branches = [_with_ids(entry, ids) for entry in self._branches.values()]
        self._branches = {entry.id: entry for entry in branches}
        self._items = [_with_ids(entry, ids)._replace(id=entry.id) for entry in self._items]

    def _branches_in_order(self) -> list[Entry]:
        """The file's order, unless its items are in their old one: then the branches are too."""
        old, entries = self._old, list(self._branches.values())
        places = [old.items[entry.id] for entry in self._items if entry.id in old.items]
        if places != sorted(places):
            return entries
        as_before = (self._branches[id_] for id_ in old.branches if id_ in self._branches)
        return [next(as_before) if entry.id in old.branches else entry for entry in entries]


def _with_ids(entry: Entry, ids: Mapping[str, str]) -> Entry:
    return entry._replace(
        id=ids.get(entry.id, entry.id),
        parent=ids.get(entry.parent, entry.parent),
        also=tuple(ids.get(id_, id_) for id_ in entry.also),
    )


def _names_down_to(course: Course, n: int) -> list[str]:
    names: list[str] = []
    while n:
        names.insert(0, course.nodes[n].name)
        n = course.nodes[n].parent
    return names


def _empty_branches(course: Course) -> list[int]:
    return [n for n, children in enumerate(course.children) if not children]


def _details(old: Course, new: Course) -> dict[str, Mapping[str, str]]:
    """An item's new text replaces its old one whole, but not the attributes that set its points."""
    found = {item: texts for item, texts in old.details.items() if item in new.items}
    for item, texts in new.details.items():
        before = old.details.get(item, {})
        if "stem" in texts:
            before = {name: before[name] for name in details.ATTRIBUTES if name in before}
        found[item] = {**before, **texts}
    return found


def _tidy(name: str) -> str:
    return " ".join(name.split())
