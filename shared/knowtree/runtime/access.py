"""What a caller may do. Handlers ask here, so HTTP and gRPC refuse alike."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator

from knowtree.contracts.calls import Scope
from knowtree.contracts.events import Id
from knowtree.errors import ForbiddenError, quoted

ANY_SCOPE: tuple[Scope, ...] = ("submit", "read", "author")
Reach = Literal["*"] | frozenset[Id]


class Grant(BaseModel):
    """Some scopes in some courses. What it does not list, it does not reach."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    scopes: frozenset[Scope]
    courses: Reach = frozenset()
    groups: Reach = frozenset()
    """Whom `read` and `teach` reach."""
    student: Id | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.student is not None and (self.scopes - {"read"} or self.groups):
            raise ValueError("a student's grant has only the scope read, and no groups")
        return self

    def has(self, scope: Scope) -> bool:
        scopes = self.scopes
        return scope in scopes or "admin" in scopes or (scope == "read" and "teach" in scopes)


class Caller(NamedTuple):
    """Any one of the `scopes` that a method is given is enough. A `course` or a `group` of None
    stands for every one."""

    grants: tuple[Grant, ...]

    def has(self, *scopes: Scope) -> bool:
        return any(grant.has(scope) for grant in self.grants for scope in scopes)

    def reaches(self, course: str | None, *scopes: Scope) -> bool:
        return bool(self._in(course, scopes))

    def courses(self, scope: Scope) -> frozenset[str] | None:
        return _joined([grant.courses for grant in self.grants if grant.has(scope)])

    def groups(self, course: str | None, scope: Scope) -> frozenset[str] | None:
        grants = self._in(course, [scope])
        return _joined(["*" if grant.has("admin") else grant.groups for grant in grants])

    def students(self, course: str | None) -> list[str]:
        """Those whose own credential this is."""
        return [grant.student for grant in self._in(course, ["read"]) if grant.student]

    def require(self, *scopes: Scope) -> None:
        if not self.has(*scopes):
            raise ForbiddenError(f"this needs the scope {' or '.join(scopes)}")

    def require_course(self, course: str | None, *scopes: Scope) -> None:
        if not self.reaches(course, *scopes):
            where = "every course" if course is None else f"course {quoted(course)}"
            raise ForbiddenError(f"this needs the scope {' or '.join(scopes)} in {where}")

    def require_group(self, course: str | None, group: str | None, scope: Scope) -> None:
        self.require_course(course, scope)
        reachable = self.groups(course, scope)
        if reachable is not None and group not in reachable:
            whom = "every group" if group is None else f"group {quoted(group)}"
            raise ForbiddenError(f"this needs the scope {scope} for {whom}")

    def require_student(
        self,
        course: str | None,
        student: str,
        scope: Scope,
        groups_of: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """`groups_of` gives the student's present groups, and is called only if they matter."""
        self.require_course(course, scope)
        reachable = self.groups(course, scope)
        if reachable is None or (scope == "read" and student in self.students(course)):
            return
        if not reachable or reachable.isdisjoint(groups_of()):
            raise ForbiddenError(f"this needs the scope {scope} for a group that the student is in")

    def _in(self, course: str | None, scopes: Collection[Scope]) -> list[Grant]:
        return [
            grant
            for grant in self.grants
            if (grant.courses == "*" or course in grant.courses) and any(map(grant.has, scopes))
        ]


OWNER = Caller((Grant(scopes=frozenset(["admin"]), courses="*"),))
"""The holder of the server's own token, and whatever comes through Kafka."""
_NOBODY = Caller(())
_current = ContextVar("caller", default=_NOBODY)


def caller() -> Caller:
    """Where none was set, one who may do nothing."""
    return _current.get()


@contextmanager
def acting_as(who: Caller) -> Iterator[None]:
    token = _current.set(who)
    try:
        yield
    finally:
        _current.reset(token)


def _joined(reaches: list[Reach]) -> frozenset[str] | None:
    return None if "*" in reaches else frozenset().union(*reaches)
