"""From rows of grades, out of a file or the log, to one value for each student and course."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtree import limits
from knowtree.contracts.grades import Retakes
from knowtree.errors import LimitError, quoted
from knowtree.grades.scales import UNREADABLE, Scale, values_of
from knowtree.numerics.arrays import Array

ROWS = pl.Schema(
    {
        "student": pl.String(),
        "course": pl.String(),
        "grade": pl.String(),
        "time": pl.Int64(),
        "id": pl.String(),
        "revision": pl.Int64(),
        "voided": pl.Boolean(),
    }
)
"""One version of a grade. A file may lack all but the first three."""


class Transcripts(NamedTuple):
    students: pl.Series
    values: Array
    """[students, courses], NaN where there is no grade."""
    unread: pl.DataFrame
    """The rows whose grade is not on its course's scale."""


def standing(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that count, oldest first. Of an id's versions one stands, as with answers."""
    order = [name for name in ("time", "id") if name in rows.columns]
    if order:
        repeats = pl.struct("student", "course").hash().is_duplicated()
        repeated = rows.select(repeats).to_series()
        if repeated.any():
            rows = pl.concat([rows.filter(~repeated), _settled(rows.filter(repeated), order)])
    if "voided" in rows.columns and rows["voided"].any():
        rows = rows.filter(~pl.col("voided"))
    return rows.drop_nulls("grade") if rows["grade"].has_nulls() else rows


def _settled(rows: pl.DataFrame, order: Sequence[str]) -> pl.DataFrame:
    """With no times, the rows keep their order."""
    if "id" in order:
        earlier = [-pl.col("time")] if "time" in order else []
        ranked = rows.with_row_index().sort("revision", "voided", *earlier, "grade")
        stands = pl.struct("student", "course", "id").is_last_distinct() | pl.col("id").is_null()
        rows = ranked.filter(stands).sort("index").drop("index")
    return rows.sort(order, maintain_order=True) if "time" in order else rows


def tabulate(
    students: pl.Series, rows: pl.DataFrame, scales: Sequence[Scale], retakes: Retakes
) -> Transcripts:
    """From `standing` rows. A withdrawal from a retake leaves the earlier grade standing."""
    if len(students) * len(scales) > limits.GRADE_CELLS:
        raise LimitError(
            f"{len(students):,} students by {len(scales):,} courses are over the limit of "
            f"{limits.GRADE_CELLS:,} cells"
        )
    table = np.full((len(students), len(scales)), np.nan)
    if not (len(rows) and scales):
        return Transcripts(students, table, rows.clear())
    column = rows["course"].cast(pl.Enum([s.course for s in scales]), strict=False).to_physical()
    if column.has_nulls():
        rows, column = rows.filter(column.is_not_null()), column.drop_nulls()
    owner = rows["student"].cast(pl.Enum(students)).to_physical().to_numpy()
    values = values_of(scales, column.to_numpy(), rows["grade"])
    counts = np.flatnonzero(np.isfinite(values))
    if retakes != "last":
        counts = counts[::-1] if retakes == "first" else counts[np.argsort(values[counts])]
    # Where an index repeats, the last value is assigned (NumPy, "Indexing on ndarrays").
    table[owner[counts], column.to_numpy()[counts]] = values[counts]
    return Transcripts(students, table, rows.filter(values == UNREADABLE))


def unread_note(unread: pl.DataFrame) -> list[str]:
    """For grades in the log, which cannot be refused, since no scale was known when they came."""
    if unread.is_empty():
        return []
    kinds = unread.select("grade", "course").unique().sort("course", "grade").head(5).rows()
    shown = ", ".join(f"{quoted(grade)} in {quoted(course)}" for grade, course in kinds)
    return [f"{len(unread):,} grades are not on their course's scale and do not count: {shown}"]


def joined(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(list(parts) or [pl.DataFrame(schema=ROWS)])
