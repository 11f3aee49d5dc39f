"""A training worker: takes one job at a time, and sees it through."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from time import monotonic
from typing import Any

from knowtree.contracts.jobs import PUBLISHING, Job
from knowtree.contracts.versions import Manifest, short
from knowtree.errors import KnowtreeError, UnavailableError, quoted
from knowtree.runtime.worker import Worker, until
from knowtree.storage.registry import Registry
from knowtree.telemetry import metrics
from knowtree_training import process
from knowtree_training.claims import MOST_ATTEMPTS, Claims, LostError
from knowtree_training.job_protocol import Place, order_for
from knowtree_training.promotion import promote

_log = logging.getLogger(__name__)
_TICK_SECONDS, _BEAT_SECONDS, _RETRY_SECONDS = 0.25, 1, 2
Ending = dict[str, Any]


class Runner:
    """The claims and the registry are used on `worker`."""

    def __init__(self, claims: Claims, registry: Registry, worker: Worker, place: Place) -> None:
        self._claims, self._registry, self._worker, self._place = claims, registry, worker, place
        self._progress = ""

    async def run(self, stopping: asyncio.Event) -> None:
        async def loop() -> None:
            while True:
                try:
                    while job := await self._worker.run(self._claims.next):
                        await self.carry_out(job)
                except UnavailableError as error:
                    _log.warning("%s; trying again", error)
                    await asyncio.sleep(_RETRY_SECONDS)
                await asyncio.sleep(_TICK_SECONDS)

        await until(stopping, loop())

    async def carry_out(self, job: Job, watch: Callable[[str], None] = lambda _: None) -> None:
        """A job that this worker holds. If this is cancelled, the job is handed back."""
        self._progress = job.progress
        working = asyncio.create_task(self._work(job))
        try:
            with suppress(LostError):
                await self._keep(job, working, watch)
                ended = await self._advance(job, progress="", **working.result())
                # Not the outcome, which may quote a cell of a file.
                _log.info("job %s is %s", quoted(job.id), ended.state)
                metrics.JOBS.labels(job.request and job.request.kind, ended.state).inc()
        except asyncio.CancelledError:
            working.cancel()
            stopped = _again(job, "its worker was stopped", counted=False)
            with suppress(LostError, UnavailableError, TimeoutError):
                await asyncio.wait_for(self._advance(job, progress="", **stopped), 3)
            raise
        finally:
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)

    async def _keep(
        self, job: Job, working: asyncio.Task[Ending], watch: Callable[[str], None]
    ) -> None:
        said, at, lease = self._progress, monotonic(), self._claims.lease_seconds
        while not (await asyncio.wait([working], timeout=min(_BEAT_SECONDS, lease / 4)))[0]:
            watch(self._progress)
            if said != self._progress or monotonic() - at > lease / 5:
                said, at = self._progress, monotonic()
                with suppress(UnavailableError):
                    await self._advance(job, progress=said)

    async def _work(self, job: Job) -> Ending:
        try:
            return await self._trained(job)
        except UnavailableError as error:
            await asyncio.sleep(_RETRY_SECONDS)
            return _again(job, str(error))
        except KnowtreeError as error:
            return {"state": "failed", "outcome": str(error)}
        except LostError:
            raise
        except Exception:
            # The embedded server, which also takes answers, must outlive a fault in one job.
            _log.exception("job %s failed", quoted(job.id))
            return {"state": "failed", "outcome": "the training service's log has the cause"}

    async def _trained(self, job: Job) -> Ending:
        """An earlier try may have got as far as registering its version, which then stands."""
        registry, run, request = self._registry, self._worker.run, job.request
        assert request is not None
        await run(registry.refresh)
        if await run(registry.of_job, job.id) is None:
            job_order = await run(order_for, job, request, registry, self._place)
            report = await process.train(job_order, partial(setattr, self, "_progress"))
            if report.error:
                raise (UnavailableError if report.may_pass else KnowtreeError)(report.error)
            if report.candidate is None:
                return {"state": "done", "outcome": report.idle}
            self._progress = PUBLISHING
            await self._advance(job, progress=PUBLISHING)
            made = Manifest(
                **report.candidate.model_dump(),
                **request.shelf._asdict(),
                made_at=datetime.now(UTC),
                job=job.id,
                trained_by=request.kind,
                settings=request.settings.given(),
                compared_at=len(job_order.history) - 1,
            )
            await run(registry.register, made)
        manifest = await run(registry.of_job, job.id)
        if manifest is None or (manifest.kind, manifest.name) != request.shelf:
            raise KnowtreeError(f"an earlier job had the id {quoted(job.id)}; give this another")
        model = await asyncio.to_thread(registry.read, manifest.kind, manifest.artifact)
        live, outcome = await run(promote, registry, manifest, model)
        if manifest.trained_by == "calibration":
            _count_holds(manifest)
        version = short(manifest.artifact)
        outcome = "; ".join([f"made version {version}, and {outcome}", *manifest.notes])
        return {"state": "done", "version": version, "live": live, "outcome": outcome}

    async def _advance(self, job: Job, **changes: Any) -> Job:
        return await self._worker.run(partial(self._claims.advance, job, **changes))


def _count_holds(manifest: Manifest) -> None:
    """A version that only predicts no better is usual, and needs nobody's attention."""
    metrics.HELD.labels(manifest.name, "items").inc(manifest.measures.get("items_held", 0))
    metrics.HELD.labels(manifest.name, "versions").inc(manifest.measures.get("needs_review", 0))


def _again(job: Job, why: str, *, counted: bool = True) -> Ending:
    """Only its own command can run a command's job, whose files may be on no other machine."""
    attempts = job.attempts - (not counted)
    is_last = attempts >= MOST_ATTEMPTS or job.origin == "command"
    return {"state": "failed" if is_last else "queued", "outcome": why, "attempts": attempts}
