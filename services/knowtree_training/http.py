"""Training's HTTP routes."""

from fastapi import APIRouter, Request, Response

from knowtree import limits
from knowtree.access import caller
from knowtree.contracts.jobs import Job, JobRequest, Jobs
from knowtree.contracts.versions import ModelVersion, ModelVersions
from knowtree.transport.http import TAKES_FILE, body, one_item, takes
from knowtree_training.jobs import Queue
from knowtree_training.versions import Versions

_TAKES_REQUEST = takes("application/json", {"$ref": "#/components/schemas/JobRequest"})


def job_routes(queue: Queue) -> APIRouter:
    router = APIRouter(tags=["training"])

    @router.post("/jobs", openapi_extra=_TAKES_REQUEST)
    async def start_job(request: Request) -> Job:
        """Returns at once. Asking again under the same id starts nothing."""
        return await queue.start(await one_item(request, JobRequest))

    @router.get("/jobs")
    async def list_jobs(limit: int = 100) -> Jobs:
        """Newest first."""
        return await queue.latest(limit)

    @router.get("/job")
    async def get_job(id: str) -> Job:
        return await queue.get(id)

    @router.delete("/job")
    async def cancel_job(id: str) -> Job:
        return await queue.cancel(id)

    return router


def registry_routes(versions: Versions) -> APIRouter:
    router = APIRouter(tags=["registry"])

    @router.get("/versions")
    async def list_versions(kind: str = "", name: str = "") -> ModelVersions:
        """A network's name is its course."""
        return await versions.listed(kind, name)

    @router.put("/version", openapi_extra=TAKES_FILE)
    async def add_version(
        request: Request, kind: str, name: str = "", activate: bool = True
    ) -> ModelVersion:
        """Take a difficulty, points or forecast model that was trained elsewhere."""
        caller().require_course(None, "author")
        return await versions.add(kind, name, await body(request, limits.UPLOAD_BYTES), activate)

    @router.get("/version")
    async def get_version_file(kind: str, version: str, name: str = "") -> Response:
        file = await versions.file(kind, name, version)
        return Response(file, media_type="application/octet-stream")

    @router.post("/activate")
    async def activate_version(kind: str, version: str, name: str = "") -> ModelVersion:
        """Whatever its measures say, unless its course is pinned."""
        return await versions.activate(kind, name, version)

    @router.post("/roll-back")
    async def roll_back(kind: str, name: str = "", replaces: str = "") -> ModelVersion:
        """With the live version as `replaces`, a repeat is refused and does not go further back."""
        return await versions.roll_back(kind, name, replaces)

    return router
