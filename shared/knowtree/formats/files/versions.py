"""Settles the rows of an answers table that share an id, by the rule that the server uses."""

import polars as pl

from knowtree.contracts.events import Answer
from knowtree.course.tree import Course
from knowtree.evidence.entries import entry_of
from knowtree.evidence.rules import precedence
from knowtree.formats.files.answer_rows import event_of
from knowtree.formats.files.answers import is_voided
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.source import notes


def settle(rows: pl.DataFrame, course: Course) -> pl.DataFrame:
    """Null the marks of each row that is a duplicate or has been replaced.

    Such a row also takes its standing version's time, if that is earlier, so that it is never
    predicted from itself.
    """
    if rows["id"].null_count() == len(rows):
        return rows.drop("id")
    voided = is_voided(rows)
    maybe_shared = pl.struct("student", "id").hash().is_duplicated() & pl.col("id").is_not_null()
    shared = rows.with_row_index("row").filter(maybe_shared, pl.col("marks").is_not_null() | voided)
    distinct = shared.unique(pl.exclude("row", LINE), keep="first")
    revision = pl.col("revision").fill_null(0) if "revision" in rows.columns else pl.lit(0)
    distinct = distinct.with_columns(revision=revision)
    newest = distinct.filter(pl.col("revision") == pl.col("revision").max().over("student", "id"))
    contested = newest.select(pl.struct("student", "id").is_duplicated()).to_series()
    settled = _winners(newest.filter(contested), course)
    standing = newest.filter(~contested | newest["row"].is_in(settled))
    standing = standing.select("student", "id", winner="row", then="time")
    lost = shared.join(standing, ["student", "id"]).filter(pl.col("row") != pl.col("winner"))
    return rows.with_columns(
        rows["marks"].scatter(lost["row"], None),
        rows["time"].scatter(
            lost["row"], lost.select(pl.min_horizontal("time", "then")).to_series()
        ),
    )


def _winners(contested: pl.DataFrame, course: Course) -> list[int]:
    best: dict[tuple[str, str], tuple[tuple[object, ...], int]] = {}
    for row in contested.iter_rows(named=True):
        answer = Answer.model_validate(event_of(row, course))
        entry = (precedence(entry_of(answer), course), row["row"])
        name = (answer.student, answer.id)
        best[name] = max(entry, best.get(name, entry))
    if best:
        notes.warning(
            "%s answers have rows that disagree under one id and revision", f"{len(best):,}"
        )
    return [row for _, row in best.values()]
