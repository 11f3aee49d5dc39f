"""Holds the registry's live models of one kind, and changes them without a restart."""

import asyncio
import logging
from pathlib import Path
from typing import NamedTuple, cast

from knowtree.contracts.grades import DEFAULT
from knowtree.contracts.versions import ModelKind, short
from knowtree.errors import KnowtreeError, MissingError, UnavailableError
from knowtree.formats.files import model_loader
from knowtree.formats.tables.source import Source
from knowtree.runtime.worker import Worker, until
from knowtree.storage.registry import Registry

_log = logging.getLogger("knowtree_models")
_TICK_SECONDS, _RETRY_SECONDS = 0.2, 2


class Loaded[Kind](NamedTuple):
    version: str
    model: Kind


class Live[Kind]:
    """A version that cannot be read is passed over, for the latest one before it that can."""

    def __init__(
        self,
        kind: ModelKind,
        registry: Registry,
        worker: Worker,
        file: Path | None = None,
        threads: int = 1,
    ) -> None:
        """The model in a `file` is used whatever the registry has."""
        self._kind, self._registry, self._worker, self._threads = kind, registry, worker, threads
        self._is_fixed = file is not None
        self.loaded: dict[str, Loaded[Kind]] = {}
        if file is not None:
            model = model_loader.parse(kind, Source(file).data(), str(file), threads)
            self.loaded[DEFAULT] = Loaded("", cast(Kind, model))
        self._seen: dict[str, int] = {}
        self._outages: dict[str, str] = {}
        self._loading = asyncio.Lock()

    async def get(self, name: str = DEFAULT) -> Loaded[Kind] | None:
        """One that this replica lacks may have gone live a moment ago."""
        if name not in self.loaded:
            await self._worker.run(self._registry.refresh)
            await self.follow()
        if name not in self.loaded and name in self._outages:
            raise UnavailableError(self._outages[name])
        return self.loaded.get(name)

    async def run(self, stopping: asyncio.Event) -> None:
        async def loop() -> None:
            while True:
                await self.follow(retrying=True)
                await asyncio.sleep(_RETRY_SECONDS if self._outages else _TICK_SECONDS)

        await until(stopping, loop())

    async def follow(self, *, retrying: bool = False) -> None:
        async with self._loading:
            found = await self._worker.run(self._registry.live_models, self._kind)
            for name, history in found.items():
                if self._seen.get(name) != len(history) or (retrying and name in self._outages):
                    await self._load(name, history)
                    self._seen[name] = len(history)

    async def _load(self, name: str, history: list[str]) -> None:
        if self._is_fixed:
            _log.warning("--%s names a file, so the registry's model is not used", self._kind)
            return
        self._outages.pop(name, None)
        for artifact in dict.fromkeys(reversed(history)):
            if name in self.loaded and self.loaded[name].version == short(artifact):
                return
            try:
                model = await asyncio.to_thread(
                    self._registry.read, self._kind, artifact, self._threads
                )
            except KnowtreeError as error:
                _log.error("%s; keeping the %s model before it", error, self._kind)
                if type(error) in (UnavailableError, MissingError):
                    self._outages[name] = str(error)
            else:
                self.loaded[name] = Loaded(short(artifact), cast(Kind, model))
                return
