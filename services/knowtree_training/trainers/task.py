"""What every trainer works with: the log, the live model and the holdout."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from knowtree.contracts.jobs import READING, uploaded
from knowtree.contracts.versions import Candidate
from knowtree.errors import DamagedError
from knowtree.formats.files import model_loader
from knowtree.formats.tables.source import Reading, Source
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.interfaces import Pointer, Reader
from knowtree.storage.stored_models import read_course, read_model
from knowtree_training.job_protocol import JobOrder

_MOST_NOTES = 10


class IdleError(Exception):
    """There is nothing to make, which is no failure."""


def held_out(names: Iterable[str]) -> Array:
    """One in five. This rule can never change, or a later version would be measured on students
    whom an earlier one was trained on."""
    digests = (hashlib.sha256(f"holdout {name}".encode()).digest() for name in names)
    return np.array([int.from_bytes(digest[:8]) % 5 == 0 for digest in digests], bool)


class Task:
    def __init__(self, order: JobOrder, progress: Callable[[str], None]) -> None:
        self.order, self.settings, self.progress = order, order.request.settings, progress
        given = self.settings
        self.reading = Reading(**{name: getattr(given, name) for name in READING})
        self.notes = BufferingHandler(10**6)
        self.artifacts, self.log = _opened(order.data)
        self._data: dict[str, Any] = {}
        self._fingerprint = ""

    def model_of(self, pointer: Pointer) -> Model:
        course = read_course(self.artifacts, pointer.course_artifact)
        return read_model(self.artifacts, course, pointer.parameter_artifact)

    def table(self) -> Source:
        """The table that the job names: one that was uploaded, or else a file."""
        upload = uploaded(self.settings.table)
        if upload is None:
            return Source(Path(self.settings.table or ""), self.reading)
        return Source(Path(upload.name), self.reading, self.artifacts.get(upload.artifact))

    def live(self) -> Any:
        """The model that is being served, or None. Not for a network."""
        for artifact in filter(None, reversed(self.order.history)):
            with suppress(DamagedError):
                content = self.artifacts.get(artifact)
                return model_loader.parse(self.order.request.shelf.kind, content, artifact)
        return None

    def has_read(self, content: Iterable[bytes], **data: Any) -> None:
        """Say what the job trains on. A scheduled job ends here if that is nothing new."""
        digest = hashlib.sha256(self.order.request.kind.encode())
        for part in content:
            digest.update(part)
        source = Path(self.settings.table).name if self.settings.table else "the log"
        self._fingerprint, self._data = digest.hexdigest(), {"source": source} | data
        if self._fingerprint in self.order.known:
            raise IdleError("nothing has changed since a version was trained")

    def has_found(self, **findings: Any) -> None:
        """Keep these in the version's record, beside what it was trained on."""
        self._data |= findings

    def candidate(self, content: bytes, measures: dict[str, float], objection: str) -> Candidate:
        # A version's record is kept for good, so it must name no student.
        notes = dict.fromkeys(
            record.msg.replace("%s", "...") if "student" in record.msg else record.getMessage()
            for record in self.notes.buffer
        )
        return Candidate(
            artifact=self.artifacts.put(content),
            data=self._data,
            fingerprint=self._fingerprint,
            measures={name: value for name, value in measures.items() if np.isfinite(value)},
            objection=objection,
            notes=list(notes)[:_MOST_NOTES],
        )


def compared(
    name: str, held: int, loss: Callable[[Any], float], new: object, live: object | None
) -> tuple[dict[str, float], str]:
    """The measures on so many held-out cases, and any objection. A first model has none."""
    if not held:
        return {"held_out": 0}, "" if live is None else "the holdout has nothing to measure it on"
    new_loss = loss(new)
    measures = {"held_out": held, name: new_loss}
    if live is not None:
        measures[f"live_{name}"] = other = loss(live)
        if not new_loss <= other + 1e-9:
            words = name.replace("_", " ")
            return (
                measures,
                f"its {words} on the holdout is {new_loss:.4f}, the live one's {other:.4f}",
            )
    return measures, ""


def _opened(data: Path | None) -> tuple[Artifacts, Reader]:
    if data is not None:
        from knowtree.storage.sqlite.reader import SqliteReader

        return Artifacts(data / "artifacts"), SqliteReader(data / "knowtree.sqlite")
    from knowtree.storage.kafka.reader import KafkaReader
    from knowtree.storage.settings import Settings

    settings = Settings.read()
    return Artifacts(settings.artifact_store()), KafkaReader(settings)
