"""OpenTelemetry spans, and their context as a W3C `traceparent`.

With no exporter there are no spans, and a caller's context is still passed on.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import time_ns

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

HEADER = "traceparent"
_SAMPLED = re.compile(rb"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f][13579bdf]")
_W3C = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("knowtree")
_NO_SPAN = nullcontext(trace.INVALID_SPAN)
_is_exporting = False


def start(service: str) -> None:
    """The exporter and the sampler read the standard OTEL_ variables."""
    global _is_exporting
    if not any(
        os.environ.get(f"OTEL_EXPORTER_OTLP{signal}_ENDPOINT") for signal in ("", "_TRACES")
    ):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME", f"knowtree-{service}")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    _is_exporting = True


def serving(name: str, parent: str) -> AbstractContextManager[trace.Span]:
    """A span around one call. An exception is not recorded, since it may name a student."""
    return _span(name, parent) if parent or _is_exporting else _NO_SPAN


@contextmanager
def _span(name: str, parent: str) -> Iterator[trace.Span]:
    above = _W3C.extract({HEADER: parent}, context.Context())
    span = _tracer.start_span(name, above, trace.SpanKind.SERVER)
    token = context.attach(trace.set_span_in_context(span))
    try:
        yield span
    finally:
        context.detach(token)
        span.end()


def current() -> bytes:
    """Empty unless this is part of a sampled trace."""
    return _parent_of(trace.get_current_span())


def of_record(headers: Sequence[tuple[str, bytes | None]]) -> bytes:
    """Empty unless the record is part of a sampled trace."""
    value = dict(headers).get(HEADER) or b""
    return value if _SAMPLED.fullmatch(value) else b""


def headers(parent: bytes) -> list[tuple[str, bytes]]:
    return [(HEADER, parent)] if parent else []


@contextmanager
def consuming(name: str, parents: Iterable[bytes], since: int = 0) -> Iterator[dict[bytes, bytes]]:
    """A span under each of these, around the work on a batch. Yields what to pass on for each."""
    spans = {
        parent: _tracer.start_span(
            name,
            _W3C.extract({HEADER: parent.decode()}, context.Context()),
            trace.SpanKind.CONSUMER,
            start_time=since or time_ns(),
        )
        for parent in set(parents) - {b""}
    }
    try:
        yield {b"": b""} | {parent: _parent_of(span) for parent, span in spans.items()}
    finally:
        for span in spans.values():
            span.end()


def _parent_of(span: trace.Span) -> bytes:
    identity = span.get_span_context()
    return (
        b"00-%032x-%016x-01" % (identity.trace_id, identity.span_id)
        if identity.trace_flags.sampled
        else b""
    )
