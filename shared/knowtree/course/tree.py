"""The course: a checked tree with a fixed numbering of its nodes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree.contracts.replies import ItemStatus
from knowtree.course.elements import Element, key_digest
from knowtree.errors import KnowtreeError, NotFoundError, quoted

Kind = Literal["topic", "competency", "item"]
ROOT = "(course)"
PATH_SEPARATOR = " > "
UNASSIGNED = "Unassigned"
"""The competency of the items that a table gives none."""


class Node(NamedTuple):
    id: str
    name: str
    kind: Kind
    parent: int
    elements: tuple[Element, ...] = ()
    also: tuple[int, ...] = ()
    """The competencies that an item tests besides its parent."""

    @property
    def competencies(self) -> tuple[int, ...]:
        """All that an item tests, in the order listed. An item with several is a *shared* one."""
        return (self.parent, *self.also)


class Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    pass_mark: float = Field(0.7, gt=0, lt=1)
    mastered_above: float = Field(0.8, gt=0, lt=1)
    not_mastered_below: float = Field(0.2, gt=0, lt=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.not_mastered_below >= self.mastered_above:
            raise ValueError("not_mastered_below must be less than mastered_above")
        return self


class Scoring(BaseModel):
    """The units of scaled scores, what a blank says of its student, and the share of an adaptive
    test's questions that are field tests."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scale_mean: float = Field(500, ge=-1e6, le=1e6)
    scale_sd: float = Field(100, ge=1e-3, le=1e6)
    omitted: Literal["wrong", "not_attempted"] = "wrong"
    field_test_rate: float = Field(0.1, ge=0, le=0.5)


@dataclass(frozen=True)
class Course:
    """Node 0 is the whole course. Topics and competencies follow, parents first, then the items.

    `late_keys` holds the first key of each item that was published without one. `details`
    holds the text and attributes of each item that has any. `templates` are the items that
    give a fresh question each time. `quizzes` holds, for each quiz of another system, the item
    that each of its questions is. `statuses` has each item that is not live.
    """

    id: str
    nodes: tuple[Node, ...] = field(repr=False)
    thresholds: Thresholds = field(default_factory=Thresholds)
    late_keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    details: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    templates: frozenset[str] = field(default=frozenset(), repr=False)
    quizzes: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    scoring: Scoring = field(default_factory=Scoring)
    statuses: Mapping[str, ItemStatus] = field(default_factory=dict, repr=False)

    @cached_property
    def uncounted(self) -> frozenset[str]:
        """The items whose answers count in no verdict."""
        return frozenset(item for item, status in self.statuses.items() if status != "retired")

    @cached_property
    def all_live(self) -> Course:
        """The same course with every answer counting, as calibration and a paper's marks need."""
        return replace(self, statuses={}) if self.statuses else self

    def status_of(self, item: str) -> ItemStatus:
        return self.statuses.get(item, "live")

    @cached_property
    def items(self) -> dict[str, int]:
        return {node.id: n for n, node in enumerate(self.nodes) if node.kind == "item"}

    @cached_property
    def branches(self) -> dict[str, int]:
        """Topics and competencies. Exports often number these and items alike, so ids are apart."""
        return {node.id: n for n, node in enumerate(self.nodes) if node.kind != "item"}

    @cached_property
    def keys(self) -> dict[str, str]:
        """The digest of the key of each item that has one."""
        return {node.id: key_digest(node.elements) for node in self.nodes if node.elements}

    @cached_property
    def stems(self) -> dict[str, str]:
        """The question of each item that has its text."""
        return {item: texts["stem"] for item, texts in self.details.items() if "stem" in texts}

    @cached_property
    def paths(self) -> list[str]:
        """The names down to each topic and competency."""
        paths = [ROOT]
        for node in self.nodes[1 : len(self.branches)]:
            above = paths[node.parent] + PATH_SEPARATOR if node.parent else ""
            paths.append(above + node.name)
        return paths

    @cached_property
    def distinct_names(self) -> list[str]:
        """A name for each node that tells it from every other of its sort.

        It is the node's own name where that is enough. Otherwise a topic or competency has its
        path, and an item its id as well.
        """
        branches, items = self.nodes[: len(self.branches)], self.nodes[len(self.branches) :]
        names = Counter(node.name.casefold() for node in branches)
        paths = Counter(path.casefold() for path in self.paths)
        found = [branches[0].name]
        for node, path in zip(branches[1:], self.paths[1:], strict=True):
            if names[node.name.casefold()] == 1:
                found.append(node.name)
            else:
                found.append(path if paths[path.casefold()] == 1 else f"{path} ({node.id})")
        names = Counter(node.name.casefold() for node in items)
        for node in items:
            is_enough = names[node.name.casefold()] == 1 or node.name == node.id
            found.append(node.name if is_enough else f"{node.name} ({node.id})")
        return found

    @cached_property
    def depths(self) -> list[int]:
        """How many topics are above each topic and competency."""
        depths = [0]
        for node in self.nodes[1 : len(self.branches)]:
            depths.append(depths[node.parent] + 1)
        return depths

    @cached_property
    def names(self) -> dict[str, int]:
        """Every way to name a node: a branch's id first, then an item's, then a path."""
        return {path: n for n, path in enumerate(self.paths)} | self.items | self.branches

    @cached_property
    def children(self) -> list[list[int]]:
        """Of each topic and competency. A shared item is a child of each that it tests."""
        children: list[list[int]] = [[] for _ in self.branches]
        for n, node in enumerate(self.nodes[1:], 1):
            children[node.parent].append(n)
            for competency in node.also:
                children[competency].append(n)
        return children

    def find(self, name: str) -> int:
        if name not in self.names:
            raise NotFoundError(f"unknown node {quoted(name)} in course {quoted(self.id)}")
        return self.names[name]

    def find_branch(self, name: str) -> int:
        """A topic or a competency. Raises for an item."""
        n = self.find(name)
        if n >= len(self.branches):
            raise KnowtreeError(f"{quoted(self.nodes[n].id)} is an item; ask about its topic")
        return n

    def find_item(self, item: str) -> int:
        if item not in self.items:
            raise NotFoundError(f"unknown item {quoted(item)} in course {quoted(self.id)}")
        return self.items[item]

    def contents(self, top: int = 0, *, items: bool = True) -> Iterator[tuple[int, int]]:
        """Yield a node and all beneath it as in a table of contents, each with the one above it.

        A shared item comes under each of its competencies.
        """
        stack = [(top, self.nodes[top].parent)]
        while stack:
            n, above = stack.pop()
            yield n, above
            if n < len(self.children) and (items or self.nodes[n].kind == "topic"):
                stack.extend(zip(reversed(self.children[n]), repeat(n)))

    def walk(self, top: int = 0) -> list[int]:
        """A node and all beneath it, in the order of `contents`, but each only once."""
        return list(dict.fromkeys(n for n, _ in self.contents(top)))
