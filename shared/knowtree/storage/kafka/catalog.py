"""The `catalog` topic: one partition of JSON records, which every process folds alike."""

import secrets
from bisect import bisect_right
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Annotated

import msgspec
from aiokafka import ConsumerRecord

from knowtree.errors import KnowtreeError, newer_format, overtaken
from knowtree.storage.erasures import Erasures
from knowtree.storage.interfaces import Change, Pointer
from knowtree.storage.kafka import topics
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.kafka.followed import Followed
from knowtree.storage.notebook import OF_VERSION_1, Notebook, restore_note

VERSION = 2
"""Only a note that version 1 lacks is written as 2, so that an upgrade can roll out."""
_PROOF = b"\xffthe secret"  # not UTF-8, so no student's marker


class _Record(msgspec.Struct, tag=str.lower, kw_only=True):
    version: int = 1


class _Versioned(msgspec.Struct):
    version: int


class Layout(_Record):
    """The first one stands."""

    id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]+$")]
    """Tells this log from another under the same prefix."""
    partitions: int
    proof: bytes


class Published(_Record):
    """Void unless it replaces the course's pointer as of its own place in the topic."""

    pointer: Pointer
    replaces: Pointer | None
    origin: str = ""


class Noted(_Record):
    """Void unless it is the first with its key."""

    key: str
    value: str


class Erased(_Record):
    marker: bytes


_decode = msgspec.json.Decoder(Layout | Published | Noted | Erased).decode


def _noted(key: str, value: str) -> Noted:
    return Noted(key=key, value=value, version=1 if key.startswith(OF_VERSION_1) else 2)


class CatalogTopic(Followed):
    """Other threads may read `changes`, `notebook` and `erasures`."""

    layout: Layout
    found: dict[str, topics.Found]

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, "catalog")
        self.erasures = Erasures(cluster.settings.secret.get_secret_value())
        self.notebook = Notebook()
        self._layouts: list[Layout] = []
        self._changes: list[Change] = []
        self._pointers: dict[str, Pointer] = {}

    async def load(self, founding: int = 0) -> None:
        """Read the catalog to its end. An empty one is founded with so many partitions."""
        await self.read()
        proof = self.erasures.digest(_PROOF)
        if founding and not self._layouts:
            await self._write(Layout(id=secrets.token_hex(4), partitions=founding, proof=proof))
            await self.read()
        self._check()

    def replay(self, values: Iterable[bytes]) -> None:
        """Take a saved catalog in place of the topic."""
        for offset, value in enumerate(values):
            self._take(SimpleNamespace(offset=offset, value=value, timestamp=0))
        self._check()

    def _check(self) -> None:
        if not self._layouts:
            raise KnowtreeError("the catalog is empty; run `knowtree topics create`")
        self.layout = self._layouts[0]
        if self.layout.proof != self.erasures.digest(_PROOF):
            raise KnowtreeError("KNOWTREE_SECRET is not the one that the topics were created with")

    async def open(self, *, founding: bool = False) -> None:
        """Load it, and refuse topics that are not as they were created."""
        self.found = await topics.inspect(self._cluster)
        await self.load(self.found["evidence"].partitions if founding else 0)
        for name in ("evidence", "mastery"):
            partitions = self.found[name].partitions
            if partitions != self.layout.partitions:
                raise KnowtreeError(
                    f"the topic {self._cluster.topic(name)} has {partitions} partitions, but "
                    f"was created with {self.layout.partitions}; move to new topics with "
                    "`knowtree topics copy`"
                )

    def changes(self, after: int) -> list[Change]:
        return self._changes[bisect_right(self._changes, after, key=lambda c: c.position) :]

    def follows_from(self, earlier: CatalogTopic) -> bool:
        """Whether this is the same log at a later time, or a copy of it."""
        is_same_log = bool(self._layouts) and self._layouts[0].id == earlier.layout.id
        return is_same_log or (bool(earlier.changes(0)) and self._begins_with(earlier))

    def _begins_with(self, other: CatalogTopic) -> bool:
        """Whether all that the other has published was published here first, in that order."""
        ours = [change.pointer for change in self.changes(0)]
        theirs = [change.pointer for change in other.changes(0)]
        return ours[: len(theirs)] == theirs

    async def publish(self, pointer: Pointer, replaces: Pointer | None, origin: str) -> None:
        record = Published(pointer=pointer, replaces=replaces, origin=origin)
        await self._reach(await self._write(record))
        pointers = [c.pointer for c in self._changes if c.pointer.course == pointer.course]
        if (replaces, pointer) not in zip([None, *pointers], pointers, strict=False):
            raise overtaken(pointer.course)

    async def note(self, key: str, value: str) -> None:
        await self._reach(await self._write(_noted(key, value)))

    async def erase(self, marker: bytes) -> None:
        if marker not in self.erasures.markers:
            await self._reach(await self._write(Erased(marker=marker)))

    async def adopt(self, other: CatalogTopic) -> None:
        """Add all that another catalog has, of which this may already have the first part.

        The log's records get other offsets in new topics, so no earlier position holds there.
        """
        if not other._begins_with(self):
            raise KnowtreeError(f"{self._cluster.topic('catalog')} has courses of its own")
        already_here = len(self.changes(0))
        for marker in other.erasures.markers.keys() - self.erasures.markers.keys():
            await self._write(Erased(marker=marker))
        pointers = dict(self._pointers)
        for _, pointer, _, origin in other.changes(0)[already_here:]:
            replaces, pointers[pointer.course] = pointers.get(pointer.course), pointer
            await self._write(Published(pointer=pointer, replaces=replaces, origin=origin))
        for key, value in other.notebook.notes:
            await self._write(_noted(key, value))
        await self._write(_noted(*restore_note(0)))
        await self.read()

    async def _write(self, record: _Record) -> int:
        return await self._append(msgspec.json.encode(record))

    def _take(self, record: ConsumerRecord) -> None:
        """A record that is not knowtree's is passed over, since it can never be removed."""
        position = record.offset + 1
        try:
            version = msgspec.json.decode(record.value or b"", type=_Versioned).version
            if version > VERSION:
                raise newer_format("the catalog", version, VERSION)
            found = _decode(record.value)
        except msgspec.DecodeError, UnicodeDecodeError:
            found = None
        if isinstance(found, Layout):
            self._layouts.append(found)
        elif isinstance(found, Erased):
            self.erasures.add(found.marker, position)
        elif isinstance(found, Noted):
            self.notebook.add(found.key, found.value)
        elif found and self._pointers.get(found.pointer.course) == found.replaces:
            self._pointers[found.pointer.course] = found.pointer
            self._changes.append(Change(position, found.pointer, record.timestamp, found.origin))
