"""What a visitor may open and change, so that no page offers what the services would refuse."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from knowtree.contracts.calls import Scope
from knowtree.runtime.access import Caller

_MENU = ("class", "judge", "items", "papers", "course", "models", "forecast", "start")


@dataclass(frozen=True)
class Access:
    """One visitor's rights in the course and class that are shown.

    A `course` of None means that the server has none for them. A `group` of None is all students.
    """

    caller: Caller
    course: str | None
    group: str | None

    def has(self, scope: Scope) -> bool:
        """Whether they have the scope anywhere in the course."""
        return self.course is not None and self.caller.reaches(self.course, scope)

    def has_for(self, scope: Scope, groups: Collection[str | None]) -> bool:
        """Whether the scope reaches every student, or else one of these groups."""
        reachable = self.caller.groups(self.course, scope)
        return self.has(scope) and (reachable is None or not reachable.isdisjoint(groups))

    def has_for_all(self, scope: Scope) -> bool:
        return self.has_for(scope, ())

    @property
    def edits_shared_models(self) -> bool:
        """Every course shares the difficulty, points and forecast models."""
        return self.caller.reaches(None, "author")

    @property
    def reads_transcripts(self) -> bool:
        """A transcript covers every course, so reading one needs all students in all of them."""
        return self.caller.groups(None, "read") is None

    @property
    def sends_files(self) -> bool:
        """Checking a file of answers shows the course's keys, which `submit` alone may not see."""
        return self.has("submit") and (self.has("teach") or self.has("author"))

    def starts_courses(self, existing: Collection[str]) -> bool:
        """Whether they are an author of every course, or of one that is not there yet."""
        return any(
            grant.courses == "*" or not grant.courses <= set(existing)
            for grant in self.caller.grants
            if grant.has("author")
        )

    @cached_property
    def pages(self) -> frozenset[str]:
        """Those that they may open."""
        if self.course is None:
            return frozenset(["start"])
        reads, teaches = (self.has_for(scope, [self.group]) for scope in ("read", "teach"))
        authors = self.has("author")
        is_open = {
            "class": reads,
            "student": self.has("read"),
            "forecast": reads,
            "judge": teaches,
            "judgements": teaches,
            "items": teaches,
            "bias": teaches,
            "regraded": self.has_for_all("teach"),
            "item": teaches or authors,
            "papers": teaches or authors,
            "course": authors,
            "models": authors,
            "start": authors or self.sends_files,
        }
        return frozenset(filter(is_open.get, is_open))

    @property
    def menu(self) -> list[str]:
        """The main pages that they may open, the likeliest first."""
        return [page for page in _MENU if page in self.pages]
