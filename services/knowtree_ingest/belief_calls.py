"""Asks for each student's next item at the belief replica that holds their partition.

Any replica would give the same reply. That one has the student cached, and knows when their answer
has come.
"""

import asyncio
from collections import defaultdict
from itertools import chain
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from knowtree import limits
from knowtree.contracts import calls
from knowtree.contracts.tutoring import NextItem
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.runtime.access import Caller, Grant
from knowtree.runtime.backends import Backends
from knowtree.runtime.batching import Batcher
from knowtree.runtime.documents import failure_of
from knowtree.runtime.peers import Passport, Peer
from knowtree.runtime.server import Server
from knowtree.storage.kafka import framing
from knowtree.storage.redis.addresses import verified

_FRESH_SECONDS = 1
_READER = Caller((Grant(scopes=frozenset(["read"]), courses="*", groups="*"),))
_OPTIONAL = ("item", "stop", "reason", "standard_error")
_Fields = dict[str, Any]


class BeliefReplicas:
    def __init__(self, server: Server, backends: Backends, url: str | None) -> None:
        """Over TLS, belief's certificate must be for the host of its `url`, if that is given."""
        self._security, self._passport = server.security, Passport(server.credentials, _READER)
        self._url = urlsplit(url or "")
        self._redis, self._erasures = backends.redis, backends.topic.erasures
        self._partitions = range(backends.topic.layout.partitions)
        self._addresses: list[str] = []
        self._read_at = -float(_FRESH_SECONDS)
        self._peers: dict[str, Peer] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._batcher = Batcher(self._ask_all, limits.REQUEST_ITEMS, overlaps=True)

    async def choose(self, queries: list[_Fields]) -> list[_Fields]:
        """A NextItemResult for each NextItemQuery. An outage is in the results, and not raised."""
        if len(queries) == 1:  # the usual case, and far cheaper
            return [await self._batcher.submit(queries[0])]
        return await asyncio.gather(*map(self._batcher.submit, queries))

    async def _ask_all(self, queries: list[_Fields]) -> list[_Fields]:
        try:
            await self._find_replicas()
        except UnavailableError as error:
            return [dict(failure_of(error))] * len(queries)
        places: dict[str, list[int]] = defaultdict(list)
        for place, query in enumerate(queries):
            partition = framing.partition_of(
                query["course"], query["student"], len(self._partitions)
            )
            places[self._addresses[partition]].append(place)
        replies = await asyncio.gather(
            *(self._ask(at, [queries[place] for place in some]) for at, some in places.items())
        )
        results = dict(zip(chain(*places.values()), chain(*replies), strict=True))
        return [results[place] for place in range(len(queries))]

    async def _ask(self, address: str, queries: list[_Fields]) -> list[_Fields]:
        try:
            if not address:
                raise UnavailableError("no replica of belief has the student; send again shortly")
            reply = await self._peer(address).call(
                calls.CHOOSE_NEXT_ITEMS.rpc, {"requests": queries}
            )
        except KnowtreeError as error:
            self._read_at = min(self._read_at, monotonic() - 0.9 * _FRESH_SECONDS)
            return [dict(failure_of(error))] * len(queries)
        return [_result_of(result) for result in reply.results]

    async def _find_replicas(self) -> None:
        if monotonic() - self._read_at < _FRESH_SECONDS:
            return
        stored = await asyncio.to_thread(self._redis.addresses, self._partitions)
        self._addresses = [verified(address, self._erasures) for address in stored]
        self._read_at = monotonic()
        for address in self._peers.keys() - set(self._addresses):
            closing = asyncio.create_task(self._peers.pop(address).close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    def _peer(self, address: str) -> Peer:
        if address not in self._peers:
            has_tls = self._url.scheme == "https" if self._url.scheme else self._security.tls_key
            name = self._url.hostname or urlsplit(f"//{address}").hostname or ""
            self._peers[address] = Peer(
                address, self._security, self._passport, name if has_tls else ""
            )
        return self._peers[address]


def _result_of(result: Any) -> _Fields:
    if not result.HasField("next"):
        return {"error": result.error, "code": result.code}
    fields = {name: getattr(result.next, name) for name in NextItem.__annotations__}
    absent = {name: None for name in _OPTIONAL if not result.next.HasField(name)}
    return {"next": fields | absent}
