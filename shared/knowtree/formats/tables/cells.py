"""Numbers and yes-or-no values as people write them. Text that means neither becomes null."""

from collections.abc import Sequence

import polars as pl

_YES = (
    "true",
    "t",
    "yes",
    "y",
    "right",
    "correct",
    "mastered",
    "wahr",
    "vrai",
    "истина",
    "да",
    "是",
)
_NO = (
    "false",
    "f",
    "no",
    "n",
    "wrong",
    "incorrect",
    "not_mastered",
    "not mastered",
    "falsch",
    "faux",
    "ложь",
    "нет",
    "否",
)
_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
_FRACTION = r"^([\d.,]+) ?/ ?([\d.,]+)$"
_MISSING = ["na", "n/a", "#n/a", "null", "-", "."]


def present(cells: pl.Series, codes: Sequence[str] = (), keep: Sequence[str] = ()) -> pl.Series:
    """Null for these `codes`, and for the marks that statistics packages write in place of a blank.

    Those in `keep` stay, unless they are among the `codes`. Never used on ids.
    """
    texts = cells.unique().drop_nulls()
    missing = texts.filter(is_missing(texts, codes) & ~texts.is_in(list({*keep} - {*codes})))
    return cells.replace(missing, None) if len(missing) else cells


def is_missing(texts: pl.Series, codes: Sequence[str] = ()) -> pl.Series:
    return texts.str.to_lowercase().is_in([*_MISSING, *(code.lower() for code in codes)])


def number(cell: pl.Expr) -> pl.Expr:
    value = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.when(value.is_finite()).then(value)


def amounts(cells: pl.Series) -> pl.Series:
    """Numbers that may have thousands marked. `1,200` is read as the column's other cells show."""
    text = pl.first().str.replace_all(r"[\s'’]", "")
    if cells.str.contains(r",\d{3}[.,]|\.(\d\d?|\d{4,})$").any():
        text = text.str.replace_all(r",(\d{3})\b", "$1")
    elif cells.str.contains(r"\.\d{3}[.,]|,(\d\d?|\d{4,})$").any():
        text = text.str.replace_all(r"\.(\d{3})\b", "$1")
    else:
        text = pl.when(~text.str.contains(r"^[1-9]\d{0,2},\d{3}$")).then(text)
    return cells.to_frame().select(number(text)).to_series()


def case_twins(ids: pl.Series, most: int = 3) -> list[list[str]]:
    """Pairs of these distinct ids that may be one id typed twice."""
    groups = (
        ids.sort()
        .to_frame("id")
        .group_by(key=pl.col("id").str.to_lowercase(), maintain_order=True)
        .agg("id")
    )
    return groups["id"].filter(groups["id"].list.len() > 1).list.head(2).head(most).to_list()


def shares(cells: pl.Series) -> pl.Series:
    """From 0 to 1: a number, a percentage, a fraction such as 3/4, or a word for yes or no."""
    texts = cells.unique().drop_nulls()
    text = pl.first().str.normalize("NFKC").str.to_lowercase()
    percent = number(text.str.extract(r"^(.*?)\s*%$")) / 100
    above, below = (number(text.str.extract(_FRACTION, part)) for part in (1, 2))
    value = pl.coalesce(
        number(text), percent, above / below, text.replace_strict(_WORDS, default=None)
    )
    values = texts.to_frame().select(pl.when(value.is_between(0, 1)).then(value.abs())).to_series()
    return cells.replace_strict(texts, values, default=None, return_dtype=pl.Float64)


def truth_of(word: str) -> bool | None:
    """What a word such as `T` or `no` says. None for any other text, digits included."""
    value = _WORDS.get(word.lower())
    return None if value is None else bool(value)


def truths(cells: pl.Series) -> pl.Series:
    return shares(cells).replace_strict(
        {0.0: False, 1.0: True}, default=None, return_dtype=pl.Boolean
    )
