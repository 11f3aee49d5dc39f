"""What the operator's commands do."""

import asyncio
from collections.abc import Coroutine
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from knowtree.errors import KnowtreeError, NotFoundError, listed
from knowtree.runtime.backends import opened
from knowtree.runtime.worker import Worker
from knowtree.storage.kafka import backups, copying, rejected, topics
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.kafka.topics import Plan
from knowtree.storage.settings import Settings
from knowtree.storage.survey import PartitionReport, survey
from knowtree.telemetry import logs
from knowtree_cli import display, results
from knowtree_ingest import records
from knowtree_ingest.main import storage_on
from knowtree_ingest.redrive import try_again
from knowtree_ingest.wiring import intake_on

__all__ = [
    "Plan",
    "backup",
    "copy",
    "create",
    "list_rejected",
    "redrive",
    "restore",
    "run",
    "status",
]


def run[Result](operation: Coroutine[Any, Any, Result]) -> Result:
    logs.start("command", is_talkative=False)
    return asyncio.run(operation)


async def create(plan: Plan) -> None:
    async with Cluster(Settings.read()) as cluster:
        created = await topics.create(cluster, plan)
        catalog = CatalogTopic(cluster)
        await catalog.open(founding=True)
    display.say(f"Created {', '.join(created)}." if created else "The topics are there already.")
    if catalog.layout.partitions != plan.partitions:
        display.note(
            f"the log keeps its {catalog.layout.partitions} partitions; "
            "`knowtree topics copy` moves it to another number"
        )


async def copy(prefix: str, plan: Plan) -> None:
    old, new = Settings.read(), Settings.read(prefix=prefix)
    if old.prefix == new.prefix:
        raise KnowtreeError("the new prefix must differ from KNOWTREE_PREFIX")
    async with Cluster(old) as source, Cluster(new) as target:
        with display.progress("Copying") as say:
            copied = await copying.copy(source, target, plan, lambda n: say(f"Copied {n:,} events"))
    display.say(f"Copied {copied:,} events. Start the services with KNOWTREE_PREFIX={prefix}.")


async def backup(file: Path) -> None:
    async with Cluster(Settings.read()) as cluster:
        with display.progress("Saving") as say:
            saved = await backups.save(cluster, file, lambda n: say(f"Saved {n:,} events"))
    display.say(f"Wrote {saved:,} events to {file}. Restoring it needs KNOWTREE_SECRET.")


async def restore(file: Path, prefix: str, plan: Plan, no_later_erasures: bool) -> None:
    async with Cluster(Settings.read()) as old, Cluster(Settings.read(prefix=prefix)) as new:
        with display.progress("Restoring") as say:
            count = await backups.restore(
                file, old, new, plan, lambda n: say(f"{n:,} events"), no_later_erasures
            )
    display.say(f"Restored {count:,} events. Start the services with KNOWTREE_PREFIX={prefix}.")


async def status(out: Path | None) -> None:
    async with opened(Settings.read()) as backends:
        unread, rows = await survey(backends.cluster, backends.topic, backends.redis)
    results.put_table(pl.DataFrame(rows, PartitionReport._fields, orient="row"), out, "partitions")
    if unread:
        display.note(
            f"records of the answers and grades topics that ingest has not read: {unread:,}"
        )


async def list_rejected(out: Path | None) -> None:
    rows = []
    async with Cluster(Settings.read()) as cluster:
        catalog = CatalogTopic(cluster)
        await catalog.open()
        async for page in rejected.outstanding(cluster):
            rows += [
                (
                    each.source,
                    datetime.fromtimestamp(each.time / 1000, UTC).isoformat(timespec="seconds"),
                    each.reason,
                    each.value.decode(errors="backslashreplace"),
                )
                for each in page
                if not records.is_of_erased(each.value, catalog.erasures)
            ]
    schema = dict.fromkeys(("source", "time", "reason", "value"), pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    if results.is_for_reading(out):
        table = table.with_columns(pl.col("value").str.head(200))
    results.put_table(table, out, "rejected events")


async def redrive(sources: list[str] | None, read_as: str | None) -> int:
    """Return how many are still rejected."""
    content_type = f"application/{read_as}".encode() if read_as else None
    async with opened(Settings.read()) as backends:
        intake = intake_on(storage_on(backends), Worker())
        chosen = set(sources or ())
        cleared, left = await try_again(
            backends.cluster, intake, lambda each: not chosen or each.source in chosen, content_type
        )
    for source, reason in list(left.items())[:10]:
        display.note(f"{source}: {reason}")
    display.say(f"{len(cleared):,} cleared, {len(left):,} still rejected")
    unknown = sorted(set(sources or ()) - cleared - left.keys())
    if unknown:
        raise NotFoundError(f"no rejected event has the source {listed(unknown)}")
    return len(left)
