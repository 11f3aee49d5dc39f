"""Sends a table to the server in batches, and gathers a result for each row."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import polars as pl
from pydantic_core import to_json

from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError, NotFoundError
from knowtree.files import answer_rows, labels, outgoing
from knowtree.files.stored import parse_model
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table, read_table
from knowtree.tables.source import Source
from knowtree_cli.connection import Connection

_BATCH_EVENTS = 5000
_RESULTS = {LINE: pl.Int64, "status": pl.String, "reason": pl.String}


def send_file(
    server: Connection,
    source: Source,
    course: str | None,
    are_labels: bool,
    progress: Callable[[str], None],
) -> pl.DataFrame:
    """line, status and reason. A bad row is rejected, and its neighbours are sent."""
    table = read_table(source, labels.FIELDS if are_labels else answer_rows.FIELDS)
    if table.rows.is_empty() and not table.problems:
        raise KnowtreeError(f"{table.source} has no rows")
    results = [pl.DataFrame(schema=_RESULTS)]
    path = "labels" if are_labels else "answers"
    for id_, part in _by_course(server, table, course):
        try:
            tree = parse_model(
                server.fetch("GET", "model", course=id_), "the server's model"
            ).course
        except NotFoundError as error:
            if part is table:
                raise
            part.reject(pl.col(LINE) > 0, str(error))
            continue
        events = (outgoing.label_events if are_labels else outgoing.answer_events)(part, tree)
        for result in _results(server, path, _batches(events, table)):
            results.append(result)
            progress(f"Sent {sum(map(len, results)):,} {path}")
    refused = [(line, "rejected", reason) for line, reason in table.problems]
    return pl.concat([*results, pl.DataFrame(refused, _RESULTS, orient="row")]).sort(
        LINE, maintain_order=True
    )


def _by_course(server: Connection, table: Table, course: str | None) -> list[tuple[str, Table]]:
    if course or "course" not in table.rows.columns or table.rows["course"].is_null().all():
        return [(course or server.only_course(), table)]
    table.reject(pl.col("course").is_null(), "the course is blank")
    parts = table.rows.partition_by("course")
    return [(rows["course"][0], replace(table, rows=rows)) for rows in parts]


def _batches(
    events: Iterable[tuple[int, object]], table: Table
) -> Iterator[tuple[list[int], bytes]]:
    lines: list[int] = []
    bodies: list[bytes] = []
    size = 0
    for line, event in events:
        body = to_json(event)
        try:
            limits.check_event(body)
        except LimitError as error:
            table.problems.append((line, str(error)))
            continue
        lines.append(line)
        bodies.append(body)
        size += len(body)
        if len(lines) == _BATCH_EVENTS or size > limits.REQUEST_BYTES // 2:
            yield lines, b"[%b]" % b",".join(bodies)
            lines, bodies, size = [], [], 0
    if lines:
        yield lines, b"[%b]" % b",".join(bodies)


def _results(
    server: Connection, path: str, batches: Iterator[tuple[list[int], bytes]]
) -> Iterator[pl.DataFrame]:
    """One batch is in flight while the next is made, so a file's rows are logged in order."""

    def post(lines: list[int], body: bytes) -> pl.DataFrame:
        receipts = server.call("POST", path, body)["results"]
        columns = [lines, [r["status"] for r in receipts], [r.get("reason") for r in receipts]]
        return pl.DataFrame(columns, _RESULTS, orient="col")

    with ThreadPoolExecutor(1) as sender:
        sent = None
        for batch in chain(batches, [None]):
            done = sent.result() if sent else None
            sent = sender.submit(post, *batch) if batch else None
            if done is not None:
                yield done
