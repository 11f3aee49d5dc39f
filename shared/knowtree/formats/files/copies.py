"""Finds an answer that a log has written more than once, as for each of its skills."""

from collections.abc import Sequence

import polars as pl

from knowtree.course.tree import Course
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table, joined
from knowtree.formats.tables.source import notes
from knowtree.formats.tables.times import DAY

SKILL_HEADERS = ("path", "skill", "competency", "kc", "topic", "subtopic", "standard", "tag")


def read_skills(table: Table) -> None:
    """Keep, as `skill`, whatever the table says of the skill that each row is listed under."""
    mapped = table.reading.columns.get("path", ())
    stated = set(map(plain, [mapped] if isinstance(mapped, str) else mapped))
    found = [
        at
        for at, header in table.others.items()
        if plain(header) in stated or plain(header).replace("(", "_").split("_")[0] in SKILL_HEADERS
    ]
    if found:
        table.rows = table.rows.with_columns(skill=joined("path", found))


def drop_copies(table: Table, course: Course) -> None:
    """Null the marks of each copy. It takes its original's time, so that it is not predicted
    from itself."""
    rows = table.rows.with_row_index("row")
    moment = [name for name in ("answered_at", "sequence") if name in rows.columns]
    said = [name for name in ("marks", "response", "revision") if name in rows.columns]
    found = []
    if "skill" in rows.columns:
        found.append(_under_other_skills(rows, ["student", "node", "attempt", *moment, *said]))
    if moment:
        found.append(_at_one_moment(rows, course, moment, said))
    table.rows = table.rows.drop("skill", "sequence", strict=False)
    if not found or (copies := pl.concat(found).unique("row")).is_empty():
        return
    notes.warning("%s: rows that list one answer again: %s", table.source, f"{len(copies):,}")
    copies = copies.sort("row")
    table.rows = table.rows.with_columns(
        table.rows["marks"].scatter(copies["row"], None),
        table.rows["time"].scatter(copies["row"], copies["time"]),
    )


def _under_other_skills(rows: pl.DataFrame, answer: list[str]) -> pl.DataFrame:
    """The nth such answer under one skill is the nth under another."""
    listings = rows.select("node", "skill").unique()
    shared_items = listings.filter(pl.col("node").is_duplicated())["node"]
    shared = rows.filter(
        pl.col("node").is_in(shared_items.implode()), pl.col("marks").is_not_null()
    )
    numbered = shared.with_columns(nth=pl.int_range(pl.len()).over(*answer, "skill"))
    originals = numbered.with_columns(pl.col("time").min().over(*answer, "nth"))
    return originals.filter(~pl.struct(*answer, "nth").is_first_distinct()).select("row", "time")


def _at_one_moment(
    rows: pl.DataFrame, course: Course, moment: Sequence[str], said: Sequence[str]
) -> pl.DataFrame:
    """A row that says just what the one before it says, of the same student, item and moment."""
    hashes = rows.select("student", "node", *moment).hash_rows()
    if hashes.n_unique() == len(hashes):
        return rows.select("row", "time").clear()
    tied = rows.filter(hashes.is_duplicated(), pl.col("marks").is_not_null())
    if "sequence" not in moment:  # A template may well be answered twice on one date.
        is_template = pl.col("item").is_in(list(course.templates))
        tied = tied.filter(~is_template | (pl.col("answered_at") % DAY != 0))
    answer = ["student", "node", "attempt", "id", *moment]
    runs = tied.with_columns(run=pl.struct(said).rle_id().over(answer))
    originals = runs.with_columns(pl.col("time").min().over(*answer, "run"))
    return originals.filter(~pl.struct(*answer, "run").is_first_distinct()).select("row", "time")
