"""What every gRPC channel from one service to another has in common."""

import ssl
from functools import cache
from pathlib import Path
from typing import Any

import grpc

from knowtree.errors import STATUSES, KnowtreeError, LimitError, UnavailableError
from knowtree.runtime.rpc_server import STATUS_HEADER

OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # A refusal's message is in the metadata, and may list many rows.
    ("grpc.max_metadata_size", 2**20),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # The other service is in the same deployment, so no proxy is to see its calls.
    ("grpc.enable_http_proxy", 0),
]


@cache
def trusting(ca: Path | None) -> grpc.ChannelCredentials:
    """The system's authorities and these, or else gRPC's own list."""
    if ca is None:
        return grpc.ssl_channel_credentials()
    system = ssl.get_default_verify_paths().cafile
    roots = b"\n".join(Path(file).read_bytes() for file in (ca, system) if file)
    return grpc.ssl_channel_credentials(roots)


def kind_of(error: grpc.RpcError) -> type[KnowtreeError]:
    """The refusal that the other service raised. Any fault is an UnavailableError."""
    metadata: Any = error.trailing_metadata() or ()
    for name, value in metadata:
        if name == STATUS_HEADER:
            return STATUSES.get(int(value), KnowtreeError)
    is_too_large = error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    return LimitError if is_too_large else UnavailableError
