"""Whether each course is open, closed or archived, as the log's notes tell it."""

import json
import time

from knowtree.contracts.replies import CourseState
from knowtree.errors import overtaken
from knowtree.storage.interfaces import Log


class CourseStates:
    """Moves only when it is told to. For one thread."""

    def __init__(self, log: Log) -> None:
        self._log, self._notes_read = log, 0
        self._histories: dict[str, list[tuple[CourseState, int]]] = {}
        """Each state that a course has been put in, with the time in milliseconds."""
        self.changes = 0

    def follow(self) -> None:
        for key, value in self._log.notebook.notes[self._notes_read :]:
            self._notes_read += 1
            if key.startswith("course/"):
                course, state, when = json.loads(value)
                self._histories.setdefault(course, []).append((state, when))
                self.changes += 1

    def of(self, course: str, when: int | None = None) -> CourseState:
        """Now, or at a time in milliseconds."""
        for state, since in reversed(self._histories.get(course, ())):
            if when is None or since <= when:
                return state
        return "open"

    def changes_to(self, course: str) -> int:
        return len(self._histories.get(course, ()))

    def put(self, course: str, state: CourseState) -> None:
        """Raises ConflictError if another process has put it in another state meanwhile."""
        if self.of(course) == state:
            return
        number = self.changes_to(course)
        value = json.dumps([course, state, time.time_ns() // 10**6])
        self._log.note(f"course/{number}/{course}", value)
        self.follow()
        if self._histories[course][number][0] != state:
            raise overtaken(course)
