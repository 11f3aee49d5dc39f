"""Every version of every model, and which is live. Versions are artifacts, and the log orders them.

A note in the log stands only if it is the first with its key. So a job registers one version
however many workers run it, and of two activations over the same live version one is refused.
"""

import json
from collections import defaultdict
from contextlib import suppress
from functools import cache

from pydantic import ValidationError

from knowtree.calibration.equating import on_scale_of
from knowtree.contracts.jobs import uploaded
from knowtree.contracts.versions import PRIORS, Manifest, ModelKind, ModelVersion, Shelf, short
from knowtree.errors import ConflictError, DamagedError, NotFoundError, explained, quoted
from knowtree.formats.files import model_loader
from knowtree.formats.files.envelope import opened
from knowtree.network.model import Model
from knowtree.network.parameters import Parameters
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Log
from knowtree.storage.notebook import OF_REGISTRY


class Registry:
    """Moves only when it is told to. For one thread."""

    def __init__(self, log: Log, artifacts: Artifacts) -> None:
        self.catalog, self._log, self.artifacts = Catalog(log, artifacts), log, artifacts
        self._read = 0
        self._records: dict[Shelf, dict[str, str]] = defaultdict(dict)
        """The manifest of each registered artifact: the latest, if several jobs made the same."""
        self._of_jobs: dict[str, str] = {}
        self._activated: dict[Shelf, list[str]] = defaultdict(list)
        self._chosen: dict[Shelf, set[int]] = defaultdict(set)
        """The numbers at which the version before came back by choice, and not by a rollback."""
        self._manifest = cache(self._load)

    def follow(self) -> None:
        self.catalog.follow()
        for key, value in self._log.notebook.notes[self._read :]:
            self._read += 1
            if not key.startswith(OF_REGISTRY):
                continue
            kind, name, *noted = json.loads(value)
            shelf = Shelf(kind, name)
            if key.startswith("live/"):
                self._activated[shelf].append(noted[0])
            elif key.startswith("chosen/"):
                self._chosen[shelf].add(noted[0])
            elif key.startswith("job/"):
                artifact, manifest = noted
                self._records[shelf][artifact] = manifest
                self._of_jobs[key.removeprefix("job/")] = manifest
            else:
                self._records[shelf].setdefault(*noted)

    def refresh(self) -> None:
        self._log.refresh()
        self.follow()

    def shelves(self, kind: ModelKind | None = None) -> list[Shelf]:
        courses = [Shelf("network", pointer.course) for pointer in self.catalog.pointers()]
        others = [shelf for shelf in self._records if shelf.kind != "network"]
        return sorted(s for s in {*courses, *others} if kind in (None, s.kind))

    def live_artifacts(self) -> dict[str, str]:
        """Those that the services run on now, each with what it holds."""
        self.follow()
        found = {}
        for pointer in self.catalog.pointers():
            found[pointer.course_artifact] = f"course {quoted(pointer.course)}"
            found[pointer.parameter_artifact] = described(Shelf("network", pointer.course))
        found |= {history[-1]: described(shelf) for shelf, history in self._activated.items()}
        return {name: what for name, what in found.items() if name}

    def named_artifacts(self) -> set[str]:
        """Those of every version of every course and model, but for deleted courses."""
        self.follow()
        named = set(self._of_jobs.values())
        for shelf in self.shelves():
            records = self._records.get(shelf, {})
            named.update(self.history(shelf), records, records.values())
            if shelf.kind == "network":
                named.update(self.catalog.artifacts_of(shelf.name))
            for version in self.versions(shelf):
                table = version.record and uploaded(version.record.settings.get("table"))
                if table:
                    named.add(table.artifact)
        return named

    def history(self, shelf: Shelf) -> list[str]:
        """The artifact that was live under each number. Number 0 is the priors, or no model."""
        if shelf.kind == "network":
            return self.catalog.origins(shelf.name)
        return ["", *self._activated.get(shelf, ())]

    def live_models(self, kind: ModelKind) -> dict[str, list[str]]:
        """By name, the artifacts that have been live, oldest first."""
        self.follow()
        return {
            s.name: list(artifacts) for s, artifacts in self._activated.items() if s.kind == kind
        }

    def previous(self, shelf: Shelf) -> str:
        """The artifact that a rollback goes to, or "" if there is none.

        It is the one that was in use before the live one. After a rollback it is the one before
        that, so that rolling back again goes further back.
        """
        stack: list[str] = []
        for number, artifact in enumerate(self.history(shelf)):
            if stack[-2:-1] == [artifact] and number not in self._chosen.get(shelf, ()):
                stack.pop()
            elif stack[-1:] != [artifact]:
                stack.append(artifact)
        return stack[-2] if len(stack) > 1 else ""

    def of_job(self, job: str) -> Manifest | None:
        return self._manifest(self._of_jobs[job]) if job in self._of_jobs else None

    def register(self, manifest: Manifest) -> None:
        name = self.artifacts.put(manifest.model_dump_json().encode())
        key = f"job/{manifest.job}" if manifest.job else f"added/{name}"
        self._log.note(key, json.dumps([manifest.kind, manifest.name, manifest.artifact, name]))
        self.follow()

    def versions(self, shelf: Shelf) -> list[ModelVersion]:
        """Those published by hand, and then the registered ones, each oldest first."""
        history, records = self.history(shelf), self._records.get(shelf, {})
        previous, found = self.previous(shelf), []
        numbers = defaultdict(list)
        for number, artifact in enumerate(history):
            numbers[artifact].append(number)
        for artifact in [*(live for live in numbers if live and live not in records), *records]:
            record = None
            with suppress(DamagedError):
                record = self._manifest(records[artifact]) if artifact in records else None
            found.append(
                ModelVersion(
                    kind=shelf.kind,
                    name=shelf.name,
                    version=short(artifact),
                    checksum="" if artifact == PRIORS else artifact.partition(".")[0],
                    live=artifact == history[-1],
                    previous=artifact == previous,
                    numbers=numbers.get(artifact, []),
                    record=record,
                )
            )
        return found

    def find(self, shelf: Shelf, version: str) -> str:
        """The artifact of a version, given by its id or its whole checksum."""
        for artifact in (*self.history(shelf), *self._records.get(shelf, ())):
            if artifact and version in (short(artifact), artifact.partition(".")[0]):
                return artifact
        raise NotFoundError(f"{described(shelf)} has no version {quoted(version)}")

    def read(self, kind: ModelKind, artifact: str, threads: int = 1) -> object:
        """For any thread."""
        if artifact == PRIORS:
            return Parameters()
        return model_loader.parse(kind, self.artifacts.get(artifact), artifact, threads)

    def activate(self, shelf: Shelf, artifact: str, model: object) -> None:
        """Put a version in use, over the live one as this registry knows it.

        `model` is the artifact, read. A rollback then returns to the version that this replaces.
        """
        number, looks_like_rollback = len(self.history(shelf)), artifact == self.previous(shelf)
        self.make_live(shelf, artifact, model)
        if looks_like_rollback:
            self._log.note(
                f"chosen/{shelf.kind}/{number}/{shelf.name}", json.dumps([*shelf, number])
            )
            self.follow()

    def make_live(self, shelf: Shelf, artifact: str, model: object) -> None:
        """As `activate`, but making the `previous` version live this way is a rollback."""
        history = self.history(shelf)
        if isinstance(model, Parameters):
            now = self.catalog.model(shelf.name)
            kept = Model(now.course, model).with_priors(model.priors, now.parameters.priors)
            parameters = on_scale_of(kept, now).parameters
            self.catalog.change_parameters(shelf.name, parameters, len(history) - 1, artifact)
        elif history[-1] != artifact:
            key = f"live/{shelf.kind}/{len(history)}/{shelf.name}"
            self._log.note(key, json.dumps([*shelf, artifact]))
            self.follow()
            if self.history(shelf)[len(history)] != artifact:
                raise ConflictError(f"another change to {described(shelf)} came first")

    def _load(self, name: str) -> Manifest:
        document = opened(self.artifacts.get(name), "knowtree-version", 1, name)
        try:
            return Manifest.model_validate(document)
        except ValidationError as error:
            raise DamagedError(f"{name} is damaged: {explained(error)}") from error


def described(shelf: Shelf) -> str:
    if shelf.kind in ("difficulty", "points"):
        return f"the {shelf.kind} model"
    return f"the {'network of' if shelf.kind == 'network' else 'forecast'} {quoted(shelf.name)}"
