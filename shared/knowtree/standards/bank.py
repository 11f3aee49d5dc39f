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
from knowtree.course.tree import PATH_SEPARATOR, ROOT, Course, Thresholds
from knowtree.errors import explained, listed
from knowtree.standards.case import Framework, tidy


class UnmarkableError(Exception):
    """No key can say how this question is marked. The message is its type, or what it has."""


class Keyed(NamedTuple):
    elements: Sequence[Element] = ()
    options: Sequence[str] = ()
    """The texts of a lone choice's options."""


class BankItem(NamedTuple):
    id: str
    name: str
    path: Sequence[str]
    elements: Sequence[Element] = ()
    details: Mapping[str, str] = {}
    codes: Sequence[str] = ()
    """Whatever may name its place in a framework."""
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
            f"{self.source}: {why}: {listed(own, len(own))}" for why, own in self.remarks.items()
        ]


def numbered(elements: Iterable[Element]) -> Keyed:
    own = [each.model_copy(update={"id": str(n)}) for n, each in enumerate(elements, 1)]
    return Keyed([own[0].model_copy(update={"id": "answer"})] if len(own) == 1 else own)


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
    """An item goes under the framework's node that it names, or else under its categories."""
    for entry in framework.entries if framework else ():
        outline.add(entry)
    placed = [
        (bank, item, _place(bank, item, outline, framework))
        for bank in banks
        for item in bank.items
    ]
    for parent in {entry.parent for entry in outline.branches.values()} & outline.branches.keys():
        outline.branches[parent] = outline.branches[parent]._replace(kind="topic")
    seen = Counter[str]()
    for bank, item, parent in placed:
        own = item.id
        while own in outline.items:
            seen[item.id] += 1
            own = f"{item.id} ({seen[item.id] + 1})"
        if own != item.id:
            bank.remarks["an id is used again, so these are numbered in order"].append(own)
        competency = _competency(outline, parent)
        outline.add(Entry(0, own, item.name, "item", competency, tuple(item.elements)))
        outline.describe(own, item.details)
        if item.is_template:
            outline.templates.add(own)
    outline.notes += [note for bank in banks for note in bank.notes()]
    name = framework.title if framework else id_
    return outline.build(id_, name, Thresholds(), may_be_empty=not banks)


def _place(bank: Bank, item: BankItem, outline: Outline, framework: Framework | None) -> str:
    if framework is not None:
        if (found := framework.find([*item.codes, *reversed(item.path)])) is not None:
            return found
        bank.remarks["not in the framework, so under their own topics"].append(item.name)
    outline.check_depth(0, len(item.path))
    parent, names = ROOT, [own for name in item.path if (own := tidy(name))] or ["General"]
    for depth, name in enumerate(names, 1):
        if (id_ := PATH_SEPARATOR.join(names[:depth])) not in outline.branches:
            outline.add(Entry(0, id_, name, "competency", parent))
        parent = id_
    return parent


def _competency(outline: Outline, id_: str) -> str:
    """A topic holds no items, so one with questions of its own gets a competency for them."""
    while (entry := outline.branches[id_]).kind == "topic":
        name = f"{entry.name[: limits.ID_LENGTH - 10]} (general)"
        if (id_ := f"{entry.id}{PATH_SEPARATOR}{name}") not in outline.branches:
            outline.add(Entry(0, id_, name, "competency", entry.id))
    return id_
