"""The log's notes: values that stand only if they are the first with their key.

A key starts with what it is about:

    job/, added/, live/, chosen/    the registry's versions; see `registry.py`
    course/                         a course's state; see `course_states.py`
    restored/                       a `Restore`
    withdrawn/                      a credential's id, and when it was withdrawn
"""

import json
import time

from knowtree.storage.numbering import Numbering, Restore

OF_VERSION_1 = ("job/", "added/", "live/")
"""The notes that a release which knows only version 1 of the catalog can read."""
OF_REGISTRY = (*OF_VERSION_1, "chosen/")


class Notebook:
    """One thread adds the notes, and any may read them."""

    def __init__(self) -> None:
        self.notes: list[tuple[str, str]] = []
        self.numbering = Numbering()
        self.withdrawn: dict[str, float] = {}
        """By id, the time of its latest withdrawal."""
        self._keys: set[str] = set()

    def add(self, key: str, value: str) -> None:
        if key in self._keys:
            return
        if key.startswith("restored/"):
            self.numbering.add(Restore(*json.loads(value)))
        elif key.startswith("withdrawn/"):
            id_, when = json.loads(value)
            self.withdrawn[id_] = max(when, self.withdrawn.get(id_, 0))
        self._keys.add(key)
        self.notes.append((key, value))


def restore_note(end: int) -> tuple[str, str]:
    """For a log that has just been restored, and whose positions up to `end` are as they were."""
    restore = Restore.now(end)
    return f"restored/{restore.shift}", json.dumps(restore)


def withdrawal_note(id_: str) -> tuple[str, str]:
    now = time.time()
    return f"withdrawn/{id_}/{now}", json.dumps([id_, now])
