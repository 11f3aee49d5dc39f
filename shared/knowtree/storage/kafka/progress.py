"""What belief has published for a partition: its committed offset, and the note on it.

Kafka keeps this, so it outlives Redis, and refuses it from a worker that has lost the partition.
"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from knowtree.errors import newer_format
from knowtree.storage.kafka.cluster import Cluster

VERSION = 1


class Progress(msgspec.Struct):
    published: int = 0
    """`mastery` has the effect of all evidence up to this position."""
    bound: int | None = None
    """No evidence past this position has been put in Redis or published. None: not known."""
    swept: int = 0
    """`mastery` has the effect of every change up to this catalog position."""
    toward: int = 0
    cursor: str = ""
    """The last student whom the sweep toward that catalog position has finished."""
    owes_priors: bool = False
    """`mastery` may hold verdicts that an earlier release's priors gave, until a sweep ends."""
    waiting: tuple[str, ...] = ()
    """The refs of the courses that `mastery` lacks events of, since they could not be read."""
    version: int = VERSION

    def note(self) -> str:
        return msgspec.json.encode(self).decode()

    def owes_sweep(self, change: int) -> bool:
        """Whether `mastery` may lack the effect of the change at this catalog position."""
        return self.owes_priors or self.swept < change

    def floor(self, end: int) -> int:
        """A store that has come this far holds all that any reply has shown."""
        return end if self.bound is None else min(self.bound, end)


async def read(cluster: Cluster, partitions: Iterable[int]) -> dict[int, Progress]:
    committed = await cluster.committed("belief", "evidence", partitions)
    return {partition: parse(*each) for partition, each in committed.items()}


def parse(offset: int, note: str) -> Progress:
    """An offset that expired, or was set by hand, has no note.

    A note without `owes_priors` is from a release with other priors. Such a release passes over
    the field and drops it, so a partition that it takes back is swept again.
    """
    try:
        progress = msgspec.json.decode(note, type=Progress)
    except msgspec.DecodeError:
        return Progress(max(offset, 0), owes_priors=offset > 0)
    if progress.version > VERSION:
        raise newer_format("belief's committed offset", progress.version, VERSION)
    if progress.published != offset:
        return Progress(offset, owes_priors=True)
    if "owes_priors" not in msgspec.json.decode(note):
        return replace(progress, owes_priors=True, toward=0, cursor="")
    return progress
