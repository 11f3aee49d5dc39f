"""Runs one training job in this process, on Kafka, and returns when it is over."""

import asyncio
import signal
from collections.abc import Callable

from knowtree.contracts.jobs import Job, JobRequest
from knowtree.runtime.backends import opened
from knowtree.runtime.worker import Worker, until
from knowtree.storage.kafka.jobs import JobsTopic
from knowtree.storage.settings import Settings
from knowtree.telemetry import logs
from knowtree_training.claims import Claims
from knowtree_training.job_protocol import Place
from knowtree_training.jobs import Queue
from knowtree_training.runner import Runner


def run_here(request: JobRequest, progress: Callable[[str], None]) -> Job:
    """Under an id that has failed, it is run again. Under one that is running, it is waited for."""
    settings = Settings.read()
    logs.start("command", is_talkative=False)

    async def run() -> Job:
        stopping = asyncio.Event()
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, stopping.set)
        async with opened(settings, with_redis=False) as backends:
            board = JobsTopic(backends.cluster)
            await board.read()
            backends.watch(board.follow())
            registry, worker = backends.registry(), Worker()
            claims = Claims(board, settings.session_seconds)
            runner = Runner(claims, registry, worker, Place())
            id_ = (await Queue(board, registry.catalog, worker).start(request, "command")).id

            async def see_through() -> None:
                while (job := board.jobs[id_]).state != "done" and not stopping.is_set():
                    taken = await worker.run(claims.take, job)
                    if taken:
                        await runner.carry_out(taken, progress)
                        if board.jobs[id_].is_over:
                            break
                    await asyncio.sleep(0.25)
                stopping.set()

            await until(stopping, see_through())
            job = board.jobs[id_]
            return (
                job if job.is_over else job.then(state="failed", outcome="this command was stopped")
            )

    return asyncio.run(run())
