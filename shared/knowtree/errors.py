"""The failures that users can cause and mend. Each message is one that they can act on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class KnowtreeError(Exception):
    """Input that knowtree refuses. Nothing has been changed."""


class NotFoundError(KnowtreeError):
    """A course, node or version that does not exist."""


class ConflictError(KnowtreeError):
    """A change to a course that is pinned, or that names a stale version."""


class LimitError(KnowtreeError):
    """Input past one of the limits in `knowtree.limits`."""


class UnavailableError(KnowtreeError):
    """Storage or a server did not answer. The same request may be sent again."""


def quoted(text: object) -> str:
    """Show a user's value in a message: shortened, with control characters escaped."""
    shown = repr(text)
    return shown if len(shown) <= 120 else f"{shown[:116]}...{shown[-1]}"


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [quoted(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def explained(error: "ValidationError") -> str:
    """Pydantic's findings as one line that names each field and its value."""
    findings = []
    for finding in error.errors(include_url=False)[:3]:
        message = finding["msg"].removeprefix("Value error, ")
        field = ".".join(str(part)[:60] for part in finding["loc"])
        given = "" if finding["type"] == "missing" else f" (got {quoted(finding['input'])})"
        findings.append(f"{field}: {message}{given}" if field else message)
    return "; ".join(findings).encode(errors="backslashreplace").decode()
