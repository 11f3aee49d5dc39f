"""The HTTP call that takes any number of answers, one a line."""

import codecs
from collections.abc import AsyncIterator, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from knowtree import limits
from knowtree.contracts.events import Answer
from knowtree.runtime.access import caller
from knowtree_ingest.evidence import Ingest

_CHUNK = 1000


async def take_lines(ingest: Ingest, request: Request) -> Response:
    """Each answer counts as it comes, and the receipts come last."""
    caller().require("submit")
    # Most HTTP clients read nothing until they have sent everything, so receipts are spooled.
    spool = SpooledTemporaryFile(2**20)  # noqa: SIM115
    async for lines in _lines(request):
        for at in range(0, len(lines), _CHUNK):
            receipts = await ingest.submit(Answer, lines[at : at + _CHUNK])
            spool.write(b"".join(to_json(receipt) + b"\n" for receipt in receipts))
    return StreamingResponse(_drained(spool), media_type="application/x-ndjson")


async def _lines(request: Request) -> AsyncIterator[list[bytes]]:
    """The lines that have arrived. Of an oversize one, only enough is kept to reject it."""
    rest = b""
    async for chunk in request.stream():
        *lines, rest = (rest + chunk).removeprefix(codecs.BOM_UTF8).split(b"\n")
        rest = rest[: limits.EVENT_BYTES + 1]
        yield [line for line in lines if line.strip()]
    yield [rest] if rest.strip() else []


def _drained(spool: IO[bytes]) -> Iterator[bytes]:
    with spool:
        spool.seek(0)
        while block := spool.read(2**18):
            yield block
