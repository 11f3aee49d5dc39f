"""Liveness. A consume loop beats at each turn, and at each retry during an outage."""

from time import monotonic

_beats: dict[str, float] = {}


def beat(loop: str) -> None:
    _beats[loop] = monotonic()


def stalled(seconds: float) -> list[str]:
    """The loops that have not turned for so long."""
    return [loop for loop, at in _beats.items() if monotonic() - at > seconds]
