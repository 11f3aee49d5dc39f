"""Tells a duplicate or a conflict from a new version of an event."""

from collections import defaultdict
from collections.abc import Iterable

from knowtree.contracts.replies import Status
from knowtree.evidence.entries import Entry, pack, unpack_outcome


def content_of(entry: Entry) -> bytes:
    """What the sender said, apart from the id and revision.

    It leaves out the key that was in force, and a time that is only that of sending.
    """
    outcome = unpack_outcome(entry.outcome)
    time = None if outcome.undated else entry.time
    said = (outcome.node, outcome.flags, outcome.number, outcome.detail)
    return pack((*said, entry.attempt, entry.duration, time))


class Copies:
    """The versions of one event that have come so far. Each method takes constant time."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._earliest: dict[tuple[int, bytes, bytes], Entry] = {}
        """By revision, content and outcome. The outcome adds the key that was in force."""
        self._contents: dict[int, set[bytes]] = defaultdict(set)
        """By revision."""
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> tuple[Status, Entry]:
        """Return "duplicate" and the original, or else "accepted" or "conflict" and the entry.

        A conflict has the revision of another version, and other content. Of an undated event's
        copies the earliest stands, so an earlier one is no duplicate.
        """
        content = content_of(entry)
        sameness = (entry.revision, content, entry.outcome)
        original = self._earliest.get(sameness)
        if original is not None and original.time <= entry.time:
            return "duplicate", original
        self._earliest[sameness] = entry
        contents = self._contents[entry.revision]
        contents.add(content)
        return "conflict" if len(contents) > 1 else "accepted", entry
