"""Finds the header row, and which of its columns hold which field."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from knowtree.course.tree import PATH_SEPARATOR
from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.formats.tables.source import Reading

SEARCHED_ROWS = 50
JOINERS = {"path": PATH_SEPARATOR, "item": " / ", "student": " / ", "course": " "}
"""The fields that may be several columns, and what goes between their cells."""
_NOT_IDS = ("template", "sequence")
"""A `template_id` says which template and not whether, and a `sequence_id` is a problem set."""


def plain(name: str) -> str:
    """A name without the differences of case, width and spacing that people do not mean."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def usual_names(field: str) -> list[str]:
    """The plain headers that mean a field."""
    return [field] if field in _NOT_IDS else [field, f"{field}_id"]


@dataclass(frozen=True)
class Wanted:
    fields: Sequence[str]
    reading: Reading

    def mapped(self, field: str) -> list[str]:
        names = self.reading.columns.get(field, ())
        return [names] if isinstance(names, str) else list(names)

    def spellings(self, field: str) -> list[str]:
        return [*map(plain, self.mapped(field)), *usual_names(field)]

    def best_row(self, rows: Iterable[Sequence[str | None]]) -> tuple[int, int]:
        """The first row that names the most fields: how many, and where. If none names any, it is
        the first of the fullest rows, so that a message lists columns and not a title."""
        known = {name for field in self.fields for name in self.spellings(field)}
        # The corner above a column of row names is often blank.
        cells = [
            [plain(cell or "") for at, cell in enumerate(row) if cell or not at] for row in rows
        ]
        found = [len(known.intersection(row)) for row in cells]
        ranks = found if any(found) else list(map(len, cells))
        return max(found, default=0), ranks.index(max(ranks)) if ranks else 0

    def positions(self, header: Sequence[str], source: str) -> dict[str, list[int]]:
        """One mapping serves all of a command's files, so any of them may use the usual name."""
        names = [plain(name) for name in header]
        taken = {plain(name) for field in self.fields for name in self.mapped(field)}
        taken.update(map(plain, self.reading.ignore))
        positions: dict[str, list[int]] = {}
        for field in self.fields:
            mapped = self.mapped(field)
            if not mapped and field in self.reading.columns:
                continue
            if len(mapped) > 1 and field not in JOINERS:
                raise KnowtreeError(f"{field} can be only one column, not {listed(mapped)}")
            chosen = [n for n in usual_names(field) if n in names and n not in taken][:1]
            missing = [name for name in mapped if plain(name) not in names]
            if missing and not chosen:
                raise KnowtreeError(
                    f"{source} has no column {listed(missing)}; "
                    f"it has {listed(filter(None, header))}"
                )
            if mapped and not missing:
                chosen = [plain(name) for name in mapped]
            for name in chosen:
                if names.count(name) > 1:
                    raise KnowtreeError(f"{source} has two columns named {quoted(name)}")
                positions.setdefault(field, []).append(names.index(name))
        return positions
