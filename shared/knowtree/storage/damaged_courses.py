"""Remembers the courses that could not be read, so that each event does not read them again."""

import logging
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from knowtree.errors import WAITS_FOR_REPAIR, DamagedError, quoted
from knowtree.storage.interfaces import Pointer
from knowtree.telemetry import metrics

_log = logging.getLogger("knowtree_models")
_RETRY_SECONDS = 1


class _Failure(NamedTuple):
    pointer: Pointer
    retry_at: float
    reason: str


class DamagedCourses:
    def __init__(self) -> None:
        self._failures: dict[str, _Failure] = {}

    def read[Found](self, pointer: Pointer, read: Callable[[Pointer], Found]) -> Found:
        """What `read` gives. If that raises DamagedError, so does this for a second after."""
        last = self._failures.get(pointer.course)
        if last and last.pointer == pointer and monotonic() < last.retry_at:
            raise DamagedError(last.reason)
        try:
            return read(pointer)
        except DamagedError as cause:
            course = quoted(pointer.course)
            reason = f"course {course} {WAITS_FOR_REPAIR}, since {cause}; publish its file again"
            if last is None or last.pointer != pointer:
                _log.error("%s", reason)
            self._failures[pointer.course] = _Failure(pointer, monotonic() + _RETRY_SECONDS, reason)
            raise DamagedError(reason) from cause

    def retry_now(self, course: str) -> None:
        if course in self._failures:
            self._failures[course] = self._failures[course]._replace(retry_at=0)

    def forget(self, is_repaired: Callable[[str], bool]) -> bool:
        """Forget those that are repaired, and say whether there were any."""
        repaired = list(filter(is_repaired, list(self._failures)))
        for course in repaired:
            del self._failures[course]
        metrics.DAMAGED.set(len(self._failures))
        return bool(repaired)
