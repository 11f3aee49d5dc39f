"""A CASE 1.0 or 1.1 package, as the topics and competencies of a course."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field, ValidationError

from knowtree import limits
from knowtree.course.outline import Entry
from knowtree.course.sorting import naturally
from knowtree.course.tree import ROOT
from knowtree.errors import KnowtreeError, explained, listed
from knowtree.formats.standards.reported import Part


class _Link(Part):
    identifier: str = Field(min_length=1)


class _Document(_Link):
    title: str


class _Item(_Link):
    full_statement: str
    abbreviated_statement: str | None = None
    human_coding_scheme: str | None = None
    list_enumeration: str | None = None
    uri: str | None = None


class _Association(Part):
    association_type: str
    origin: _Link = Field(alias="originNodeURI")
    destination: _Link = Field(alias="destinationNodeURI")
    sequence_number: int | None = None


class _Package(Part):
    document: _Document = Field(alias="CFDocument")
    items: list[_Item] = Field(alias="CFItems", min_length=1)
    associations: list[_Association] = Field(default_factory=list, alias="CFAssociations")


class Framework(NamedTuple):
    title: str
    entries: list[Entry]
    spellings: dict[str, str]
    """A node's id by each GUID, URI, code or statement that only it has."""
    notes: list[str]

    def find(self, names: Iterable[str]) -> str | None:
        return next(filter(None, (self.spellings.get(tidy(n).casefold()) for n in names)), None)


def tidy(text: str) -> str:
    """One line, cut to the length of an id."""
    line = " ".join(unicodedata.normalize("NFC", text).split())
    return line if len(line) <= limits.ID_LENGTH else line[: limits.ID_LENGTH - 1].rstrip() + "…"


def read_framework(content: bytes, source: str) -> Framework:
    """A node's id is its code, or its GUID if the code is blank or shared."""
    try:
        package = _Package.model_validate_json(content)
    except ValidationError as error:
        raise KnowtreeError(f"{source} is not a CASE package: {explained(error)}") from error
    items = {item.identifier.lower(): item for item in package.items}
    codes = Counter(tidy(item.human_coding_scheme or "") for item in items.values())
    ids = {package.document.identifier.lower(): ROOT}
    for guid, item in items.items():
        code = tidy(item.human_coding_scheme or "")
        ids[guid] = code if code and codes[code] == 1 else tidy(guid)
    parents, twice = _parents(package, ids)

    def order(guid: str) -> tuple[float, str]:
        item, number = items[guid], parents.get(guid, (ROOT, None))[1]
        label = item.list_enumeration or item.human_coding_scheme or ""
        return float("inf") if number is None else number, naturally(label)

    entries, spellings = [], dict[str, set[str]]()
    for guid in sorted(items, key=order):
        item = items[guid]
        name = tidy(item.abbreviated_statement or "") or tidy(item.full_statement) or ids[guid]
        entries.append(Entry(0, ids[guid], name, "competency", parents.get(guid, (ROOT,))[0]))
        for text in (guid, item.uri, item.human_coding_scheme, item.full_statement, name):
            spellings.setdefault(tidy(text or "").casefold(), set()).add(ids[guid])
    sole = {text: min(guids) for text, guids in spellings.items() if text and len(guids) == 1}
    notes = [f"{source}: these have several parents, and keep the first: {listed(twice)}"]
    return Framework(tidy(package.document.title), entries, sole, notes if twice else [])


def _parents(
    package: _Package, ids: dict[str, str]
) -> tuple[dict[str, tuple[str, int | None]], list[str]]:
    """An association with a node of another framework is no part of this tree."""
    parents: dict[str, tuple[str, int | None]] = {}
    twice = []
    for each in package.associations:
        child, parent = each.origin.identifier.lower(), each.destination.identifier.lower()
        is_own = each.association_type == "isChildOf" and child in ids and parent in ids
        if (
            is_own
            and parents.setdefault(child, (ids[parent], each.sequence_number))[0] != ids[parent]
        ):
            twice.append(ids[child])
    return parents, twice
