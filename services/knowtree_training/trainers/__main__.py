"""Reads a job's order from standard input, and writes reports to standard output."""

import gc
import os
import sys
import threading
from importlib import import_module
from time import monotonic

from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.formats.tables.source import notes
from knowtree.telemetry import logs
from knowtree_training.job_protocol import JobOrder, Report
from knowtree_training.trainers.task import IdleError, Task

_HOMES = {
    "calibration": "network",
    "collaborative": "network",
    "difficulty": "items",
    "points": "items",
    "forecast": "grades",
}


def _end_with_the_worker() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    gc.set_threshold(100_000)
    logs.start("training")
    job_order = JobOrder.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    if sys.platform != "win32":
        os.nice(10)
    # What a library prints must not be taken for a report.
    out, said = os.fdopen(os.dup(1), "wb"), 0.0
    os.dup2(2, 1)

    def tell(report: Report) -> None:
        out.write(report.model_dump_json().encode() + b"\n")
        out.flush()

    def progress(message: str) -> None:
        nonlocal said
        if monotonic() - said > 0.1:
            said = monotonic()
            tell(Report(progress=message))

    kind = job_order.request.kind
    try:
        task = Task(job_order, progress)
        notes.addHandler(task.notes)
        trainer = getattr(import_module(f"{__package__}.{_HOMES[kind]}"), kind)
        tell(Report(candidate=trainer(task)))
    except IdleError as error:
        tell(Report(idle=str(error)))
    except KnowtreeError as error:
        tell(Report(error=str(error), may_pass=isinstance(error, UnavailableError)))
    except ModuleNotFoundError as error:
        tell(Report(error=f"this job needs {error.name}: install knowtree with '.[training]'"))


main()
