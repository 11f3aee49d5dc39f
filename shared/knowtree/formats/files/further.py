"""The columns of a bank that knowtree has no name for, and that may tell an item's difficulty."""

from collections.abc import Iterable

import polars as pl

from knowtree.course import details
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table

_NEVER = (
    *("item", "name", "path", "key", "options", "tolerance", "template", "status"),
    *("p_correct", "answers", "discrimination", "facility", "fold", "split"),
)
"""The first are an item's other fields. The rest come from answers, which a new item has none of,
or divide a bank for a study."""


def further_columns(table: Table, taken: Iterable[str] = ()) -> dict[str, pl.Expr]:
    """By plain header, those that are not among the table's fields or the `taken` headers."""
    unwanted = {*_NEVER, *map(plain, taken), *table.rows.columns, LINE}
    unwanted.update(set(details.FIELDS) - set(details.ATTRIBUTES))
    named = {plain(header): pl.col(at) for at, header in table.others.items()}
    return {name: column for name, column in named.items() if name not in unwanted}
