"""What a worker tells a job's process, and what that tells it, each as a line of JSON."""

from pathlib import Path

from pydantic import BaseModel

from knowtree.contracts.jobs import Job, JobRequest, uploaded
from knowtree.contracts.versions import PRIORS, Candidate, Shelf
from knowtree.errors import KnowtreeError, quoted
from knowtree.storage.interfaces import Pointer
from knowtree.storage.registry import Registry


class Place(BaseModel):
    data: Path | None = None
    """The embedded server's folder. Without one, the environment names Kafka and the artifacts."""
    files: Path | None = None
    """The only folder whose files a request may name."""


class Lineage(BaseModel):
    """Where a course's live parameters come from."""

    pilot: str = ""
    """The latest live parameters that no job made from the log, unless those are the priors."""
    read_to: list[int] = []
    """Where each partition of the log ended at the latest calibration on it since then."""
    accepted: list[str] = []
    """The items whose drift any of those calibrations has accepted."""


class JobOrder(BaseModel):
    request: JobRequest
    """Its files are whole paths, but for a table that was uploaded."""
    data: Path | None
    pointers: list[Pointer]
    """Of the job's course, or of all."""
    history: list[str]
    """See `Registry.history`."""
    known: list[str]
    """The fingerprints of data that need not be trained on again."""
    lineage: Lineage = Lineage()


class Report(BaseModel):
    """All but the last have only `progress`."""

    progress: str = ""
    candidate: Candidate | None = None
    idle: str = ""
    """Why there was nothing to make."""
    error: str = ""
    may_pass: bool = False
    """Whether another try could go better."""


def order_for(job: Job, request: JobRequest, registry: Registry, place: Place) -> JobOrder:
    catalog, shelf = registry.catalog, request.shelf
    history, known = registry.history(shelf), []
    if job.origin == "schedule":
        # One that was only held back, as by a pin, is trained again.
        for version in registry.versions(shelf):
            record = version.record
            if record and (version.numbers or record.objection):
                known.append(record.fingerprint)
    pointers = [catalog.served(request.course)[0]] if request.course else catalog.pointers()
    if job.origin != "command":
        request = _with_paths(request, place.files)
    lineage = _lineage(registry, shelf) if request.kind == "calibration" else Lineage()
    return JobOrder(
        request=request,
        data=place.data,
        pointers=pointers,
        history=history,
        known=known,
        lineage=lineage,
    )


def _lineage(registry: Registry, shelf: Shelf) -> Lineage:
    records = {
        each.record.artifact: each.record for each in registry.versions(shelf) if each.record
    }
    lineage = Lineage()
    for artifact in reversed(registry.history(shelf)):
        record = records.get(artifact)
        if record is None or (record.trained_by == "calibration" and "table" in record.settings):
            lineage.pilot = "" if artifact == PRIORS else artifact
            break
        if record.trained_by == "calibration":
            lineage.read_to = lineage.read_to or record.data.get("positions", [])
            lineage.accepted += record.settings.get("accept", [])
    return lineage


def _with_paths(request: JobRequest, folder: Path | None) -> JobRequest:
    given, paths = request.settings.given(), {}
    for setting in given.keys() & {"table", "labels", "textbook", "encoder"}:
        if (setting, given[setting]) == ("encoder", "none"):
            continue
        if setting == "table" and uploaded(given[setting]):
            continue
        if folder is None:
            raise KnowtreeError(f"to read a {setting}, the training service needs --files FOLDER")
        path = (folder / given[setting]).resolve()
        if not (path.is_relative_to(folder.resolve()) and path.exists()):
            raise KnowtreeError(
                f"the folder for training files has no {quoted(given[setting])}; that is the one "
                "that --files names, or else `files` in the server's data folder"
            )
        paths[setting] = str(path)
    return request.model_copy(update={"settings": request.settings.model_copy(update=paths)})
