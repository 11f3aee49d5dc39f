"""An item's status, as a course file writes it."""

import difflib

import polars as pl

from knowtree.contracts.replies import ItemStatus
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table

_WORDS: dict[str, ItemStatus] = {
    "live": "live",
    "field_test": "field_test",
    "fieldtest": "field_test",
    "retired": "retired",
    "dropped": "dropped",
}
NOT_A_STATUS = "status {} is not live, field_test, retired or dropped"


def status_named(text: str) -> ItemStatus | None:
    return _WORDS.get(plain(text))


def is_meant_as_status(text: str) -> bool:
    """Whether it is one, or a misspelling of one. A bank may use the name for something else."""
    return bool(difflib.get_close_matches(plain(text), _WORDS, 1, 0.8))


def read_statuses(table: Table) -> dict[str, ItemStatus]:
    """By item, from a column `status`. One with only `live` among other words is not ours."""
    column = table.find("status")
    texts = table.rows[column].drop_nulls().unique().to_list() if column else []
    others = [text for text in texts if status_named(text) != "live"]
    if not texts or (others and not any(map(is_meant_as_status, others))):
        return {}
    table.take("status", column)
    named = {text: status_named(text) for text in texts}
    statuses = pl.col("status").replace_strict(named, default=None, return_dtype=pl.String)
    table.convert("status", statuses, NOT_A_STATUS)
    return dict(table.rows.select("item", "status").drop_nulls().rows())
