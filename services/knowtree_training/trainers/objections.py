"""Why a course's new parameters should wait for a person, though they predict well."""

import math

import numpy as np

from knowtree.calibration.guarding import Changes
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array

_USUAL_CHANGE = 0.05
_FEWEST_CHANGES = 10


def to_changes(changes: Changes, live: Model) -> str:
    """The fewer answers the live items rest on, the more an honest fit is expected to change."""
    counts = [live.parameters.answers_to(item) for item in live.parameters.items]
    typical = np.median([count for count in counts if count] or [1])
    allowed, changed = _USUAL_CHANGE + 1 / math.sqrt(typical), changes.moves.total()
    if changed <= max(allowed * changes.verdicts, _FEWEST_CHANGES):
        return ""
    moves = ", ".join(
        f"{count:,} from {was} to {now}".replace("_", " ")
        for (was, now), count in changes.moves.most_common()
    )
    counted = f"{changed:,} of {changes.verdicts:,}"
    return f"it would change {counted} verdicts of students with no new answers ({moves})"


def to_agreement(new: Array, old: Array) -> str:
    """From whether each version agrees with each held-out label. A gap within chance passes."""
    lost, won = int((old & ~new).sum()), int((new & ~old).sum())
    if lost - won <= math.sqrt(lost + won):
        return ""
    counted = f"{new.sum():,} of {len(new):,}"
    return f"it agrees with {counted} held-out labels, and the live one with {old.sum():,}"
