"""Sends a table to the server in batches, and gathers a result for each row."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import polars as pl
from pydantic_core import to_json

from knowtree import limits
from knowtree.client import Client
from knowtree.client.ingest import batched
from knowtree.errors import KnowtreeError, LimitError, NotFoundError
from knowtree.files import answer_rows, labels, outgoing, rosters, transcripts
from knowtree.files.stored import parse_model
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table

FIELDS = {
    "answer": answer_rows.FIELDS,
    "label": labels.FIELDS,
    "grade": transcripts.FIELDS,
    "enrolment": rosters.FIELDS,
}
_EVENTS = {
    "answer": outgoing.answer_events,
    "label": outgoing.label_events,
    "enrolment": outgoing.enrolment_events,
}
_RESULTS = {LINE: pl.Int64, "status": pl.String, "reason": pl.String}


def send_table(
    server: Client,
    table: Table,
    course: str | None,
    kind: str,
    progress: Callable[[str], None] = lambda _: None,
) -> pl.DataFrame:
    """line, status and reason. A bad row is rejected, and its neighbours are sent."""
    if table.rows.is_empty() and not table.problems:
        raise KnowtreeError(f"{table.source} has no rows")
    results = [pl.DataFrame(schema=_RESULTS)]
    parts = (
        [outgoing.grade_events(table)] if kind == "grade" else _events(server, table, course, kind)
    )
    for events in parts:
        for result in _results(server, kind, _batches(events, table)):
            results.append(result)
            progress(f"Sent {sum(map(len, results)):,} {kind}s")
    refused = [(line, "rejected", reason) for line, reason in table.problems]
    return pl.concat([*results, pl.DataFrame(refused, _RESULTS, orient="row")]).sort(
        LINE, maintain_order=True
    )


def _events(
    server: Client, table: Table, course: str | None, kind: str
) -> Iterator[outgoing.Events]:
    for id_, part in _by_course(server, table, course):
        try:
            tree = parse_model(
                server.model_file(id_, parameters=False), "the server's model"
            ).course
        except NotFoundError as error:
            if part is table:
                raise
            part.reject(pl.col(LINE) > 0, str(error))
            continue
        yield _EVENTS[kind](part, tree)


def _by_course(server: Client, table: Table, course: str | None) -> list[tuple[str, Table]]:
    if course or "course" not in table.rows.columns or table.rows["course"].is_null().all():
        return [(course or server.only_course(), table)]
    table.reject(pl.col("course").is_null(), "the course is blank")
    parts = table.rows.partition_by("course")
    return [(rows["course"][0], replace(table, rows=rows)) for rows in parts]


def _batches(
    events: Iterable[tuple[int, object]], table: Table
) -> Iterator[tuple[list[int], list[bytes]]]:
    lines: list[int] = []

    def bodies() -> Iterator[bytes]:
        for line, event in events:
            try:
                limits.check_event(body := to_json(event))
            except LimitError as error:
                table.problems.append((line, str(error)))
                continue
            lines.append(line)
            yield body

    for batch in batched(bodies()):
        yield lines, batch
        lines = []


def _results(
    server: Client, kind: str, batches: Iterator[tuple[list[int], list[bytes]]]
) -> Iterator[pl.DataFrame]:
    """One batch is in flight while the next is made, so a file's rows are logged in order."""

    def post(lines: list[int], bodies: list[bytes]) -> pl.DataFrame:
        receipts = server.submit_json(kind, bodies)
        columns = [lines, [r["status"] for r in receipts], [r.get("reason") for r in receipts]]
        return pl.DataFrame(columns, _RESULTS, orient="col")

    with ThreadPoolExecutor(1) as sender:
        sent = None
        for batch in chain(batches, [None]):
            done = sent.result() if sent else None
            sent = sender.submit(post, *batch) if batch else None
            if done is not None:
                yield done
