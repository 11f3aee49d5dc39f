"""The report's view of each student. For a large class, several processes write them."""

import os
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from multiprocessing import get_context
from typing import TYPE_CHECKING

from knowtree_console.report_views import View, ViewWriter

if TYPE_CHECKING:
    from knowtree.api.classroom import Classroom

_VERDICTS_A_PART, _VERDICTS_A_PROCESS, _MOST_PROCESSES = 10_000, 100_000, 4
_writer: ViewWriter
"""In a process of the pool, its writer for the whole class."""


@contextmanager
def student_views(room: Classroom, writer: ViewWriter) -> Iterator[Iterator[View]]:
    """Every student's view, in order. Other processes start on them at once, if there are many."""
    branches = len(room.model.course.branches)
    size = max(_VERDICTS_A_PART // branches, 1)
    parts = [range(start, start + size) for start in range(0, len(room), size)]
    worth = len(room) * branches // _VERDICTS_A_PROCESS
    processes = min(worth, os.process_cpu_count() or 1, _MOST_PROCESSES)
    if processes < 2:
        yield chain.from_iterable(map(writer.of_students, parts))
        return
    pool = ProcessPoolExecutor(processes, get_context("spawn"), partial(_start, room))
    try:
        yield chain.from_iterable(pool.map(_write, parts))
    finally:
        pool.shutdown(cancel_futures=True)


def _start(room: Classroom) -> None:
    global _writer
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command itself ends the pool on Ctrl-C.
    _writer = ViewWriter(room)


def _write(places: range) -> list[View]:
    return _writer.of_students(places)
