"""Runs a trainer in a process of its own, whose memory and faults are then not the service's."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE, Popen

from knowtree_training.job_protocol import JobOrder, Report

_COMMAND = (sys.executable, "-P", "-m", "knowtree_training.trainers")


async def train(job_order: JobOrder, progress: Callable[[str], None]) -> Report:
    """The process ends when its input is closed, as it is if this one is killed."""
    # Not the event loop's own call, which would fork a process that gRPC's threads are at work in.
    # A group of its own keeps Ctrl-C from it. A session would also undo its low priority on Linux.
    process = Popen(_COMMAND, stdin=PIPE, stdout=PIPE, process_group=0)
    try:
        return await asyncio.to_thread(_converse, process, job_order, progress)
    finally:
        process.kill()


def _converse(
    process: Popen[bytes], job_order: JobOrder, progress: Callable[[str], None]
) -> Report:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError), process:
        process.stdin.write(job_order.model_dump_json().encode() + b"\n")
        process.stdin.flush()
        while (line := process.stdout.readline()).endswith(b"\n"):
            report = Report.model_validate_json(line)
            if not report.progress:
                return report
            progress(report.progress)
        process.wait()
    status = process.wait()
    if status < 0:
        error = f"its process was killed by signal {-status}, perhaps for want of memory"
        return Report(error=error, may_pass=True)
    return Report(error="its process failed; the training service's log has the cause")
