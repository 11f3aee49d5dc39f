"""From rows of grades, out of a file or the log, to one value for each student and course."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from knowtree import limits
from knowtree.compiled import Array
from knowtree.errors import LimitError
from knowtree.grades.scales import UNREADABLE, Scale

Retakes = Literal["last", "first", "best"]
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
    if "id" in rows.columns:
        event = pl.struct("student", "course", "id")
        shared = rows.select(event.hash().is_duplicated() & pl.col("id").is_not_null()).to_series()
        if shared.any():
            ranked = rows.filter(shared).sort("revision", "voided", -pl.col("time"), "grade")
            rows = pl.concat([rows.filter(~shared), ranked.filter(event.is_last_distinct())])
        rows = rows.filter(~pl.col("voided"))
    rows = rows.drop_nulls("grade")
    if "time" not in rows.columns:
        return rows
    retaken = rows.select(pl.struct("student", "course").hash().is_duplicated()).to_series()
    order = [name for name in ("time", "id") if name in rows.columns]
    return pl.concat([rows.filter(~retaken), rows.filter(retaken).sort(order, maintain_order=True)])


def by_course(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {part["course"][0]: part for part in standing(rows).partition_by("course")}


def tabulate(
    students: pl.Series,
    parts: Mapping[str, pl.DataFrame],
    scales: Sequence[Scale],
    retakes: Retakes,
) -> Transcripts:
    """A withdrawal from a retake leaves the earlier grade standing."""
    if len(students) * len(scales) > limits.GRADE_CELLS:
        raise LimitError(
            f"{len(students):,} students by {len(scales):,} courses are over the limit of "
            f"{limits.GRADE_CELLS:,} cells"
        )
    table, unread = np.full((len(students), len(scales)), np.nan), []
    numbering = pl.Enum(students)
    for column, scale in enumerate(scales):
        if (part := parts.get(scale.course)) is None:
            continue
        values = scale.read(part["grade"])
        unread.append(part.filter(values == UNREADABLE))
        counts = np.flatnonzero(np.isfinite(values))
        if retakes != "last":
            counts = counts[::-1] if retakes == "first" else counts[np.argsort(values[counts])]
        # Where an index repeats, the last value is assigned (NumPy, "Indexing on ndarrays").
        owner = part["student"].cast(numbering).to_physical().to_numpy()
        table[owner[counts], column] = values[counts]
    return Transcripts(students, table, joined(unread))


def joined(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(list(parts) or [pl.DataFrame(schema=ROWS)])
