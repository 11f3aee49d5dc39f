"""The HTTP call that takes any number of answers, one a line."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from knowtree import limits
from knowtree.contracts.events import Answer
from knowtree.errors import KnowtreeError, UnavailableError, status_of
from knowtree.runtime.access import caller
from knowtree.runtime.server import GRACE_SECONDS
from knowtree_ingest.evidence import Ingest

_CHUNK = 1000


async def take_lines(ingest: Ingest, request: Request, stopping: asyncio.Event) -> Response:
    """Each answer counts as it comes, and the receipts come last.

    A stream that is cut short gets the status of the cause, its receipts so far, and the error.
    """
    caller().require("submit")
    # Most HTTP clients read nothing until they have sent everything, so receipts are spooled.
    spool, status = SpooledTemporaryFile(2**20), 200  # noqa: SIM115
    try:
        async for lines in _lines(_chunks(request, stopping)):
            for at in range(0, len(lines), _CHUNK):
                receipts = await ingest.submit(Answer, lines[at : at + _CHUNK])
                spool.write(b"".join(to_json(receipt) + b"\n" for receipt in receipts))
    except KnowtreeError as error:
        spool.write(to_json({"error": str(error)}) + b"\n")
        status = status_of(error)
    return StreamingResponse(_drained(spool), status, media_type="application/x-ndjson")


async def _chunks(request: Request, stopping: asyncio.Event) -> AsyncIterator[bytes]:
    """The body. Once the server is stopping, it gets half of the time that is left."""

    async def out_of_time() -> None:
        await stopping.wait()
        await asyncio.sleep(GRACE_SECONDS / 2)

    body, ending = request.stream(), asyncio.create_task(out_of_time())
    try:
        while not ending.done():
            reading = asyncio.ensure_future(anext(body, None))
            await asyncio.wait([reading, ending], return_when=asyncio.FIRST_COMPLETED)
            if reading.cancel():  # it was still waiting
                break
            chunk = reading.result()
            if chunk is None:
                return
            yield chunk
    finally:
        ending.cancel()
    raise UnavailableError("the server is stopping; send again the lines that have no receipt")


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The lines that have arrived. Of an oversize one, only enough is kept to reject it."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).removeprefix(codecs.BOM_UTF8).split(b"\n")
        rest = rest[: limits.EVENT_BYTES + 1]
        yield [line for line in lines if line.strip()]
    yield [rest] if rest.strip() else []


def _drained(spool: IO[bytes]) -> Iterator[bytes]:
    with spool:
        spool.seek(0)
        while block := spool.read(2**18):
            yield block
