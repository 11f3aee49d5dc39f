"""The positions that callers see. None is given out twice, even after a restore."""

import time
from typing import NamedTuple

from knowtree.errors import NotFoundError


class Restore(NamedTuple):
    """The log's own positions past `end` are shown `shift` higher."""

    end: int
    shift: int

    @classmethod
    def now(cls, end: int) -> Restore:
        """The shift is the time in microseconds, which no log that was lost can have reached."""
        return cls(end, time.time_ns() // 1000)


class Numbering:
    """Positions keep their order when they are shown."""

    def __init__(self) -> None:
        self._restores: tuple[Restore, ...] = ()

    def add(self, restore: Restore) -> None:
        self._restores += (restore,)

    @property
    def has_restores(self) -> bool:
        return bool(self._restores)

    def shown(self, logged: int) -> int:
        """What callers are told for one of the log's own positions."""
        for end, shift in reversed(self._restores):
            if logged > end:
                return logged + shift
        return logged

    def logged(self, shown: int) -> int:
        """The log's own position. Raises NotFoundError for one that a restore has lost."""
        for shift in (0, *(restore.shift for restore in self._restores)):
            if shown >= shift and self.shown(shown - shift) == shown:
                return shown - shift
        raise NotFoundError(
            f"the log has no position {shown}: it has been restored or copied since that was given"
        )
