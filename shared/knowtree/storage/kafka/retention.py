"""How long Kafka can keep an erased student's bytes, by the topics' actual settings."""

from collections.abc import Mapping

from knowtree.storage.kafka.topics import INTAKE, Found

NUDGE_SECONDS = 3600
"""After an erasure, belief writes to each partition this often, so that its segment closes."""
_NO_LIMIT = 2**63 - 1


def erasure_seconds(found: Mapping[str, Found]) -> dict[str, float]:
    """For each topic that holds students' data. Infinite where no setting bounds it."""
    bounds = {name: _until_deleted(found[name].config) for name in (*INTAKE, "mastery", "rejected")}
    return bounds | {"evidence": _until_compacted(found["evidence"].config)}


def _until_deleted(config: Mapping[str, str]) -> float:
    """A segment goes once its newest record is past the retention."""
    return _seconds(config["segment.ms"]) + _seconds(config["retention.ms"])


def _until_compacted(config: Mapping[str, str]) -> float:
    """Without a longest lag, Kafka compacts only once much of a partition is dirty."""
    lag = _seconds(config["max.compaction.lag.ms"])
    until_closed = min(_seconds(config["segment.ms"]), lag)
    return until_closed + NUDGE_SECONDS + lag


def _seconds(milliseconds: str) -> float:
    number = int(milliseconds)
    return float("inf") if number in (-1, _NO_LIMIT) else number / 1000
