"""Runs a trainer in a process of its own, whose memory and faults are then not the service's."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress

from knowtree import limits
from knowtree_training.brief import Brief, Report


async def train(brief: Brief, progress: Callable[[str], None]) -> Report:
    """The process ends when its input is closed, as it is if this one is killed."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "knowtree_training.trainers"),
        stdin=pipe,
        stdout=pipe,
        limit=limits.REQUEST_BYTES,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    try:
        process.stdin.write(brief.model_dump_json().encode() + b"\n")
        while (line := await process.stdout.readline()).endswith(b"\n"):
            if not (report := Report.model_validate_json(line)).progress:
                return report
            progress(report.progress)
        if (status := await process.wait()) < 0:
            error = f"its process was killed by signal {-status}, perhaps for want of memory"
            return Report(error=error, may_pass=True)
        return Report(error="its process failed; the training service's log has the cause")
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
