"""Times as people and spreadsheets write them. One with no zone is in UTC."""

import polars as pl

from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.tables.cells import number
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table

_EITHER_ORDER = r"^(\d{1,2})[/-](\d{1,2})[/-](?:\d{4}|\d{2})\b"
_COMPACT_DATE = r"^(20\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_COMPACT_CLOCK = r"[T _]?([0-2]\d)([0-5]\d)"
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p")
DAY = 86_400_000_000
_SPREADSHEET_EPOCH = 25_569


def read_times(table: Table, name: str) -> None:
    """Turn a column into microseconds since 1970."""
    cells = table.rows[name]
    # Polars reads a spelling of fixed width three times as fast.
    times = _parsed(cells, "%Y-%m-%dT%H:%M:%SZ" if (cells.str.len_bytes() == 20).all() else "%+")
    if times.null_count() > cells.null_count():
        texts = cells.filter(times.is_null()).unique().drop_nulls()
        found = _spelled(texts, _day_comes_first(table, name, texts))
        times = times.fill_null(
            cells.replace_strict(texts, found, default=None, return_dtype=pl.Int64)
        )
    table.convert(name, times, f"{name} {{}} is not a time such as 2026-05-04T09:30:00Z")


def _spelled(texts: pl.Series, day_first: bool) -> pl.Series:
    tidy = (
        texts.str.normalize("NFKC")
        .str.replace(r"^\p{L}+day,? |^(Mon|Tue|Wed|Thu|Fri|Sat|Sun),? ", "")
        .str.replace(_COMPACT_DATE + _COMPACT_CLOCK + r"([0-5]\d)(Z?)$", "$1-$2-$3 $4:$5:$6$7")
        .str.replace(_COMPACT_DATE + _COMPACT_CLOCK + "$", "$1-$2-$3 $4:$5")
        .str.replace(_COMPACT_DATE + "$", "$1-$2-$3")
        .str.replace(r"(\d)T(\d)", "$1 $2")
        .str.replace_all(r",? +", " ")
        .str.replace(r" ?(Z|UTC|GMT)$", "+00:00")
        .str.replace(r"(:\d\d(?:\.\d+)?|[AaPp][Mm]) (?:UTC|GMT)?([+-]\d\d)", "$1$2")
        .str.replace(r"^(\d{1,2})[./-](\d{1,2})[./-](\d\d)\b", "$1/$2/20$3")
    )
    slashed = "%d/%m/%Y" if day_first else "%m/%d/%Y"
    dotted = texts.str.contains(r"^\d{1,2}\.\d{1,2}\.\d\d")
    tidy = tidy.str.replace(r"^(\d{1,4})[./-](\d{1,2})[./-](\d{1,4})\b", "$1/$2/$3")
    tidy = tidy.zip_with(~dotted, tidy.str.replace(r"^(\d+)/(\d+)/", "$1.$2."))
    year_first = tidy.str.contains(r"^\d{4}/")
    times = tidy.to_frame().select(_counted(number(pl.first()))).to_series()
    for date in ("%Y/%m/%d", slashed, "%d.%m.%Y", "%d %B %Y", "%B %d %Y", "%d-%b-%Y"):
        for clock in (*_CLOCKS, *(clock + "%#z" for clock in _CLOCKS), ""):
            open_ = (times.is_null() & (year_first == date.startswith("%Y"))).arg_true()
            if len(open_):
                times.scatter(open_, _parsed(tidy.gather(open_), date + clock))
    return times


def _parsed(texts: pl.Series, spelling: str) -> pl.Series:
    """A year before 1900 is a two-digit year misread."""
    times = texts.str.to_datetime(
        spelling, time_unit="us", time_zone="UTC", strict=False, cache=False
    )
    return times.set(times.dt.year() < 1900, None).dt.epoch("us")


def _counted(count: pl.Expr) -> pl.Expr:
    """Spreadsheet days, and seconds, milliseconds or microseconds since 1970, by their size."""
    return (
        pl.when(count.is_between(30_000, 80_000))
        .then(((count - _SPREADSHEET_EPOCH) * DAY).round_sig_figs(13))
        .when(count.is_between(1e8, 1e10))
        .then(count * 1e6)
        .when(count.is_between(1e11, 1e13))
        .then(count * 1e3)
        .when(count.is_between(1e14, 1e16))
        .then(count)
        .round()
        .cast(pl.Int64)
    )


def _day_comes_first(table: Table, name: str, texts: pl.Series) -> bool:
    if table.reading.date_order:
        return table.reading.date_order == "dmy"
    parts = texts.str.extract_groups(_EITHER_ORDER).struct.unnest().cast(pl.Int32)
    first, second = parts.get_columns()
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (first != second).any():
        doubtful = pl.col(name).is_in(texts.filter(first != second).implode())
        line, text = table.rows.filter(doubtful).select(LINE, name).row(0)
        raise KnowtreeError(
            f"{table.source}, line {line}: {quoted(text)} could have the day or the month first; "
            "say which with --date-order dmy or --date-order mdy"
        )
    return day_first
