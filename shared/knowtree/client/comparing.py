"""Compares a table's events with those that the server holds for its students."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl
from pydantic import ValidationError

from knowtree.client import Client
from knowtree.contracts.events import Enrolment, Event
from knowtree.contracts.queries import HeldQuery
from knowtree.errors import UnavailableError
from knowtree.formats.files import outgoing, resending, sittings
from knowtree.formats.files.outgoing import Outgoing
from knowtree.formats.files.resending import Placed, Row
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

_ROWS_AT_ONCE = 100_000
_DAY = 86_400_000_000
_PLACED = {
    "number": pl.UInt32,
    "fate": pl.String,
    "id": pl.String,
    "revision": pl.Int64,
    "time": pl.Int64,
    "attempt": pl.String,
}


def compare(server: Client, table: Table, course: str | None, draft: Outgoing) -> None:
    """Give each of the draft's rows its `fate`, and the id, revision and time that go with that.

    A student whose events cannot be read keeps their rows as they are, with the fate `unchecked`.
    """
    rows = draft.rows.with_row_index("number")
    changes, unseen, is_away = [pl.DataFrame(schema=_PLACED)], list[str](), False
    for part in _parts(rows):
        students = part["student"].unique(maintain_order=True).to_list()
        try:
            held, hidden = ([], students) if is_away else server.held(_query(draft, course, part))
        except UnavailableError:
            held, hidden, is_away = [], students, True
        unseen += hidden
        found = _placed(draft, part, held, table)
        changes.append(pl.DataFrame(found, _PLACED, orient="row"))
    fate = pl.when(pl.col("student").is_in(unseen)).then(pl.lit("unchecked"))
    rows = rows.with_columns(fate=fate.otherwise(pl.lit("new")))
    changed = pl.concat(changes).select(name for name in _PLACED if name in rows.columns)
    draft.rows = (
        rows.update(changed, on="number").drop("number") if len(changed) else rows.drop("number")
    )
    if unseen:
        why = "the server cannot read them just now" if is_away else "this token may not read them"
        notes.warning(
            "%s: not compared with the students' stored events, since %s", table.source, why
        )


def _parts(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Of whole students, and of about one size."""
    parts = -(-len(rows) // _ROWS_AT_ONCE)
    if parts:
        part = pl.col("student").hash() % parts
        yield from rows.with_columns(part=part).partition_by("part", include_key=False)


def _query(draft: Outgoing, course: str | None, rows: pl.DataFrame) -> HeldQuery:
    """Only the events that these rows could be."""
    students = rows["student"].unique(maintain_order=True).to_list()
    query = HeldQuery.model_validate({"kind": draft.kind.kind, "course": course, "students": []})
    query.students = students  # The client asks for a few thousand at a time.
    if draft.kind is Enrolment or rows["is_named"].any():
        return query
    if rows["undated"].any():
        return query.model_copy(update={"undated": bool(rows["undated"].all())})
    earliest, latest = rows.select(low=pl.min("time") - _DAY, high=pl.max("time") + _DAY).row(0)
    return query.model_copy(update={"between": (earliest, latest)})


def _placed(
    draft: Outgoing, rows: pl.DataFrame, held: Sequence[Event], table: Table
) -> list[Placed]:
    held_by_student = defaultdict(list)
    for event in held:
        held_by_student[event.student].append(event)
    known = rows.filter(pl.col("student").is_in(list(held_by_student)))
    with_ids: dict[str, list[Row]] = defaultdict(list)
    undated: dict[str, list[Row]] = defaultdict(list)
    for row in _rows(draft, known):
        group = undated if row.event.undated and not row.is_named else with_ids
        group[row.event.student].append(row)
    saved, is_named = outgoing.saved_time(table), bool(table.reading.sitting)
    found = sittings.reconciled(undated, held_by_student, saved, is_named)
    for student, own_rows in with_ids.items():
        if draft.kind is Enrolment:
            found += resending.enrolments(own_rows, held_by_student[student])
        else:
            found += resending.by_id(own_rows, held_by_student[student], saved)
    return found


def _rows(draft: Outgoing, rows: pl.DataFrame) -> Iterator[Row]:
    """In order of time. One that is no valid event is left for the server to refuse."""
    for row in rows.sort("time", maintain_order=True).iter_rows(named=True):
        with suppress(ValidationError):
            event = draft.kind.model_validate(draft.fields_of(row))
            yield Row(
                row["number"], event, row.get("is_named", False), row.get("is_versioned", False)
            )
