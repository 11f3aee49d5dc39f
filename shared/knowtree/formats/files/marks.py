"""The columns `correct` and `score`, as shares from 0 to 1, whatever they are out of."""

import re

import polars as pl

from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

_ROUNDING = 0.0051
"""A report that rounds to two places may show a mark just over its maximum."""
_SAYS_PERCENT = re.compile(r"%|percent|\bpct\b", re.IGNORECASE)


def read_marks(table: Table) -> None:
    """A plain number is points, if anything says what it is out of. Bad rows are rejected."""
    names = [name for name in ("score", "correct") if name in table.rows.columns]
    for name in names:
        texts = table.rows[name].unique().drop_nulls()
        is_blank = cells.is_missing(texts, table.reading.missing)
        if is_blank.any():
            table.rows = table.rows.with_columns(pl.col(name).replace(texts.filter(is_blank), None))
        texts = texts.filter(~is_blank)
        if name != names[0]:
            _read_shares(table, name, texts, 1)
        elif "max_score" in table.rows.columns and (name == "score" or _are_counts(texts)):
            _read_points(table, name, texts)
        else:
            _read_shares(table, name, texts, _out_of(table, name, texts))
    table.rows = table.rows.drop("max_score", strict=False)


def _numbers(texts: pl.Series) -> pl.Series:
    return texts.to_frame().select(cells.number(pl.first().str.normalize("NFKC"))).to_series()


def _are_counts(texts: pl.Series) -> bool:
    return not _numbers(texts).is_in([0.0, 1.0]).all()


def _shares(texts: pl.Series) -> pl.Series:
    """A tutor's `hint` says that the student could not do the step alone."""
    return cells.shares(texts).set(texts.str.to_lowercase() == "hint", 0.0)


def _read_shares(table: Table, name: str, texts: pl.Series, out_of: float) -> None:
    shares = _shares(texts)
    if out_of == 1:
        message = (
            f"{name} {{}} is not 0, 1, a fraction between them, true or false; "
            "if it stands for a blank, say so with --missing"
        )
    else:
        points = _numbers(texts)
        scaled = (points / out_of).clip(0, 1).set(points > out_of + _ROUNDING, None)
        shares = scaled.zip_with(points.is_not_null(), shares)
        message = f"{name} {{}} is not a number up to {out_of:g}"
    table.outcomes = table.outcomes or f"marks out of {out_of:g}"
    table.convert(name, _looked_up(name, texts, shares), message)


def _read_points(table: Table, name: str, texts: pl.Series) -> None:
    """A penalty counts as wrong."""
    table.outcomes = table.outcomes or "points, each out of its own maximum"
    maxima = table.rows["max_score"].unique().drop_nulls()
    maximum = _looked_up("max_score", maxima, _numbers(maxima))
    has_mark = pl.col(name).is_not_null()
    table.reject(has_mark & pl.col("max_score").is_null(), "max_score is blank")
    is_unfit = maximum.is_null() | (maximum < 0)
    table.reject(has_mark & is_unfit, "max_score {} is not a number of points", "max_score")
    table.rows = table.rows.with_columns(pl.when(maximum > 0).then(name))
    points = _looked_up(name, texts, _numbers(texts))
    share = (
        pl.when(points.is_null())
        .then(_looked_up(name, texts, _shares(texts)))
        .when(points <= maximum + _ROUNDING)
        .then((points / maximum).clip(0, 1))
    )
    table.convert(name, share, "the mark {} is not a number up to the question's maximum")


def _looked_up(name: str, texts: pl.Series, values: pl.Series) -> pl.Expr:
    return pl.col(name).replace_strict(texts, values, default=None, return_dtype=pl.Float64)


def _out_of(table: Table, name: str, texts: pl.Series) -> float:
    """What a column with no maxima is out of. Raises if it holds points, and nothing says."""
    if table.reading.out_of is not None:
        if not 0 < table.reading.out_of < 1e9:
            raise KnowtreeError("--out-of must be a number above 0")
        return table.reading.out_of
    numbers = _numbers(texts)
    if not (numbers > 1).any():
        return 1
    given = table.rows.select(LINE, name, points=_looked_up(name, texts, numbers))
    earned = given.filter(pl.col("points") > 0)
    is_named_so = any(map(_SAYS_PERCENT.search, table.columns.get(name, [])))
    if is_named_so or _look_like_percentages(earned["points"]):
        notes.warning("%s: marks are read as out of 100; if not, give --out-of", table.source)
        return 100
    over_one = earned.filter(pl.col("points") > 1)
    # Among points, a 1 is not a right answer, so no row of the column can be trusted.
    if name == "score" and len(over_one) > len(given) // 100:
        line, text, _ = over_one.row(0)
        raise KnowtreeError(
            f"{table.source}, line {line}: the mark {quoted(text)} is over 1. Say what marks are "
            "out of with --out-of, or with a column max_score; or name a code for a blank with "
            "--missing"
        )
    return 1


def _look_like_percentages(earned: pl.Series) -> bool:
    """Most are over 10, and the best are over 60. A lone 99 is more likely a code for a blank."""
    high = earned.filter(earned > 10)
    is_code = high.is_in([77.0, 88.0, 96.0, 97.0, 98.0, 99.0]).all()
    fits = (earned > 60).any() and 100 * (earned > 100).sum() <= len(earned)
    return bool(fits and 2 * len(high) > len(earned) and not is_code)
