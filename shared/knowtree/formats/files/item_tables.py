"""Tables with a row for each item: questions, and the attributes that set points."""

import re
from itertools import repeat
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, ValidationError

from knowtree.contracts.items import Attributes, Question
from knowtree.course.details import LONGEST_FACT, OPTIONS, options_of
from knowtree.errors import KnowtreeError, explained, quoted
from knowtree.formats.files.further import further_columns
from knowtree.formats.tables.cells import amounts, present, shares
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table
from knowtree.items.points import ATTRIBUTES

_TEXTS = [name for name in Question.model_fields if name not in ("options", "about")]
QUESTION_FIELDS = [*_TEXTS, *OPTIONS, "p_correct", "answers"]
POINTS_FIELDS = ["item", *ATTRIBUTES, "points"]
_STRAY = r"((option|choice|answer)_?)?[ab]|(option|choice|answer)_?[12]|options|choices"
_RATERS = {
    "points": re.compile(r"(points_?(rater)?|rater)_?(\d+|(?<=_)[a-z])(_points)?"),
    "seconds": re.compile(r"seconds_?(rater)?_?(\d+|(?<=_)[a-z])|rater_?\d+_seconds"),
}


class Label(NamedTuple):
    p_correct: float
    answers: float | None = None


def read_questions(table: Table) -> list[Question]:
    """One for each of `table.rows`."""
    table.require("item", "stem")
    strays = [name for name in table.others.values() if re.fullmatch(_STRAY, plain(name))]
    if strays and not any(name in table.rows.columns for name in OPTIONS):
        raise KnowtreeError(
            f"{table.source} has no column 'option_a'; if {quoted(strays[0])} is an option, "
            "name each with --column option_a=NAME"
        )
    further = further_columns(table)
    about = table.rows.select(LINE, **further).drop(LINE)
    about = about.with_columns(present(column).str.head(LONGEST_FACT) for column in about)
    facts = about.iter_rows(named=True) if further else repeat({})
    fields = [
        {name: row.get(name) for name in (LINE, *_TEXTS)}
        | {"options": options_of(row), "about": known}
        for row, known in zip(table.rows.iter_rows(named=True), facts, strict=False)
    ]
    return _checked(table, Question, fields)


def read_labels(table: Table) -> list[Label | None]:
    """One for each of `table.rows`; None where the share of right answers is blank."""
    table.require("p_correct")
    _convert(table, "p_correct")
    if "answers" not in table.rows.columns:
        table.rows = table.rows.with_columns(answers=pl.lit(None, pl.String))
    _convert(table, "answers")
    table.reject(pl.col("answers") < 0, "the number of answers is below 0")
    table.raise_problems()
    rows = table.rows.select("p_correct", "answers").rows()
    return [None if p is None or answers == 0 else Label(p, answers) for p, answers in rows]


def read_attributes(table: Table, *, labelled: bool) -> tuple[list[Attributes], list[float | None]]:
    """Each row's attributes, and if `labelled` its points."""
    if "item" not in table.rows.columns and labelled:
        table.rows = table.rows.with_columns(item=pl.col(LINE).cast(pl.String))
    table.require("item")
    for name in ("p_correct", "discrimination", "seconds", *["points"] * labelled):
        if name in table.rows.columns:
            _convert(table, name)
        if name in _RATERS:
            _combine_raters(table, name)
    points: list[float | None] = [None] * len(table.rows)
    if labelled:
        table.require("points")
        table.reject(~pl.col("points").is_between(0, 1e6), "points must be from 0 to a million")
        points = table.rows["points"].to_list()
    given = [table.rows[name] for name in ATTRIBUTES if name in table.rows.columns]
    columns = [present(column) if column.dtype == pl.String else column for column in given]
    fields = table.rows.select(LINE, "item", *columns).to_dicts()
    return _checked(table, Attributes, fields), points


def trimmed_mean(ratings: list[float]) -> float:
    """Of three or more, the highest and the lowest are dropped."""
    return float(np.mean(sorted(ratings)[1:-1] if len(ratings) > 2 else ratings))


def _combine_raters(table: Table, name: str) -> None:
    """The raters' columns fill the cells that the field's own column leaves blank."""
    raters = [at for at, title in table.others.items() if _RATERS[name].fullmatch(plain(title))]
    for at in raters:
        _convert(table, at, table.others[at])
    if raters:
        given = [[r for r in row if r is not None] for row in table.rows.select(raters).rows()]
        means = pl.Series(
            [trimmed_mean(ratings) if ratings else None for ratings in given], dtype=pl.Float64
        )
        column = table.rows[name].fill_null(means) if name in table.rows.columns else means
        table.rows = table.rows.with_columns(column.alias(name))


def _convert(table: Table, name: str, title: str = "") -> None:
    cells = present(table.rows[name])
    table.rows = table.rows.with_columns(cells)
    if name == "p_correct":
        table.convert(name, shares(cells), "p_correct must be from 0 to 1, or end in %, not {}")
    else:
        table.convert(name, amounts(cells), f"{title or name} must be a number, not {{}}")


def _checked[Row: BaseModel](
    table: Table, kind: type[Row], rows: list[dict[str, object]]
) -> list[Row]:
    found = []
    for row in rows:
        line = int(str(row.pop(LINE)))
        try:
            found.append(kind.model_validate({k: v for k, v in row.items() if v is not None}))
        except ValidationError as error:
            table.problems.append((line, explained(error)))
        if row["item"] is None:
            table.problems.append((line, "the item is blank"))
    table.raise_problems()
    if not found:
        raise KnowtreeError(f"{table.source} has no rows")
    return found
