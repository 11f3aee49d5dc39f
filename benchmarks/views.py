"""The console's pages and the report, on simulated classes, until Chromium has laid them out."""

import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import polars as pl
import psutil
from pydantic_core import to_json

import knowtree
from benchmarks import trial
from benchmarks.next_item import bank
from knowtree.formats.files.stored import dump_model
from knowtree_cli.display import show_table
from knowtree_console.signing import Signer
from tests.browser import chromium, tab
from tests.server import Server, peak_bytes
from tests.stack.deployment import Deployment
from tests.stack.servers import running

_PAGES = ("class", "student", "judge", "items", "models", "papers", "judgements")
_CROWD = 1_000_000


def cases() -> dict[str, tuple[knowtree.Model, pl.DataFrame]]:
    usual = trial.fitted()
    sizes = {
        "30 students": (usual, 30, 100),
        "5,000 students": (usual, 5000, 100),
        "5,000 nodes": (bank(4000, 1000), 30, 500),
        "50,000 nodes": (bank(40_000, 10_000), 30, 500),
    }
    return {
        name: (model, knowtree.simulate(model, students, answers=each, seed=3).answers)
        for name, (model, students, each) in sizes.items()
    }


def send(client: knowtree.Client, kind: str, events) -> None:
    while batch := list(map(to_json, islice(events, 5000))):
        if any(own["status"] != "accepted" for own in client.submit_json(kind, batch)):
            raise RuntimeError("an event was not accepted")


def seats(course: str, students, group: Callable[[int], str]):
    for n, student in enumerate(students):
        yield {
            "id": "1",
            "course": course,
            "student": student,
            "groups": [group(n)],
            "enrolled_at": 1_770_000_000,
        }


def pages(
    client: knowtree.Client, link: str, every: dict, settle: Callable[[], object]
) -> list[tuple]:
    """The crowd is enrolled in classes of 30, in a course beside the class that is shown."""
    every = every | {"30 of a million": every["30 students"]}
    for name, (model, answers) in every.items():
        client.publish_model(name, dump_model(model))
        send(client, "enrolment", seats(name, answers["student"].unique(), lambda _: "A"))
        send(client, "answer", trial.events(answers, name))
    send(client, "enrolment", seats(name, map(str, range(_CROWD)), lambda n: f"class {n // 30}"))
    settle()
    rows = []
    with chromium() as browser, tab(browser, base_url=link.partition("sign-in")[0]) as page:
        page.goto(link)
        for name, (_, answers) in every.items():

            def opened(path: str, name=name, student=answers["student"][0]) -> str:
                start = time.perf_counter()
                if not page.goto(f"{path}?course={name}&group=A&student={student}&length=40").ok:
                    raise RuntimeError(f"{path} failed")
                page.evaluate("document.body.offsetHeight")
                return f"{time.perf_counter() - start:.2f}"

            def progress(name=name) -> str:
                start = time.perf_counter()
                if not page.request.get(f"class?course={name}&group=A&only=progress").ok:
                    raise RuntimeError("the progress failed")
                return f"{time.perf_counter() - start:.2f}"

            rows.append((name, opened("class"), *map(opened, _PAGES), progress()))
    return rows


def reports(every: dict, folder: Path) -> None:
    rows = []
    with chromium() as browser:
        for name, (model, answers) in every.items():
            knowtree.save(model, folder / "model.json")
            answers.write_csv(folder / "answers.csv")
            start = time.perf_counter()
            peak = peak_bytes("report model.json answers.csv --out report.html", folder)
            written = time.perf_counter()
            with tab(browser) as page:
                opening = time.perf_counter()
                page.goto((folder / "report.html").as_uri())
                page.locator(".heat").wait_for()
                opened = time.perf_counter() - opening
            sizes = (peak / 1e6, (folder / "report.html").stat().st_size / 1e6)
            rows.append((name, *(f"{own:,.1f}" for own in (written - start, opened, *sizes))))
    show_table(["report", "write, s", "open, s", "memory, MB", "file, MB"], rows)


def main() -> None:
    every, header = cases(), ["class, first", *_PAGES, "progress"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (
            Server(folder / "data") as server,
            knowtree.Client(server.address["http"], server.token) as client,
        ):
            rows = pages(
                client, Signer(server.token).link(server.address["http"]), every, lambda: None
            )
            show_table(["embedded, s", *header], rows)
            held = psutil.Process(server.process.pid).memory_info().rss
            print(f"The server holds {held / 1e6:,.0f} MB.")
        with running(folder) as servers, Deployment(servers, folder / "stack") as stack:
            stack.scale(ingest=1, belief=1, training=1, forecast=1, scoring=1).with_console()
            with stack.client() as client:
                link = Signer(stack.token).link(stack.of("console")[0].url)
                show_table(
                    ["on Kafka, s", *header], pages(client, link, every, lambda: stack.settle(900))
                )
        reports(every, folder)
