"""Puts a result where it was asked for: CSV in a file or a pipe, or a table on a terminal."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from knowtree.contracts.replies import NodeBelief
from knowtree.course.tree import Course
from knowtree.tables.writer import replacing, write_csv
from knowtree_cli import display

_SHOWN_ROWS = 20
_VERDICTS = ("mastered", "uncertain", "not_mastered", "untested")


def is_for_reading(out: Path | None) -> bool:
    return out is None and sys.stdout.isatty()


def put_table(rows: pl.DataFrame, out: Path | None, what: str) -> None:
    if is_for_reading(out):
        display.show_table(rows.columns, rows.head(_SHOWN_ROWS).rows(), texts=2)
        display.say(f"{len(rows):,} {what}. Write them all with --out FILE.")
    else:
        _write([rows], out, what)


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
    for _, id_, kind, probability, verdict, answers in rows.rows():
        node = course.nodes[course.branches[id_]]
        parent = course.nodes[node.parent].id if node.parent >= 0 else None
        yield NodeBelief(
            node=id_,
            name=node.name,
            kind=kind,
            parent=parent,
            probability=probability,
            verdict=verdict,
            answers=answers,
        )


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
