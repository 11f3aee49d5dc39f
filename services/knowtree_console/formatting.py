"""How the pages write numbers, times and verdicts."""

import math
from datetime import UTC, datetime

from knowtree.formats.files import matrix

VERDICTS = {
    "mastered": "Mastered",
    "uncertain": "Not sure yet",
    "not_mastered": "Not mastered",
    "untested": "Not yet tested",
}
SIGNS = {"mastered": "✓", "uncertain": "?", "not_mastered": "✗", "untested": "–"}


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def chance(probability: float) -> str:
    """Rounding never makes it look certain."""
    return "<1%" if probability < 0.005 else ">99%" if probability > 0.995 else f"{probability:.0%}"


def decimal(number: float | None, places: int = 2) -> str:
    return "" if number is None else f"{number:z.{places}f}".replace("-", "−")


def counted(number: float, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def outcome(score: float | None) -> str:
    return {None: "set aside", 0.0: "wrong", 1.0: "right"}.get(score) or f"{score:.0%} right"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def day(time: str | None) -> str:
    """The date of one of a reply's times, which are in UTC."""
    return (time or "")[:10]


def on_scale(number: float, error: float) -> str:
    """A scaled score or its standard error, with no more decimals than that error justifies."""
    return decimal(number, 0 if error >= 3 else 1 if error >= 0.3 else 2)


def attempt_name(attempt: str) -> str:
    """A sheet of students by questions is one attempt, under a name that nobody chose."""
    return "A sheet of marks" if attempt.startswith(f"{matrix.ATTEMPT}-") else attempt


def without(probability: float, weight: float) -> float:
    """What a chance would be without the evidence that added this weight to its log odds."""
    return probability / (probability + (1 - probability) * math.exp(weight))
