"""The arrays that the kernels share.

B topics and competencies ("branches") are nodes 0..B-1, parents first. Items are nodes B..N-1.
Every branch has a level in 0..K-1 and a Boolean child, "mastered". For an item, that Boolean is
"can do the item", and its parent is the competency's level.
"""

from typing import NamedTuple

import numpy as np

from knowtree import limits
from knowtree.compiled import Array


class Network(NamedTuple):
    parent: Array  # [N], -1 for the root
    transition: Array  # [B, K, K], P(level = j | parent's level = i); the root's rows are alike
    mastery: Array  # [N, K], P(mastered | level)
    first_element: Array  # [N - B + 1], where each item's rows of `element` begin
    element: Array  # [E, 2], P(right | cannot), P(right | can)
    whole: Array  # [N - B, 2], the same for all of an item's elements being right
    log_outcome: Array  # [N - B, 2, K], log P(wrong | level), log P(right | level)
    fade: Array  # [2], how fast wrong answers fade, and right ones
    context: Array  # [TERMS], the weights of a try's context in its chance
    factors: Array  # [B, 1 + F] or [0, 0]: 0, INFORMS or APPLIED, then collaborative factors


TERMS = 7
INFORMS, APPLIED = 1, 2
WHOLE = -1  # the `pattern` of an answer that is scored as a whole

ANSWER = np.dtype(
    [
        ("time", "i8"),  # microseconds
        ("score", "f8"),  # NaN: a question to predict, which is not evidence
        ("pattern", "i8"),  # bit e: element e is right
        ("item", "i4"),  # node number
        ("attempt", "i4"),  # 0 where none is named
        ("practice", "?"),
    ],
    align=True,
)

# A student's label and indirect evidence on one node, as a likelihood ratio for "mastered".
HINT = np.dtype([("log_ratio", "f8"), ("node", "i4"), ("labelled", "?")], align=True)


class Histories(NamedTuple):
    """The evidence of S students. Each student's answers are in time order."""

    answers: Array
    first_answer: Array  # [S + 1]
    hints: Array
    first_hint: Array  # [S + 1]


# A student has a row for each branch with evidence beneath it, and an entry for each item met.
ROW = np.dtype(
    [
        ("log_ratio", "f8"),
        ("last_time", "i8"),  # of the latest counted answer
        ("closed_time", "i8"),  # of the latest one outside the open sitting
        ("node", "i4"),
        ("parent", "i4"),  # row number
        ("last", "i4"),  # entry with the latest counted answer, or -1
        ("hinted", "i4"),  # first entry with a hint, or -1
        ("open_attempt", "i4"),
        ("top_attempt", "i4"),  # no counted answer names a higher one
        ("generation", "i4"),  # how many times the answers were forgotten
        ("labelled", "?"),
    ],
    align=True,
)
ENTRY = np.dtype(
    [
        ("time", "i8"),
        ("score", "f8"),
        ("pattern", "i8"),
        ("practised", "i8"),  # time of the latest practice try that named no attempt
        ("log_ratio", "f8"),
        ("item", "i4"),
        ("attempt", "i4"),  # 0 unless an exam attempt is named
        ("row", "i4"),
        ("previous", "i4"),  # the competency's counted answers are linked in time order
        ("next", "i4"),
        ("next_hinted", "i4"),
        ("answered", "?"),
        ("hinted", "?"),
        ("labelled", "?"),
    ],
    align=True,
)
NEVER = -(2**62)

# The vectors over levels that each row has.
BELOW = 0  # log likelihood from hints on items, and what has been moved out of PRODUCT
PRODUCT = 1  # of the messages from child branches
LIKELIHOOD = 2  # of everything beneath and at the node, scaled to a maximum near 1
MESSAGE = 3  # that likelihood as a function of the parent's level
OUTSIDE = 4  # the parent's posterior, with this row's own message divided out
POSTERIOR = 5
CLOSED = 6  # weighted log likelihood of wrong answers; of right ones at CLOSED + 1
OPEN = 8  # the same for the latest sitting, whose answers do not fade each other
VECTORS = 10

ROWS, ENTRIES, MASK = range(3)


class State(NamedTuple):
    """One student's cached messages."""

    rows: Array
    vectors: Array  # [rows, VECTORS, K]
    entries: Array
    table: Array  # [slots, 2], an open-addressing hash table of (key, value)
    used: Array  # indexed by ROWS, ENTRIES, MASK
    later: Array  # [attempts + 1, 2], scratch: zero between calls
    path: Array  # scratch: rows from a node up to the root
    terms: Array  # the context of the latest prediction
    traits: Array  # scratch for collaborative filtering


def new_state(network: Network, rows: int, facts: int, attempts: int) -> State:
    """Room for `rows` branches, `facts` answers and hints, and attempts numbered to `attempts`."""
    slots = 1 << (2 * (rows + 2 * facts)).bit_length()
    return State(
        np.empty(rows, ROW),
        np.empty((rows, VECTORS, network.mastery.shape[1])),
        np.empty(min(facts, len(network.whole)), ENTRY),
        np.full((slots, 2), -1, np.int64),
        np.array([0, 0, slots - 1], np.int64),
        np.zeros((attempts + 1, 2)),
        np.empty(limits.TREE_DEPTH + 1, np.int32),
        np.empty(TERMS),
        np.empty((3, max(network.factors.shape[1], network.mastery.shape[1]))),
    )
