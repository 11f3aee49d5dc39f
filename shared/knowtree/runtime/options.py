"""What a server is started with."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Options(NamedTuple):
    host: str
    port: int
    grpc_port: int
    cache_bytes: int
    difficulty: Path | None
    """A model to use in place of the registry's."""
    points: Path | None
    threads: int
    files: Path | None
    """The folder whose files a job may read."""
    schedule: str
    stall_seconds: float = math.inf
    """A consume loop that does not turn for so long fails the health checks."""
    advertised_host: str = ""
    """Where other services reach this replica, if not at its own address."""
    urls: Mapping[str, str | None] = {}
    """The other services' HTTP addresses."""
