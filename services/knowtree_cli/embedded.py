"""Wires the handlers to SQLite in one process."""

import json
import os
from contextlib import ExitStack, closing
from pathlib import Path

import filelock

from knowtree.backends.artifacts import Artifacts
from knowtree.backends.sqlite import SqliteBackend
from knowtree.catalog import Catalog
from knowtree.errors import KnowtreeError
from knowtree.evidence.warm_up import compile_kernels
from knowtree.tables.writer import replacing
from knowtree.transport.worker import Worker, first_refusal
from knowtree_belief.students import Students
from knowtree_cli import display
from knowtree_cli.folder import DataFolder
from knowtree_cli.serving import Endpoint, Front, Resources, checked_token, run_loop
from knowtree_difficulty.priors import Priors
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing
from knowtree_scoring.suggesting import Scorer


def run(data: Path, endpoint: Endpoint, own_token: str | None, resources: Resources) -> None:
    """Serve until SIGINT or SIGTERM, then finish the calls in progress."""
    folder = DataFolder(data)
    predictor, points = resources.predictor(), resources.points_model()
    os.umask(0o077)

    def ready(address: dict[str, str]) -> None:
        with replacing(folder.address) as out:
            out.write(json.dumps(address).encode())
        if not own_token:
            display.say(f"The token is in {folder.token}")

    async def serve() -> None:
        catalog, front = Catalog(log, Artifacts(folder.path / "artifacts")), Front(endpoint, token)
        front.add_belief(Students(catalog, log, log, worker, resources.cache_bytes))
        front.add_ingest(
            Ingest(catalog, log, worker),
            Publishing(catalog, log, worker, worker),
            Privacy(catalog, log, log, worker, worker),
        )
        front.add_difficulty(predictor)
        front.add_scoring(Scorer(points, catalog, worker))
        async with first_refusal() as tasks:
            if resources.difficulty:
                tasks.create_task(Priors(catalog, worker, predictor).run(front.stopping))
            await front.serve(ready)

    with ExitStack() as stack:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder.path / "lock", timeout=0))
            token = checked_token(own_token or folder.ensure_token())
        except filelock.Timeout as error:
            raise KnowtreeError(f"another server is using {folder.path}") from error
        except OSError as error:
            raise KnowtreeError(f"cannot use {folder.path}: {error.strerror}") from error
        folder.address.unlink(missing_ok=True)
        stack.callback(folder.address.unlink, missing_ok=True)
        log = stack.enter_context(closing(SqliteBackend(folder.path / "knowtree.sqlite")))
        worker = stack.enter_context(Worker())
        with display.progress("Compiling the network (only the first start takes long)"):
            compile_kernels()
        run_loop(serve())
