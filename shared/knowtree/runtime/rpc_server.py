"""The gRPC server around a server's calls."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any

import grpc
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from pydantic import ValidationError

from knowtree import errors, limits
from knowtree.contracts.calls import Call
from knowtree.runtime.access import Caller, acting_as
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.http import Handler
from knowtree.runtime.rpc import PACKAGE, Context, methods_of
from knowtree.telemetry import metrics, tracing

_log = logging.getLogger("knowtree_rpc")
STATUS_HEADER = "x-http-status"
"""With a refusal. It tells apart two that have the same code."""
_CODES = {
    errors.UnauthenticatedError: StatusCode.UNAUTHENTICATED,
    errors.ForbiddenError: StatusCode.PERMISSION_DENIED,
    errors.NotFoundError: StatusCode.NOT_FOUND,
    errors.ConflictError: StatusCode.FAILED_PRECONDITION,
    errors.LimitError: StatusCode.RESOURCE_EXHAUSTED,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.KnowtreeError: StatusCode.INVALID_ARGUMENT,
}
_OPTIONS = (
    ("grpc.max_receive_message_length", limits.MODEL_BYTES),
    # gRPC shares a port by default, which would split calls between two servers unnoticed.
    ("grpc.so_reuseport", 0),
    # Clients look for new replicas of a headless service only when a connection ends.
    ("grpc.max_connection_age_ms", 300_000),
)


def new_server(credentials: Credentials) -> grpc.aio.Server:
    return grpc.aio.server(interceptors=[_Guard(credentials)], options=_OPTIONS)


def add_calls(server: grpc.aio.Server, handlers: Mapping[Call, Handler]) -> list[str]:
    """Return the full names of the services that the calls belong to."""
    services: dict[str, dict[str, Any]] = defaultdict(dict)
    for call, handler in handlers.items():
        for rpc, method in methods_of(call, handler):
            service, name = rpc.split(".")
            services[f"{PACKAGE}.{service}"][name] = method
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*service) for service in services.items()]
    )
    return list(services)


def announce(
    server: grpc.aio.Server, services: list[str], troubles: Callable[[], list[str]]
) -> asyncio.Task[None]:
    """Add reflection and health checks for these services. The task keeps the checks current."""
    checks, says = health.aio.HealthServicer(), health_pb2.HealthCheckResponse
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)

    async def keep() -> None:
        while True:
            for service in ("", *services):
                await checks.set(service, says.NOT_SERVING if troubles() else says.SERVING)
            await asyncio.sleep(1)

    return asyncio.create_task(keep())


class _Guard(grpc.aio.ServerInterceptor):
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        handler, method = await continuation(handler_call_details), handler_call_details.method
        if method.startswith(f"/{health.SERVICE_NAME}/"):
            return handler
        headers = dict(handler_call_details.invocation_metadata)
        name, parent = method[1:] if handler else "other", str(headers.get(tracing.HEADER, ""))
        try:
            shown = str(headers.get("authorization", ""))
            admission = await self._credentials.admit_header(shown)
        except errors.KnowtreeError as error:
            return _refusing(name, parent, error)
        check = partial(self._credentials.check, admission)
        return handler and _serving(handler, name, parent, admission.caller, check)


def _refusing(name: str, parent: str, error: errors.KnowtreeError) -> Any:
    """As a stream, so that the refusal does not wait for the request's body."""

    async def refuse(*_: object) -> None:
        raise error

    return grpc.stream_stream_rpc_method_handler(partial(_call, refuse, name, parent, Caller(())))


def _serving(handler: Any, name: str, parent: str, who: Caller, check: Callable[[], object]) -> Any:
    """`check` raises once the credential has been withdrawn, which ends a stream."""
    if handler.unary_unary:
        return handler._replace(unary_unary=partial(_call, handler.unary_unary, name, parent, who))

    async def while_admitted(requests: AsyncIterator[object]) -> AsyncIterator[object]:
        async for request in requests:
            check()
            yield request

    async def streamed(requests: AsyncIterator[object], context: Context) -> None:
        async for reply in handler.stream_stream(while_admitted(requests), context):
            await context.write(reply)

    return handler._replace(stream_stream=partial(_call, streamed, name, parent, who))


async def _call(
    method: Handler, name: str, parent: str, who: Caller, request: object, context: Context
) -> object:
    """Run a method as this caller, count it, and turn any error into a status."""
    start, code, said, reply = perf_counter(), StatusCode.OK, "", None
    with tracing.serving(name, parent) as span, acting_as(who):
        try:
            reply = await method(request, context)
        except errors.KnowtreeError as error:
            code, said = next(_CODES[k] for k in _CODES if isinstance(error, k)), str(error)
            context.set_trailing_metadata([(STATUS_HEADER, str(errors.status_of(error)))])
        except ValidationError as error:
            code, said = StatusCode.INVALID_ARGUMENT, errors.explained(error)
            context.set_trailing_metadata([(STATUS_HEADER, "422")])
        except Exception:
            # gRPC itself would log the message, which may quote evidence.
            if not context.cancelled():
                _log.exception("%s failed", name)
            code, said = StatusCode.INTERNAL, "the service's log has the cause"
        span.set_attribute("rpc.grpc.status_code", code.value[0])
        metrics.count_call(name, code.name, perf_counter() - start)
    if code is not StatusCode.OK:
        await context.abort(code, said)
    return reply
