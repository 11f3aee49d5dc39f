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
    """Whom `read` and `teach` reach. If it names any, `submit` reaches only those too."""
    student: Id | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.student is not None and (self.scopes - {"read"} or self.groups):
            raise ValueError("a student's grant has only the scope read, and no groups")
        return self

    def has(self, scope: Scope) -> bool:
        scopes = self.scopes
        return scope in scopes or "admin" in scopes or (scope == "read" and "teach" in scopes)

    def whom(self, scope: Scope) -> Reach:
        reaches_all = "admin" in self.scopes or (scope == "submit" and not self.groups)
        return "*" if reaches_all else self.groups


class Caller(NamedTuple):
    """Any one of the `scopes` that a method is given is enough. A `course` or a `group` of None
    stands for every one."""

    grants: tuple[Grant, ...]

    def has(self, *scopes: Scope) -> bool:
        return any(grant.has(scope) for grant in self.grants for scope in scopes)

    def reaches(self, course: str | None, *scopes: Scope) -> bool:
        return bool(self._in(course, scopes))

    def whole_courses(self, scope: Scope) -> frozenset[str] | None:
        """Those in which the scope reaches every student."""
        return _joined([g.courses for g in self.grants if g.has(scope) and g.whom(scope) == "*"])

    def groups(self, course: str | None, scope: Scope) -> frozenset[str] | None:
        return _joined([grant.whom(scope) for grant in self._in(course, [scope])])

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
        is_pinned: bool = False,
    ) -> None:
        """`groups_of` gives the student's present groups, and is called only if they matter.

        A student cannot read themselves in a course that `is_pinned`, as it is in an exam.
        """
        self.require_course(course, scope)
        reachable = self.groups(course, scope)
        is_self = scope == "read" and student in self.students(course)
        if reachable is None or (is_self and not is_pinned):
            return
        if reachable and not reachable.isdisjoint(groups_of()):
            return
        if is_self:
            raise ForbiddenError("the course is pinned for an exam; results are shown after it")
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
