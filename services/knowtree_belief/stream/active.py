"""A student whose evidence is in memory as the kernels need it. The entries stay in Redis."""

import struct

import msgspec

from knowtree.backends import entries
from knowtree.backends.entries import Entry
from knowtree.backends.marking import Marks, packed, place_of
from knowtree.backends.redis.partitions import Write

_OVERHEAD = 970
_EARLIEST = -(2**63)
_pack_hash = struct.Struct("q").pack


class Active(msgspec.Struct, eq=False, gc=False):
    """Out of the garbage collector's sight, since each pass over the cache would stall a step."""

    course: str
    student: str
    marker: bytes
    ref: bytes
    partition: int = 0
    size: int = 0
    count: int = 0
    position: int = 0
    ids: bytes | None = None
    """A hash of each entry's id, so that one which is not here is new. None until it is read."""
    marks: Marks | None = None
    """The fields below hold only under these, and only if they are not None."""
    answers: bytes = b""
    hints: bytes = b""
    attempts: dict[str, int] = msgspec.field(default_factory=dict)
    latest: int = _EARLIEST
    verdicts: bytes = b""

    def resize(self) -> int:
        """Return by how many bytes it has grown. A third is added for the allocator's waste."""
        held = 8 * self.count + len(self.answers) + len(self.hints) + len(self.verdicts)
        before, self.size = self.size, _OVERHEAD + held * 4 // 3 + 100 * len(self.attempts)
        return self.size - before

    def fill(self, own: list[Entry], marks: Marks | None) -> None:
        """Start afresh from these entries. With no marks, only their ids are followed."""
        self.count, self.position = len(own), own[-1].position if own else 0
        self.ids = b"".join([_pack_hash(hash(entry.id)) for entry in own])
        self.marks, self.attempts = marks, {}
        answers, self.hints = (
            marks.settle(self.student, own) if own and marks is not None else ([], b"")
        )
        self.answers = b"".join([packed(entry, mark, self.attempts) for entry, mark in answers])
        self.latest = answers[-1][0].time if answers else _EARLIEST

    def extend(self, new: list[Entry], marks: Marks | None) -> bool:
        """Add entries that are plainly new answers. False: `add` is needed instead."""
        ids, answers, latest = self.ids, self.answers, self.latest
        if ids is None or self.marks is not marks:
            return False
        for entry in new:
            if (id_ := _pack_hash(hash(entry.id))) in ids:
                return False
            ids += id_
            if marks is not None:
                mark = marks[entry.outcome]
                if not mark.counts:
                    return False
                if entry.time > latest:
                    answers, latest = answers + packed(entry, mark, self.attempts), entry.time
                elif (at := place_of(answers, entry.time, mark.node)) is None:
                    return False
                else:
                    answers = b"".join(
                        [answers[:at], packed(entry, mark, self.attempts), answers[at:]]
                    )
        self.ids, self.answers, self.latest, self.position = ids, answers, latest, entry.position
        self.count += len(new)
        return True

    def add(self, old: list[Entry], new: list[Entry], write: Write) -> list[Entry]:
        """Keep and return those that are not duplicates of the `old`, which it already holds."""
        kept = _without_duplicates(old, new, write) if old or len(new) > 1 else new
        if kept and not self.extend(kept, self.marks):
            self.fill(old + kept, self.marks)
        return kept


def _without_duplicates(old: list[Entry], new: list[Entry], write: Write) -> list[Entry]:
    versions: dict[str, list[Entry]] = {entry.id: [] for entry in new}
    for entry in old:
        if entry.id in versions:
            versions[entry.id].append(entry)
    kept = []
    for entry in new:
        others = versions[entry.id]
        if any(entries.repeats(entry, other) for other in others):
            write.duplicates += 1
            continue
        write.conflicts += any(entries.conflicts(entry, other) for other in others)
        others.append(entry)
        kept.append(entry)
    return kept
