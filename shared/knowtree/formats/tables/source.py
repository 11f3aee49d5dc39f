"""A user's file, and how to read it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import charset_normalizer

from knowtree.errors import KnowtreeError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
notes = logging.getLogger("knowtree")
_collecting = ContextVar[list[str] | None]("notes", default=None)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """This context's notes go to the list, and not to the log: they may name students."""
    found = list[str]()
    token = _collecting.set(found)
    try:
        yield found
    finally:
        _collecting.reset(token)


def _is_logged(record: logging.LogRecord) -> bool:
    found = _collecting.get()
    if found is not None:
        found.append(record.getMessage())
    return found is None


notes.addFilter(_is_logged)


@dataclass(frozen=True)
class Reading:
    """What a file does not say of itself. Each field is an option of the commands."""

    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """The file's own name for a column, or [] for none. `path`, `item`, `student` and `course`
    may be several, outermost first."""
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    ignore: Sequence[str] = ()
    """Columns to pass over."""
    missing: Sequence[str] = ()
    """Codes that stand for a blank mark, response or grade."""
    cells: Literal["marks", "responses"] | None = None
    """What a matrix holds."""
    out_of: float | None = None
    """What a wholly right answer scores."""
    sitting: str | None = None
    """A name for the sitting of a file with no times. Files under one name are one sitting."""
    date: str | None = None
    """When the answers of a file with no times were given."""
    quiz: str | None = None
    """The quiz that a report is of, where the file's name does not say."""
    match: Mapping[str, str] = field(default_factory=dict)
    """The item that each of a report's questions is, by its number; "" leaves it out."""
    by_position: str | None = None
    """A topic or competency whose items are a report's questions, in order; "" for the course."""


def with_parts(names: Sequence[str]) -> list[str]:
    """`a,b` may be one name or two, and so stands for all three."""
    return list(filter(None, (part.strip() for name in names for part in (name, *name.split(",")))))


@dataclass(frozen=True)
class Source:
    """`content` stands in for the file at `path` where there is none, as with an upload."""

    path: Path
    reading: Reading = field(default_factory=Reading)
    content: bytes | None = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def data(self) -> bytes:
        try:
            data = self.path.read_bytes() if self.content is None else self.content
        except OSError as error:
            raise KnowtreeError(f"cannot read {self.path}: {error.strerror}") from error
        if not data or data.isspace():
            raise KnowtreeError(f"{self.path} is empty")
        return data

    def text(self) -> str:
        chosen = self.reading.encoding
        matches = charset_normalizer.from_bytes(
            self.data(), cp_isolation=[chosen] if chosen else _ENCODINGS, threshold=1.0
        )
        # Bytes are almost never valid UTF-8 by chance, however odd its text looks.
        match = min(matches, key=lambda candidate: candidate.encoding != "utf_8", default=None)
        if match is None or not (chosen or match.encoding == "utf_8" or match.chaos <= 0.2):
            raise KnowtreeError(
                f"{self.path} is not text in {chosen or 'a common encoding'}: "
                "save it as UTF-8, or name its encoding with --encoding"
            )
        if not (chosen or match.encoding.startswith("utf")):
            notes.warning(
                "%s was read as %s; if names look wrong, use --encoding", self.path, match.encoding
            )
        return str(match)
