"""Checks the artifacts that are in use, and finds those that nothing refers to."""

from collections.abc import Iterable

from knowtree.errors import DamagedError, KnowtreeError
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.registry import Registry

LEAST_AGE_SECONDS = 86_400
"""An artifact is stored before anything refers to it, so a new one is never cleared."""


def check_artifacts(registry: Registry) -> str:
    """Say what was found, or raise with each live artifact that is damaged or missing."""
    registry.artifacts.put(b"{}")
    live, faults = registry.live_artifacts(), []
    for name, what in live.items():
        try:
            registry.artifacts.get(name)
        except DamagedError as error:
            faults.append(f"{what}: {error}")
    if faults:
        raise KnowtreeError(
            f"{'; '.join(faults)}. Publish the same file again, or take it from a backup"
        )
    return f"the store can be written, and every live one is whole; live: {len(live):,}"


def old_enough(artifacts: Artifacts, unnamed: Iterable[str]) -> list[str]:
    """Of those that nothing refers to, the ones that may be cleared."""
    ages = artifacts.ages(unnamed)
    return sorted(name for name, seconds in ages.items() if seconds > LEAST_AGE_SECONDS)
