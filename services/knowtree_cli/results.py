"""Puts a result where it was asked for: CSV in a file or a pipe, or a table on a terminal."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, cast

import polars as pl

from knowtree.contracts.items import ItemEstimate, Predicted
from knowtree.contracts.replies import NodeBelief
from knowtree.course.tree import Course
from knowtree.errors import listed
from knowtree.formats.tables.writer import replacing, write_csv
from knowtree_cli import display

_SHOWN_ROWS = 20
_VERDICTS = ("mastered", "uncertain", "not_mastered", "untested")


def is_for_reading(out: Path | None) -> bool:
    return out is None and sys.stdout.isatty()


def put_table(rows: pl.DataFrame, out: Path | None, what: str) -> None:
    """A list of texts goes in one cell."""
    rows = rows.with_columns(pl.col(pl.List(pl.String)).list.join(" | ").replace("", None))
    if is_for_reading(out):
        texts = sum(1 for _ in takewhile(lambda kind: kind == pl.String, rows.dtypes))
        display.show_table(rows.columns, rows.head(_SHOWN_ROWS).rows(), texts)
        display.say(f"{len(rows):,} {what}. Write them all with --out FILE.")
    else:
        _write([rows], out, what)


def put_parts(parts: Iterator[pl.DataFrame], out: Path | None, what: str) -> None:
    if is_for_reading(out):
        put_table(pl.concat(parts), out, what)
    else:
        _write(parts, out, what)


def note_lists(rows: pl.DataFrame, column: str) -> None:
    """Say each remark in a column of lists once, with the items that it is about."""
    said = rows.select("item", column).explode(column, empty_as_null=False).drop_nulls()
    for remark, items in (
        said.group_by(column, maintain_order=True).agg("item").head(_SHOWN_ROWS).rows()
    ):
        display.note(f"{remark}: {listed(items, 5)}")


def put_estimates(estimates: list[ItemEstimate], out: Path | None) -> None:
    numbers = ("p_correct", "predicted", "low", "high", "discrimination", "seconds", "points")
    schema = {"item": pl.String, "source": pl.String, "answers": pl.Int64}
    rows = pl.DataFrame(
        [each | _spread(each["predicted"]) for each in map(dict[str, Any], estimates)],
        {**schema, **dict.fromkeys(numbers, pl.Float64), "flags": pl.List(pl.String)},
    )
    put_table(
        rows.drop("low", "high", "discrimination", "flags") if is_for_reading(out) else rows,
        out,
        "items",
    )


def _spread(predicted: Predicted | None) -> dict[str, object]:
    if predicted is None:
        return {}
    return {"predicted": predicted["p_correct"], "low": predicted["low"], "high": predicted["high"]}


def put_diagnosis(course: Course, parts: Iterator[pl.DataFrame], out: Path | None) -> None:
    if not is_for_reading(out):
        _write(parts, out, "verdicts")
        return
    first = next(parts)
    counts: Counter[tuple[str, str]] = Counter()
    with display.progress("Diagnosing"):
        for part in chain([first], parts):
            for node, verdict, students in part.group_by("node", "verdict").len().rows():
                counts[node, verdict] += students
    if counts.total() == len(course.branches):
        display.show_tree(first["student"][0], _nodes(course, first))
        return
    rows = [
        ("  " * depth + node.name, *(counts[node.id, v] for v in _VERDICTS))
        for depth, node in zip(course.depths, course.nodes, strict=False)
    ]
    display.show_table(["Students", *(verdict.replace("_", " ") for verdict in _VERDICTS)], rows)
    display.say("See one student with --student ID, or write every verdict with --out FILE.")


def _nodes(course: Course, rows: pl.DataFrame) -> Iterator[NodeBelief]:
    for row in rows.drop("student").iter_rows(named=True):
        node = course.nodes[course.branches[row["node"]]]
        parent = course.nodes[node.parent].id if node.parent >= 0 else None
        yield cast(NodeBelief, row | {"name": node.name, "parent": parent})


def _write(parts: Iterable[pl.DataFrame], out: Path | None, what: str) -> None:
    if out is None:
        write_csv(parts, sys.stdout.buffer)
        return
    written = 0
    with display.progress("Writing") as say, replacing(out) as file:

        def counted() -> Iterator[pl.DataFrame]:
            nonlocal written
            for part in parts:
                yield part
                written += len(part)
                say(f"Wrote {written:,} {what}")

        write_csv(counted(), file)
    print(f"Wrote {written:,} {what} to {out}", file=sys.stderr)
