"""What a server is given to work with."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from knowtree.contracts.jobs import Kind

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel
    from knowtree.items.points import PointsModel


class Resources(NamedTuple):
    cache_bytes: int
    difficulty: Path | None
    points: Path | None
    threads: int
    files: Path | None
    schedule: dict[Kind, int]
    urls: Mapping[str, str | None] = {}
    """The other services' addresses."""

    def difficulty_model(self) -> DifficultyModel | None:
        if self.difficulty is None:
            return None
        from knowtree import difficulty

        return difficulty.load(self.difficulty, threads=self.threads)

    def points_model(self) -> PointsModel | None:
        if self.points is None:
            return None
        from knowtree import points

        return points.load(self.points)


class Background(Protocol):
    async def run(self, stopping: asyncio.Event) -> None: ...
