"""Puts a backlog on a deployment, and watches what working it off costs."""

import threading
import time
from typing import NamedTuple

import psutil

from knowtree.storage.kafka.cluster import Cluster

_SLICE = 50_000


class Cost(NamedTuple):
    seconds: float
    cpu: dict[str, float]
    """Seconds, by service, and for Redis."""
    memory: dict[str, list[int]]
    """Each service's resident bytes, over time."""


def pour(deployment, values, topic="answers"):
    """Faster than the services can read."""

    async def send():
        async with Cluster(deployment.parsed()) as cluster:
            for at in range(0, len(values), _SLICE):
                records = [(None, value, []) for value in values[at : at + _SLICE]]
                step = deployment.plan.partitions
                await cluster.send(topic, {p: records[p::step] for p in range(step)})

    deployment.platform.wait(send())


def cost_of(deployment, cause):
    """From `cause` until the services are quiet. There must be one replica of each."""
    processes = {r.service: psutil.Process(r.process.pid) for r in deployment.replicas}
    memory, over = {service: [] for service in processes}, threading.Event()

    def cpu():
        redis = deployment.servers.redis.client.info("cpu")
        used = {service: sum(process.cpu_times()[:2]) for service, process in processes.items()}
        return used | {"redis": redis["used_cpu_user"] + redis["used_cpu_sys"]}

    def sample():
        while not over.wait(0.1):
            for service, process in processes.items():
                memory[service].append(process.memory_info().rss)

    before, start = cpu(), time.monotonic()
    (sampler := threading.Thread(target=sample)).start()
    try:
        cause()
        deployment.settle(900)
    finally:
        over.set()
        sampler.join()
    used = {name: seconds - before[name] for name, seconds in cpu().items()}
    return Cost(time.monotonic() - start, used, memory)
