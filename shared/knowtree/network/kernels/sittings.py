"""The student's own clock.

A sitting is a run of counted answers, each under 12 hours from the one before. The gap before a
sitting multiplies the weight of every earlier answer, in every competency, by exp(-decay * gap).
"""

from knowtree.network.kernels.layout import NEVER, Network, State
from knowtree.numerics.compiled import inner

SITTING_GAP = 12 * 3600 * 1_000_000


@inner
def decayed_at(network: Network, state: State, time: int) -> float:
    """The log weight that the first sitting will have lost, if the next answer is at this time."""
    student = state.student[0]
    gap = time - student.last_time
    is_new_sitting = student.last_time != NEVER and gap >= SITTING_GAP
    return float(student.decayed + network.decay * gap * is_new_sitting)


@inner
def advance(network: Network, state: State, time: int) -> None:
    """Move the clock to a counted answer. Where time takes nothing, all is one sitting."""
    student = state.student[0]
    decayed = decayed_at(network, state, time)
    student.sitting += decayed > student.decayed
    student.instant += time > student.last_time
    student.decayed, student.last_time = decayed, time
