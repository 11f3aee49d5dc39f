"""A student whose evidence is in memory: the entries as Redis has them, and as the kernels do."""

import msgspec

from knowtree.backends import entries
from knowtree.backends.entries import Entry
from knowtree.backends.redis.partitions import Stored, Write
from knowtree_belief.stream.marking import Mark, Marks, pack_answer

_OVERHEAD = 900
_EARLIEST = -(2**63)


class Active(msgspec.Struct, eq=False, gc=False):
    """Out of the garbage collector's sight, since each pass over the cache would stall a step."""

    course: str
    student: str
    marker: bytes
    ref: bytes
    partition: int = 0
    count: int = 0
    joined: bytes = b""
    position: int = 0
    size: int = 0
    marks: Marks | None = None
    """The fields below hold only under these, and only if they are not None."""
    answers: bytes = b""
    hints: bytes = b""
    attempts: dict[str, int] | None = None
    latest: int = _EARLIEST
    verdicts: bytes = b""

    def fill(self, stored: Stored) -> None:
        self.count, self.joined = stored

    def resize(self) -> int:
        """Return by how many bytes it has grown. A third is added for the allocator's waste."""
        held = len(self.joined) + len(self.answers) + len(self.hints) + len(self.verdicts)
        before, self.size = self.size, _OVERHEAD + held * 4 // 3 + 100 * len(self.attempts or ())
        return self.size - before

    def add(self, new: list[Entry], write: Write) -> list[Entry]:
        """Keep those that are not duplicates, put them in `write`, and return them."""
        # An id whose bytes are nowhere in the history is new, which spares unpacking it.
        if len(new) > 1 or entries.pack(new[0].id) in self.joined:
            new = self._without_duplicates(new, write)
        marks = self.marks
        for entry in new:
            write.entries.append(packed := entries.pack(entry))
            write.refs.append(self.ref)
            self.joined += packed
            self.position = entry.position
            if marks is not None:
                mark = marks[entry.outcome]
                if mark.counts and entry.time > self.latest:
                    self.answers += self._packed(entry, mark)
                    self.latest = entry.time
                else:
                    marks = self.marks = None
        self.count += len(new)
        return new

    def mark(self, marks: Marks) -> None:
        """Work out the kernels' arrays afresh."""
        own = entries.unpack_entries(self.count, self.joined) if self.count else []
        self.marks, self.attempts = marks, None
        if own:
            answers, self.hints = marks.settle(self.student, own)
            self.answers = b"".join([self._packed(entry, mark) for entry, mark in answers])
            self.latest = answers[-1][0].time if answers else _EARLIEST
            self.position = own[-1].position

    def _packed(self, entry: Entry, mark: Mark) -> bytes:
        attempt = 0
        if entry.attempt is not None:
            self.attempts = self.attempts or {}
            attempt = self.attempts.setdefault(entry.attempt, len(self.attempts) + 1)
        return pack_answer(entry.time, mark.score, mark.pattern, mark.node, attempt, mark.practice)

    def _without_duplicates(self, new: list[Entry], write: Write) -> list[Entry]:
        versions: dict[str, list[Entry]] = {entry.id: [] for entry in new}
        for old in entries.unpack_entries(self.count, self.joined):
            if old.id in versions:
                versions[old.id].append(old)
        kept = []
        for entry in new:
            if others := versions[entry.id]:
                if any(entries.repeats(entry, other) for other in others):
                    write.duplicates += 1
                    continue
                write.conflicts += any(entries.conflicts(entry, other) for other in others)
                self.marks = None
            others.append(entry)
            kept.append(entry)
        return kept
