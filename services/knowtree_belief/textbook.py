"""Asks the difficulty service for the textbook's passages."""

import asyncio
from collections.abc import Sequence

from knowtree.contracts.items import Difficulties, Question
from knowtree.runtime.rpc_client import RpcClient
from knowtree.runtime.server import Server
from knowtree_belief.students import LookUp


def textbook_at(url: str, server: Server) -> LookUp:
    client = RpcClient(url, server.credentials.token, {}, server.security.tls_ca)

    async def look_up(questions: Sequence[Question]) -> Difficulties:
        return {"results": await asyncio.to_thread(client.difficulty, questions)}

    return look_up
