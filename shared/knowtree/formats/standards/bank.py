"""Questions from another system, and the course that they make."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from knowtree import limits
from knowtree.course.details import OPTIONS
from knowtree.course.elements import Element
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import PATH_SEPARATOR, Course, Thresholds
from knowtree.errors import explained, listed
from knowtree.formats.standards.case import Framework, tidy


class UnmarkableError(Exception):
    """No key can say how this question is marked. The message is its type, or what it has."""


class Keyed(NamedTuple):
    elements: Sequence[Element] = ()
    options: Sequence[str] = ()
    """The texts of a lone choice's options."""


class Category(NamedTuple):
    path: Sequence[str]
    code: str = ""
    """What may name it in a framework, besides the names on its path."""


class BankItem(NamedTuple):
    id: str
    name: str
    categories: Sequence[Category]
    elements: Sequence[Element] = ()
    details: Mapping[str, str] = {}
    codes: Sequence[str] = ()
    """Its tags or alignments. Each may name a node of a framework, or another category."""
    is_template: bool = False


@dataclass
class Bank:
    source: str
    items: list[BankItem] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The names of the questions to which each applies."""

    def add(self, item: BankItem, stem: str, keyed: Callable[[], Keyed]) -> None:
        """One whose key cannot be taken is kept without, so that its scores still count."""
        try:
            elements, options = keyed()
            if not 0 < len(elements) <= limits.ITEM_ELEMENTS:
                raise UnmarkableError(f"{len(elements)} parts")
            if len({element.id for element in elements}) < len(elements):
                raise UnmarkableError("two parts with one id")
        except (UnmarkableError, ValidationError) as error:
            why = explained(error) if isinstance(error, ValidationError) else error
            self.remarks[f"no key is taken, so only scores count ({why})"].append(item.name)
            elements, options = (), ()
        texts = dict(zip(OPTIONS, options, strict=False)) if len(options) <= len(OPTIONS) else {}
        self.items.append(item._replace(elements=elements, details={"stem": stem, **texts}))

    def notes(self) -> list[str]:
        return [
            f"{self.source}: {why}: {listed(names, len(names))}"
            for why, names in self.remarks.items()
        ]


def numbered(elements: Iterable[Element]) -> Keyed:
    renamed = [each.model_copy(update={"id": str(n)}) for n, each in enumerate(elements, 1)]
    return Keyed([renamed[0].model_copy(update={"id": "answer"})] if len(renamed) == 1 else renamed)


def choice(key: Sequence[str], options: Iterable[str], *, several: bool = False) -> Element:
    if not (key and all(key)):
        raise UnmarkableError("no right answer in text")
    if len(set(key)) > 1 and not several:
        raise UnmarkableError("several right options, of which one is enough")
    return Element(
        type="choices" if several else "choice",
        key=tuple(dict.fromkeys(key)),
        options=tuple(dict.fromkeys(filter(None, options))),
    )


def course_of(
    banks: Sequence[Bank], outline: Outline, id_: str, framework: Framework | None = None
) -> Course:
    """An item goes under each framework node that it names, or else under its categories."""
    for entry in framework.entries if framework else ():
        outline.add(entry)
    placed = [
        (bank, item, _places(bank, item, outline, framework))
        for bank in banks
        for item in bank.items
    ]
    for parent in {entry.parent for entry in outline.branches.values()} & outline.branches.keys():
        outline.branches[parent] = outline.branches[parent]._replace(kind="topic")
    seen = Counter[str]()
    by_name = {} if framework else _sole_names(outline)
    for bank, item, places in placed:
        item_id = item.id
        while item_id in outline.items:
            seen[item.id] += 1
            item_id = f"{item.id} ({seen[item.id] + 1})"
        if item_id != item.id:
            bank.remarks["an id is used again, so these are numbered in order"].append(item_id)
        named = filter(None, (by_name.get(tidy(code).casefold()) for code in item.codes))
        tested = [_competency(outline, n) for n in _narrowest(outline, [*places, *named])]
        if len(tested) > limits.ITEM_COMPETENCIES:
            bank.remarks[f"only the first {limits.ITEM_COMPETENCIES} competencies count"].append(
                item_id
            )
        parent, *also = tested[: limits.ITEM_COMPETENCIES]
        outline.add(Entry(0, item_id, item.name, "item", parent, tuple(item.elements), tuple(also)))
        outline.describe(item_id, item.details)
        if item.is_template:
            outline.templates.add(item_id)
    outline.notes += [note for bank in banks for note in bank.notes()]
    name = framework.title if framework else id_
    return outline.build(id_, name, Thresholds(), may_be_empty=not banks)


def _places(bank: Bank, item: BankItem, outline: Outline, framework: Framework | None) -> list[str]:
    """The ids of the topics and competencies that an item is filed under."""
    if framework is None:
        return [_add_path(outline, category.path) for category in item.categories]
    aligned = list(filter(None, (framework.find([code]) for code in item.codes)))
    if aligned:
        return aligned
    found = [framework.find([code, *reversed(path)]) for path, code in item.categories]
    if any(found):
        return list(filter(None, found))
    bank.remarks["not in the framework, so under their own topics"].append(item.name)
    return [_add_path(outline, category.path) for category in item.categories]


def _sole_names(outline: Outline) -> dict[str, str]:
    """The id of each competency that alone has its name, by that name in any case."""
    competencies = [entry for entry in outline.branches.values() if entry.kind == "competency"]
    counts = Counter(entry.name.casefold() for entry in competencies)
    return {e.name.casefold(): e.id for e in competencies if counts[e.name.casefold()] == 1}


def _narrowest(outline: Outline, ids: list[str]) -> list[str]:
    """Each of these nodes once, but none that is above another of them."""
    above = set()
    for id_ in ids:
        while id_ in outline.branches and outline.branches[id_].parent not in above:
            id_ = outline.branches[id_].parent
            above.add(id_)
    return [id_ for id_ in dict.fromkeys(ids) if id_ not in above] or ids[:1]


def _add_path(outline: Outline, path: Sequence[str]) -> str:
    outline.check_depth(0, len(path))
    return outline.add_path(0, list(filter(None, map(tidy, path))) or ["General"])[-1]


def _competency(outline: Outline, id_: str) -> str:
    """A topic holds no items, so one with questions of its own gets a competency for them."""
    while (entry := outline.branches[id_]).kind == "topic":
        name = f"{entry.name[: limits.ID_LENGTH - 10]} (general)"
        id_ = f"{entry.id}{PATH_SEPARATOR}{name}"
        if id_ not in outline.branches:
            outline.add(Entry(0, id_, name, "competency", entry.id))
    return id_
