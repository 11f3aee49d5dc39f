"""Numbers a competency's rounds: runs of one exam attempt, whose tries do not fade each other.

An attempt's round ends with the sitting. It also ends once the competency has had an instant with
answers and none of that attempt's, unless `attempts_resume`. So a column that numbers the attempts
at each item, 1, 2, 1, 1, 2, does not make all the first attempts one exam.
"""

from knowtree.network.kernels.layout import Network, State
from knowtree.network.kernels.places import new_round, slot_in_attempt, store
from knowtree.numerics.compiled import inner


@inner
def round_of(network: Network, state: State, r: int, attempt: int, time: int) -> tuple[int, bool]:
    """The round of a counted answer in row r, and whether an earlier answer began it.

    It is 0 for an answer with no exam `attempt`. The row's and the student's clocks are at `time`.
    """
    if not attempt:
        return 0, False
    row, sitting = state.rows[r], state.student[0].sitting
    slot, key = slot_in_attempt(state, attempt, row.node)
    number = state.table[slot, 1]
    goes_on = (
        number > 0
        and state.rounds[number].sitting == sitting
        and (network.attempts_resume or state.rounds[number].last_time >= row.time_before)
    )
    if not goes_on:
        number = new_round(state)
        store(state, slot, key, number)
    state.rounds[number].sitting, state.rounds[number].last_time = sitting, time
    return number, goes_on
