"""Logged grades as rows."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from knowtree.evidence.entries import GRADE_TAG, Entry, unpack_outcome
from knowtree.grades.transcripts import ROWS


def of_entries(students: Iterable[tuple[str, list[Entry]]]) -> pl.DataFrame:
    """A cohort gives few distinct outcomes, so each is read once."""
    names, sizes, entries = [], [], []
    for student, graded in students:
        names.append(student)
        sizes.append(len(graded))
        entries += graded
    kinds: dict[bytes, int] = {}
    kind = pl.Series([kinds.setdefault(e.outcome, len(kinds)) for e in entries], dtype=pl.UInt32)
    schema = {name: ROWS[name] for name in ("course", "grade", "voided")}
    outcomes = pl.DataFrame(list(map(_grade_of, kinds)), schema, orient="row")[kind]
    return outcomes.with_columns(
        student=pl.Series(names, dtype=pl.String).gather(np.repeat(np.arange(len(names)), sizes)),
        time=pl.Series([entry.time for entry in entries], dtype=pl.Int64),
        id=pl.Series([entry.id for entry in entries], dtype=pl.String).str.slice(GRADE_TAG),
        revision=pl.Series([entry.revision for entry in entries], dtype=pl.Int64),
    ).select(ROWS.names())


def _grade_of(outcome: bytes) -> tuple[str, str | None, bool]:
    """The course, the grade, and whether it is voided."""
    said = unpack_outcome(outcome)
    return said.node, said.detail, said.voided
