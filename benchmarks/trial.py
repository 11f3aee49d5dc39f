"""A made-up course of the source trial's size: 43 topics, 47 competencies and 332 items."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl

import knowtree


def course_table() -> pl.DataFrame:
    """The course itself is a topic, with 5 chapters, 12 sections and 25 subsections beneath it."""
    sections = [f"chapter {s % 5} > section {s}" for s in range(12)]
    subsections = [f"{sections[s % 12]} > subsection {s}" for s in range(25)]
    competencies = [f"{subsections[c % 25]} > competency {c}" for c in range(47)]
    rows = [(f"item-{i}", competencies[i % 47]) for i in range(332)]
    return pl.DataFrame(rows, ["item", "path"], orient="row")


def fitted(levels: int = 9) -> knowtree.Model:
    """Fitted to simulated students who learn, so that answers fade."""
    pilot = knowtree.simulate(course_table(), 200, learning=0.15)
    return knowtree.fit(course_table(), pilot.answers, levels=levels).model


def tagged(model: knowtree.Model, others: Sequence[int] = (2,)) -> knowtree.Model:
    """In turn, the items also test so many other competencies, from anywhere in the tree."""
    rng, nodes = np.random.default_rng(0), list(model.course.nodes)
    competencies = {node.parent for node in nodes if node.kind == "item"}
    for n, count in zip(model.course.items.values(), cycle(others)):
        rest = sorted(competencies - {nodes[n].parent})
        nodes[n] = nodes[n]._replace(also=tuple(rng.choice(rest, count, replace=False).tolist()))
    return replace(model, course=replace(model.course, nodes=tuple(nodes)))


def events(answers: pl.DataFrame, course: str = "course") -> Iterator[dict[str, Any]]:
    for n, row in enumerate(answers.iter_rows(named=True)):
        yield row | {
            "id": f"a{n}",
            "course": course,
            "answered_at": 1_770_000_000 + n,
            "correct": bool(row["correct"]),
        }


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of a few runs, which leaves out compilation."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
