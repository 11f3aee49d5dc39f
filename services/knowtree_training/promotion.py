"""Whether a job's version goes live. However many workers ask, it has one effect."""

from contextlib import suppress

from knowtree.contracts.versions import Manifest, Shelf
from knowtree.errors import ConflictError
from knowtree.storage.registry import Registry


def promote(registry: Registry, manifest: Manifest, model: object) -> tuple[bool, str]:
    """Whether it went live, and what to say of it. `model` is its artifact, read."""
    shelf = Shelf(manifest.kind, manifest.name)
    while True:
        registry.refresh()
        compared, *since = registry.history(shelf)[manifest.compared_at :]
        if manifest.artifact == compared:
            return True, "it is the same as the live version"
        if manifest.artifact in since:
            return True, "it went live"
        if manifest.objection:
            return False, f"it is kept, and not live: {manifest.objection}"
        if any(artifact != compared for artifact in since):
            return False, "it is kept, and not live: the live version changed while it trained"
        if shelf.kind == "network" and registry.catalog.is_frozen(shelf.name):
            why = "pinned" if registry.catalog.is_pinned(shelf.name) else "archived"
            return False, f"it is kept, and not live: the course is {why}"
        with suppress(ConflictError):
            registry.activate(shelf, manifest.artifact, model)
