"""The Prometheus metrics. A label is a name from the code, a partition, or a published course."""

from functools import cache

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

CALLS = Counter("knowtree_calls", "HTTP and gRPC calls.", ["call", "status"])
CALL_SECONDS = Histogram(
    "knowtree_call_seconds",
    "How long they took.",
    ["call"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30),
)
EVENTS = Counter("knowtree_events", "Events that came to ingest.", ["kind", "status"])
JOBS = Counter("knowtree_jobs", "Tries at training jobs.", ["kind", "state"])
HELD = Counter("knowtree_held", "Versions and items that a calibration held.", ["course", "what"])

UP = Gauge("knowtree_backends_up", "Whether Kafka and Redis answered the last look.", ["prefix"])
LAG = Gauge("knowtree_lag_records", "Records that a service has yet to finish.", ["reader"])
DAMAGED = Gauge("knowtree_damaged_courses", "Courses whose stored file ingest cannot read.")
PARTITIONS = Gauge("knowtree_partitions", "Partitions of the log, by what they are at.", ["state"])

SAMPLED = Counter("knowtree_calibration_answers", "Answers that were sampled.", ["course"])
PREDICTED = Counter("knowtree_calibration_predicted", "How many were to be right.", ["course"])
OBSERVED = Counter("knowtree_calibration_observed", "How many were.", ["course"])


def count_call(call: str, status: object, seconds: float) -> None:
    counter, histogram = _series_of(call, status)
    counter.inc()
    histogram.observe(seconds)


@cache
def _series_of(call: str, status: object) -> tuple[Counter, Histogram]:
    """Finding them costs more than counting does."""
    return CALLS.labels(call, status), CALL_SECONDS.labels(call)
