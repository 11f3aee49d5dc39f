"""Logged grades as rows, from either form in which they are stored."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from knowtree.backends.entries import GRADE_TAG, Entry, grade_of
from knowtree.grades.transcripts import ROWS

_FIELDS = pl.Schema({name: kind for name, kind in ROWS.items() if name != "time"})


def of_entries(students: Iterable[tuple[str, list[Entry]]]) -> pl.DataFrame:
    """A cohort gives few distinct outcomes, so each is read once."""
    names, sizes, own = [], [], []
    for student, its in students:
        names.append(student)
        sizes.append(len(its))
        own += its
    kinds: dict[bytes, int] = {}
    kind = pl.Series([kinds.setdefault(e.outcome, len(kinds)) for e in own], dtype=pl.UInt32)
    schema = {name: ROWS[name] for name in ("course", "grade", "voided")}
    outcomes = pl.DataFrame(list(map(grade_of, kinds)), schema, orient="row")[kind]
    return outcomes.with_columns(
        student=pl.Series(names, dtype=pl.String).gather(np.repeat(np.arange(len(names)), sizes)),
        time=pl.Series([entry.time for entry in own], dtype=pl.Int64),
        id=pl.Series([entry.id for entry in own], dtype=pl.String).str.slice(GRADE_TAG),
        revision=pl.Series([entry.revision for entry in own], dtype=pl.Int64),
    ).select(ROWS.names())


def of_json(lines: bytes) -> pl.DataFrame:
    """From canonical events, one a line."""
    if not lines:
        return pl.DataFrame(schema=ROWS)
    rows = pl.read_ndjson(lines, schema=_FIELDS | {"graded_at": pl.String})
    return rows.with_columns(
        pl.col("revision").fill_null(0),
        pl.col("voided").fill_null(False),
        time=pl.col("graded_at").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ").dt.epoch("us"),
    ).select(ROWS.names())
