"""The handler for the registry."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from typing import cast, get_args

from knowtree import limits
from knowtree.contracts.grades import DEFAULT
from knowtree.contracts.jobs import StoredTable, Uploaded
from knowtree.contracts.versions import (
    Manifest,
    ModelKind,
    ModelVersion,
    ModelVersions,
    Shelf,
    short,
)
from knowtree.errors import ConflictError, KnowtreeError, quoted
from knowtree.formats.files import model_loader, stored
from knowtree.network.model import Model
from knowtree.network.parameters import Parameters
from knowtree.runtime.access import caller
from knowtree.runtime.worker import Worker
from knowtree.storage.registry import Registry, described


class Versions:
    """Models are read off the worker, so that a large one holds up no other call."""

    def __init__(self, registry: Registry, worker: Worker) -> None:
        self._registry, self._worker = registry, worker

    async def listed(self, kind: str, name: str) -> ModelVersions:
        """But for the networks of courses that the caller is no author of."""
        caller().require("author")
        if kind == "network" and name:
            caller().require_course(name, "author")

        def find() -> list[ModelVersion]:
            self._registry.refresh()
            shelves = self._registry.shelves(_kind(kind) if kind else None)
            chosen = [_shelf(kind, name)] if kind and name else shelves
            chosen = [
                s for s in chosen if s.kind != "network" or caller().reaches(s.name, "author")
            ]
            return [v for s in chosen if name in ("", s.name) for v in self._registry.versions(s)]

        return ModelVersions(versions=await self._worker.run(find))

    async def add(self, kind: str, name: str, file: bytes, activate: bool) -> ModelVersion:
        caller().require_course(None, "author")
        if kind == "network":
            raise KnowtreeError("a course's model is published with `knowtree publish`")
        shelf = _shelf(kind, name)
        model = await asyncio.to_thread(model_loader.parse, shelf.kind, file, "the model")
        artifact = await asyncio.to_thread(self._registry.artifacts.put, file)
        manifest = Manifest(artifact=artifact, made_at=datetime.now(UTC), **shelf._asdict())
        await self._worker.run(self._registry.register, manifest)
        if activate:
            await self._worker.run(self._registry.activate, shelf, artifact, model)
        return await self._worker.run(self._version, shelf, artifact)

    async def add_table(self, name: str, file: bytes) -> StoredTable:
        """Keep a table of questions as an artifact, for a difficulty or points job to train on."""
        caller().require_course(None, "author")
        artifact = await asyncio.to_thread(self._registry.artifacts.put, file)
        return StoredTable(table=Uploaded(artifact, name).setting)

    async def file(self, kind: str, name: str, version: str) -> bytes:
        """A network's parameters come with its course as that is now."""
        artifact = await self._worker.run(self._find, shelf := _own_shelf(kind, name), version)
        if shelf.kind != "network":
            return await asyncio.to_thread(self._registry.artifacts.get, artifact)
        course = (await self._worker.run(self._registry.catalog.model, shelf.name)).course
        parameters = await asyncio.to_thread(self._registry.read, shelf.kind, artifact)
        return stored.dump_model(Model(course, cast(Parameters, parameters)))

    async def activate(self, kind: str, name: str, version: str) -> ModelVersion:
        artifact = await self._worker.run(self._find, shelf := _own_shelf(kind, name), version)
        return await self._put_in_use(shelf, artifact, "", self._registry.activate)

    async def roll_back(self, kind: str, name: str, replaces: str) -> ModelVersion:
        def previous() -> tuple[str, str]:
            self._registry.refresh()
            return self._registry.previous(shelf), short(self._registry.history(shelf)[-1])

        shelf = _own_shelf(kind, name)
        artifact, live = await self._worker.run(previous)
        if not artifact:
            raise ConflictError(f"{described(shelf)} has no earlier version to go back to")
        return await self._put_in_use(shelf, artifact, replaces or live, self._registry.make_live)

    async def _put_in_use(
        self,
        shelf: Shelf,
        artifact: str,
        replaces: str,
        change: Callable[[Shelf, str, object], None],
    ) -> ModelVersion:
        """It is read first, so a damaged version never goes live."""
        model = await asyncio.to_thread(self._registry.read, shelf.kind, artifact)

        def activate() -> ModelVersion:
            self._registry.refresh()
            if replaces not in ("", live := short(self._registry.history(shelf)[-1])):
                raise ConflictError(f"the live version is {live}, not {quoted(replaces)}")
            change(shelf, artifact, model)
            return self._version(shelf, artifact)

        return await self._worker.run(activate)

    def _find(self, shelf: Shelf, version: str) -> str:
        self._registry.refresh()
        return self._registry.find(shelf, version)

    def _version(self, shelf: Shelf, artifact: str) -> ModelVersion:
        return next(v for v in self._registry.versions(shelf) if v.version == short(artifact))


def _kind(kind: str) -> ModelKind:
    if kind not in get_args(ModelKind):
        raise KnowtreeError(
            f"a kind is one of {', '.join(get_args(ModelKind))}, not {quoted(kind)}"
        )
    return cast(ModelKind, kind)


def _shelf(kind: str, name: str) -> Shelf:
    if kind in ("difficulty", "points") and name not in ("", DEFAULT):
        raise KnowtreeError(f"there is one {kind} model, so it takes no name")
    if kind == "network" and not name:
        raise KnowtreeError("give the network's course as its name")
    limits.check_id(name or DEFAULT, "model")
    return Shelf(_kind(kind), name or DEFAULT)


def _own_shelf(kind: str, name: str) -> Shelf:
    """Every course shares the models that are not networks."""
    caller().require_course(name if kind == "network" else None, "author")
    return _shelf(kind, name)
