"""DataShop's student-step and transaction exports. An item is one step of one problem."""

import polars as pl

from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table

_STUDENT, _PROBLEM, _STEP = "anon_student_id", "problem_name", "step_name"
_OUTCOME = ("correct_first_attempt", "first_attempt", "outcome")
_TIME = ("first_transaction_time", "time", "step_start_time", "step_end_time")
_DURATION = ("step_duration_(sec)", "duration_(sec)")


def is_export(table: Table) -> bool:
    return all(table.find(name) for name in (_STUDENT, _PROBLEM, _STEP))


def as_answers(table: Table) -> None:
    """A tutor gives feedback and takes another try, so its answers are practice."""
    table.layout = "DataShop's export, with a row for each step"
    _take_item(table)
    sources = {
        "student": [_STUDENT],
        "correct": _OUTCOME,
        "answered_at": _TIME,
        "duration": _DURATION,
    }
    for name, headers in sources.items():
        if name not in table.rows.columns:
            table.take(name, table.find(*headers))
    table.skip(pl.col("item").is_null(), "of no problem")
    if "mode" not in table.rows.columns:
        table.rows = table.rows.with_columns(mode=pl.lit("practice"))
    table.others = {at: name for at, name in table.others.items() if _is_model(name)}


def as_course(table: Table) -> None:
    """A step's competencies are its knowledge components, in the export's first model."""
    _take_item(table)
    if "path" not in table.rows.columns:
        table.take("path", next((at for at, name in table.others.items() if _is_model(name)), None))
    table.require("path")
    table.rows = table.rows.drop_nulls("item")


def _take_item(table: Table) -> None:
    if "item" not in table.rows.columns:
        table.take("item", table.find(_PROBLEM), table.find(_STEP))


def _is_model(header: str) -> bool:
    return plain(header).startswith(("kc(", "kc_("))
