"""A calibration job on logs of simulated answers, and what it does to the stream's delay."""

import gc
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import knowtree
from benchmarks import latency, stream, trial
from knowtree import Client, JobRequest
from knowtree_cli.display import show_table
from tests.server import Server
from tests.stack.deployment import Deployment
from tests.stack.servers import running

_RATE = 2000


def measured(client: Client, pid: int, **settings: int) -> tuple[str, str, str]:
    """The answers trained on, the time from request to end, and its process's peak memory."""
    start, peak = time.perf_counter(), 0
    job = client.start_job(JobRequest(kind="calibration", course="course", settings=settings))
    while not (job := client.job(job.id)).is_over:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, *(own.memory_info().rss for own in psutil.Process(pid).children()), 0)
        time.sleep(0.1)
    taken = time.perf_counter() - start
    [record] = [v.record for v in client.versions("network", "course") if v.version == job.version]
    return f"{record.data['answers']:,}", f"{taken:.1f}", f"{peak / 1e9:.2f}"


def delay_beside_jobs(deployment: Deployment, client: Client, model: knowtree.Model) -> list[tuple]:
    """The course is pinned, so that no sweep adds events of its own to `mastery`."""
    deployment.of("ingest")[0].http.put("pin", params={"course": "course"})
    deployment.settle(900)
    values, rows = stream.interleaved(model, 30_000, 1), []
    for turn, jobs in enumerate((0, 5, 0, 5)):
        request = JobRequest(kind="calibration", course="course")
        started = [client.start_job(request) for _ in range(jobs)]
        own = [value.replace(b"sim2", b"turn%d" % turn) for value in values]
        gc.disable()
        found = deployment.platform.wait(latency.delays(deployment, own, _RATE))
        gc.enable()
        rows.append(("jobs back to back" if jobs else "no job", *(f"{ms:.1f}" for ms in found)))
        for job in reversed(started):
            client.cancel_job(job.id)
        deployment.settle(900)
        time.sleep(2)
    return rows


def main() -> None:
    model, rows = trial.fitted(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            Server(folder / "data") as server,
            Client(server.address["http"], server.token) as client,
        ):
            client.publish_course("course", trial.course_table().write_csv().encode(), format="csv")
            for seed, students in enumerate((100, 9900)):
                knowtree.simulate(model, students, answers=100, seed=seed).answers.write_csv(
                    folder / "a.csv"
                )
                server.run("send", folder / "a.csv")
                for _ in range(2 - seed):  # the first job may compile
                    found = measured(client, server.process.pid)
                rows.append(("SQLite", f"{(100 + 9900 * seed) * 100:,}", *found))
        with running(folder) as servers, stream.deployed(servers, folder, model) as deployment:
            [worker] = deployment.scale(training=1).of("training")
            with Client(worker.url, deployment.token) as client:
                values = stream.interleaved(model, 10_000, 100)
                for millions in range(1, 11):
                    stream.worked_off(
                        deployment, [v.replace(b"sim2", b"m%d" % millions) for v in values]
                    )
                    if millions in (1, 10):
                        rows.append(
                            ("Kafka", f"{millions},000,000", *measured(client, worker.process.pid))
                        )
                    if millions == 1:
                        delays = delay_beside_jobs(deployment, client, model)
                rows.append(
                    ("Kafka", "10,000,000", *measured(client, worker.process.pid, max_events=10**6))
                )
    show_table(["Log", "answers in it", "trained on", "seconds", "GB"], rows)
    show_table([f"{_RATE:,} answers a second", "median ms", "p99 ms"], delays)
