"""Finds the server that a command is to talk to."""

import json
import os
from pathlib import Path

from knowtree.client import Client
from knowtree.client.session import is_loopback
from knowtree.errors import KnowtreeError
from knowtree.storage.folder import DataFolder


def connect(
    data: Path, url: str | None, token: str | None, belief_url: str | None = None
) -> Client:
    address, token = locate(data, url, token, belief_url)
    ca = os.environ.get("KNOWTREE_TLS_CA") or None
    return Client(address, token, belief_url=belief_url, proxies=url is not None, ca=ca)


def locate(
    data: Path, url: str | None, token: str | None, belief_url: str | None = None
) -> tuple[str, str]:
    """The address and the token. The data folder's token goes only to this machine."""
    folder = DataFolder(data)
    is_local = all(is_loopback(each) for each in (url, belief_url) if each)
    try:
        address = url or json.loads(folder.address.read_text())["http"]
    except OSError as error:
        raise KnowtreeError(
            f"no server is running in {data}: start `knowtree serve`, or give --data or --url"
        ) from error
    token = token or (folder.read_token() if is_local else None)
    if not token:
        raise KnowtreeError("give the server's token in KNOWTREE_TOKEN")
    return address, token
