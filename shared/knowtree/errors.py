"""The failures that users can cause and mend. Each message is one that they can act on."""

from collections.abc import Iterable
from itertools import takewhile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_SHOWN_ROWS = 20


class KnowtreeError(Exception):
    """Input that knowtree refuses. Nothing has been changed."""


class RowsError(KnowtreeError):
    """A table with bad rows. `problems` has every one's line and reason."""

    def __init__(self, source: str, problems: Iterable[tuple[int, str]]) -> None:
        self.source, self.problems = source, sorted(problems)
        shown = [f"{source}, line {line}: {why}" for line, why in self.problems[:_SHOWN_ROWS]]
        rest = len(self.problems) - len(shown)
        super().__init__("\n".join([*shown, f"and {rest:,} more"] if rest else shown))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return RowsError, (self.source, self.problems)


class NotFoundError(KnowtreeError):
    """A course, node or version that does not exist."""


class ConflictError(KnowtreeError):
    """A change to a course that is pinned, or that names a stale version."""


class ConsentError(ConflictError):
    """A change that would stop answers counting, and that its sender has not confirmed."""


class UnauthenticatedError(KnowtreeError):
    """A call with no credential, or with one that the server does not take."""


class ForbiddenError(KnowtreeError):
    """A call that the credential's grants do not reach."""


class LimitError(KnowtreeError):
    """Input past one of the limits in `knowtree.limits`."""


class UnavailableError(KnowtreeError):
    """Storage or a server did not answer. The same request may be sent again."""


class CatchingUpError(UnavailableError):
    """The store has not yet reached the position that a reply needs."""


class DamagedError(UnavailableError):
    """An artifact that is missing, or whose bytes do not match its checksum."""


class MissingError(DamagedError):
    """An artifact that the store does not have."""


WAITS_FOR_REPAIR = "waits for a repair"
"""In what is said of a course that cannot be read."""


STATUSES: dict[int, type[KnowtreeError]] = {
    401: UnauthenticatedError,
    403: ForbiddenError,
    404: NotFoundError,
    428: ConsentError,
    409: ConflictError,
    413: LimitError,
    503: UnavailableError,
}
"""The refusal that each HTTP status stands for. Any other KnowtreeError is 422."""


def status_of(error: Exception) -> int:
    return next((status for status, kind in STATUSES.items() if isinstance(error, kind)), 422)


def newer_format(what: str, found: object, known: int) -> KnowtreeError:
    return KnowtreeError(
        f"{what} has format version {found}, and this release reads version {known}: "
        "upgrade knowtree"
    )


def overtaken(course: str) -> ConflictError:
    return ConflictError(f"another change to course {quoted(course)} came first")


def quoted(text: object) -> str:
    """Show a user's value in a message: shortened, with control characters escaped."""
    shown = repr(text)
    return shown if len(shown) <= 120 else f"{shown[:116]}...{shown[-1]}"


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [quoted(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def explained(error: ValidationError) -> str:
    """Pydantic's findings as one line that names each field and its value."""
    findings: dict[str, str] = {}
    for finding in error.errors(include_url=False):
        message = finding["msg"].removeprefix("Value error, ")
        # Past the name of a union's branch, a location says nothing to a user.
        parts = takewhile(
            lambda part: "[" not in part and part not in ("str", "float"), map(str, finding["loc"])
        )
        field = ".".join(part[:60] for part in parts)
        given = "" if finding["type"] == "missing" else f" (got {quoted(finding['input'])})"
        findings.setdefault(field, f"{field}: {message}{given}" if field else message)
    return "; ".join(list(findings.values())[:3]).encode(errors="backslashreplace").decode()
