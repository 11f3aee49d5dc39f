"""Wires one service's handlers to Kafka and Redis."""

import asyncio
import logging
from collections.abc import Sequence

from knowtree.backends.kafka.jobs import JobsTopic
from knowtree.backends.survey import keep_gauges
from knowtree.contracts.items import Difficulties, Question
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.evidence.warm_up import compile_kernels
from knowtree.settings import Settings
from knowtree.telemetry import logs, tracing
from knowtree.transport.worker import Worker
from knowtree_belief.stream.consumer import EvidenceStream
from knowtree_belief.stream.warm_up import compile_stream
from knowtree_cli import wiring
from knowtree_cli.backends import Backends, opened
from knowtree_cli.resources import Background, Resources
from knowtree_cli.serving import Endpoint, Front, run_loop
from knowtree_ingest.held import Holdings
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing
from knowtree_ingest.stream import AnswerStream
from knowtree_scoring.stream import ItemStream
from knowtree_training.brief import Place


def run(service: str, endpoint: Endpoint, token: str, resources: Resources) -> None:
    """Until SIGINT or SIGTERM. Then the calls and the batch in progress are finished."""
    settings = Settings.read()
    logs.start(service)
    tracing.start(service)

    async def serve() -> None:
        front = Front(endpoint, token)
        async with opened(
            settings, with_redis=service in ("ingest", "belief", "forecast")
        ) as backends:
            if service in ("ingest", "belief"):
                backends.watch(keep_gauges(backends.cluster, backends.topic, backends.redis))
            beside = await _WIRING[service](backends, front, resources)
            running = [backends.tasks.create_task(each.run(front.stopping)) for each in beside]
            await front.serve()
            await asyncio.wait(running)

    run_loop(serve())


def run_console(endpoint: Endpoint, token: str, resources: Resources) -> None:
    """It calls the other services, and needs neither Kafka nor Redis."""
    for service, name in (
        ("ingest", "URL"),
        ("belief", "BELIEF_URL"),
        ("training", "TRAINING_URL"),
    ):
        if not resources.urls[service]:
            raise KnowtreeError(f"set KNOWTREE_{name} to the HTTP address of {service}")
    logs.start("console")
    tracing.start("console")

    async def serve() -> None:
        front = Front(endpoint, token)
        front.add_console(resources.urls)
        await front.serve()

    run_loop(serve())


async def _ingest(backends: Backends, front: Front, _: Resources) -> list[Background]:
    """Answers are taken even while Redis is away."""
    try:
        await asyncio.to_thread(backends.redis.connection.check)
    except UnavailableError as error:
        logging.getLogger("knowtree_ingest").warning("%s; starting without it", error)
    catalog, worker, reader = backends.catalog(), Worker(), Worker()
    front.add_ingest(
        intake := backends.intake(catalog, worker),
        Publishing(catalog, backends.store, worker, reader),
        Privacy(catalog, backends.log, backends.store, worker, reader),
        Holdings(catalog, backends.log, backends.store, worker, reader),
    )
    return [AnswerStream(backends.cluster, intake)]


async def _belief(backends: Backends, front: Front, resources: Resources) -> list[Background]:
    """A quarter of the cache is for queries, and the rest for the stream."""
    cluster, topic, log, redis, store, *_ = backends
    cache_bytes = resources.cache_bytes
    await asyncio.to_thread(redis.connection.check)
    for compile_ in (compile_kernels, compile_stream):
        await asyncio.to_thread(compile_)
    students, drift = wiring.belief(
        front, backends.catalog(), log, store, Worker(), Worker(), cache_bytes // 4
    )
    if url := resources.urls.get("difficulty"):
        books = front.client(url)

        async def look_up(questions: Sequence[Question]) -> Difficulties:
            return {"results": await asyncio.to_thread(books.difficulty, questions)}

        students.look_up = look_up
    room = cache_bytes * 3 // 4
    return [EvidenceStream(cluster, topic, backends.catalog(), redis, room, drift.offer), drift]


async def _difficulty(backends: Backends, front: Front, resources: Resources) -> list[Background]:
    return wiring.difficulty(front, backends.registry(), Worker(), resources)[0]


async def _scoring(backends: Backends, front: Front, resources: Resources) -> list[Background]:
    registry, worker = backends.registry(), Worker()
    models, scorer = wiring.scoring(front, registry, worker, resources)
    return [models, ItemStream(backends.cluster, registry.catalog, worker, scorer)]


async def _forecast(backends: Backends, front: Front, resources: Resources) -> list[Background]:
    return [
        wiring.forecast(
            front, backends.registry(), Worker(), resources, backends.log, backends.store
        )
    ]


async def _training(backends: Backends, front: Front, resources: Resources) -> list[Background]:
    await (board := JobsTopic(backends.cluster)).read()
    backends.watch(board.follow())
    place, lease = Place(files=resources.files), backends.cluster.settings.session_seconds
    return wiring.training(front, backends.registry(), Worker(), resources, board, place, lease)


_WIRING = {
    "ingest": _ingest,
    "belief": _belief,
    "difficulty": _difficulty,
    "scoring": _scoring,
    "forecast": _forecast,
    "training": _training,
}
