"""When each row of an answers table was given, as the column `time`, in microseconds."""

import time

import polars as pl

from knowtree import limits
from knowtree.contracts.events import MICROSECOND
from knowtree.formats.tables import cells
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes
from knowtree.formats.tables.times import read_times

_NUMBERED_ATTEMPT = r"^(\D*)(\d{1,3})(?:st|nd|rd|th|\.0)?(\D*)$"
"""A longer number is an id, which says nothing of order."""


def read_order(table: Table) -> None:
    """The time decides, then the attempt's number, then `sequence`, and then the row.

    Rows that only these put in order are a microsecond apart. `answered_at` is left as it was
    written, and is there only if the answers have times.
    """
    if "sequence" in table.rows.columns:
        table.reject(pl.col("sequence").is_null(), "the sequence is blank")
        table.convert("sequence", cells.number(pl.col("sequence")), "sequence {} is not a number")
    has_times = "answered_at" in table.rows.columns and table.rows["answered_at"].count() > 0
    date = table.reading.date
    if has_times and date:
        notes.warning("%s has times of its own, so --date is not used", table.source)
    if has_times:
        _read_dates(table)
        table.rows = table.rows.with_columns(time=pl.col("answered_at") + _delays(table.rows))
        return
    table.rows = table.rows.drop("answered_at", strict=False)
    table.rows = table.rows.with_columns(time=_places(table.rows))
    if date:
        table.rows = table.rows.with_columns(answered_at=pl.lit(date))
        _read_dates(table)
        place = pl.col("time").rank("dense").over("student").cast(pl.Int64) - 1
        table.rows = table.rows.with_columns(time=pl.col("answered_at") + place)


def _read_dates(table: Table) -> None:
    table.reject(pl.col("answered_at").is_null(), "answered_at is blank, though other rows have it")
    read_times(table, "answered_at")
    latest = time.time() * 1e6 + limits.CLOCK_SKEW / MICROSECOND
    table.reject(pl.col("answered_at") > latest, "answered_at is in the future")


def _places(rows: pl.DataFrame) -> pl.Series:
    """Each undated row's place in time. Versions of one answer take the first one's."""
    place = pl.int_range(pl.len(), dtype=pl.Int64)
    keys = _keys(rows, ["student"])
    if keys:
        place = pl.arg_sort_by(keys, maintain_order=True).arg_sort().cast(pl.Int64)
    placed = rows.select("student", "id", place=place)
    if rows["id"].count() == 0:
        return placed["place"]
    first = pl.col("place").min().over("student", "id")
    return placed.select(pl.when(pl.col("id").is_null()).then("place").otherwise(first)).to_series()


def _delays(rows: pl.DataFrame) -> pl.Expr:
    """Microseconds that put a student's rows of one instant in order."""
    instant = ["student", "answered_at"]
    keys = _keys(rows, instant)
    if not keys:
        return pl.lit(0)
    return pl.struct(keys).rank("dense").over(instant).cast(pl.Int64) - 1


def _keys(rows: pl.DataFrame, among: list[str]) -> list[pl.Expr]:
    """What orders the rows that are alike in the columns `among`, if their places do not."""
    keys = [pl.col("sequence")] if "sequence" in rows.columns else []
    if rows["attempt"].has_nulls() or (not keys and _only_rise(rows, among)):
        return keys
    numbers = _attempt_numbers(rows["attempt"])
    if numbers is None:
        return keys
    numbered = rows.select(*keys, "node", group=pl.struct(among).hash(), number=numbers)
    disordered = _disordered(numbered.sort(keys, maintain_order=True) if keys else numbered)
    if disordered.is_empty():
        return keys
    is_disordered = numbered["group"].is_in(disordered.implode())
    return [pl.lit((numbers * is_disordered).alias("number")), *keys]


def _only_rise(rows: pl.DataFrame, among: list[str]) -> bool:
    """Whether each group's rows are together, with attempts that are in order or not numbered.

    That is the usual case, and the rows at which something changes are enough to show it.
    """
    starts_group = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift()) for name in among
    )
    starts_attempt = pl.col("attempt") != pl.col("attempt").shift()
    firsts = rows.select(*among, "attempt", is_first=starts_group).filter(
        pl.col("is_first") | starts_attempt
    )
    numbers = _attempt_numbers(firsts["attempt"])
    if numbers is None:
        return True
    groups = firsts.filter("is_first").select(among).hash_rows()
    rises = firsts["is_first"] | (numbers >= numbers.shift())
    return rises.all() and groups.n_unique() == len(groups)


def _attempt_numbers(attempts: pl.Series) -> pl.Series | None:
    """The numbers of attempts such as `attempt 2`, if all have one, under one spelling."""
    texts = attempts.unique()
    parts = texts.str.to_lowercase().str.extract_groups(_NUMBERED_ATTEMPT).struct.unnest()
    before, number, after = parts.get_columns()
    if len(texts) < 2 or number.has_nulls() or (before.str.strip_chars() + after).n_unique() > 1:
        return None
    numbers = number.cast(pl.Int32, strict=False)
    return None if numbers.has_nulls() else attempts.replace_strict(texts, numbers)


def _disordered(numbered: pl.DataFrame) -> pl.Series:
    """The groups whose rows are not in the order of their attempts.

    A number that counts tries at each item goes down at the next item, and that is no disorder.
    """
    number = pl.col("number")
    signs = (number < number.cum_max().over("group", "node")) | (
        number < number.first().over("group")
    )
    if "sequence" in numbered.columns:  # It starts again with each attempt.
        signs |= number != number.first().over("group", "sequence")
    return numbered.filter(signs)["group"].unique()
