"""The arrays that the kernels share.

B topics and competencies ("branches") are nodes 0..B-1, parents first. Items are nodes B..N-1.
Every branch has a level in 0..K-1 and a Boolean child, "mastered". For an item, that Boolean is
"can do the item", and its parent is the competency's level.

A *shared* item tests several competencies, which are its T "tags"; see `joint`. In a course with no
such item, the arrays that describe them are empty.
"""

from typing import NamedTuple

import numpy as np

from knowtree import limits
from knowtree.numerics.arrays import Array


class Network(NamedTuple):
    parent: Array  # [N], -1 for the root
    transition: Array  # [B, K, K], P(level = j | parent's level = i); the root's rows are alike
    upward: Array  # [B, K, K], the same with j first, as a message to the parent reads it
    mastery: Array  # [N, K], P(mastered | level)
    first_element: Array  # [N - B + 1], where each item's rows of `element` begin
    element: Array  # [E, 2], P(right | cannot), P(right | can)
    whole: Array  # [N - B, 2], the same for all of an item's elements being right
    log_outcome: Array  # [N - B, 2, K], log P(wrong | level), log P(right | level)
    typical: Array  # [N - B], P(right) for a student of whom nothing is known
    template: Array  # [N - B], whether each answer to the item is to a fresh question
    repeats: Array  # [R + 1], the weights of a fixed item's R latest attempts, and then 0
    ageing: float  # what an answer loses in log weight for each later one; see `fading`
    fade: Array  # [2], what a wrong answer also loses for each later right one, and the reverse
    decay: float  # what all answers lose in log weight for each microsecond between sittings
    attempts_resume: bool  # whether an exam attempt stays one round when others come between
    context: Array  # [TERMS], the weights of a try's context in its chance
    factors: Array  # [B, 1 + F] or [0, 0]: 0, INFORMS or APPLIED, then collaborative factors
    least_questions: Array  # [B], how many distinct ones a verdict on the branch needs
    least_answers: int  # how many a verdict on a branch needs; 0 if no verdict needs support
    spans: Array  # [N - B] of SPAN
    steps: Array  # of STEP
    tags: Array  # [T] of TAG
    tag_can: Array  # [T, K], P(can do the tag's part of its item | the level of its competency)
    most_tags: int  # of any item; 1 where none is shared
    most_steps: int


# Where an item's steps and tags are. An item with one competency has none of either.
SPAN = np.dtype(
    [
        ("first_step", "i4"),
        ("steps", "i4"),
        ("first_tag", "i4"),
        ("tags", "i4"),
        ("rank", "i4"),  # answers of one instant are taken in this order
    ]
)
# A shared item's steps are the topics above any of its competencies, parents first, and then one
# for each tag.
STEP = np.dtype(
    [
        ("node", "i4"),
        ("above", "i4"),  # the step of its parent, counted from the item's first; -1 for the root
        ("overlap", "i4"),  # how many of the steps are its children, less one; 0 for a tag
    ]
)
# See `tagging`. Each field adds up to 1 over an item's tags.
TAG = np.dtype([("share", "f8"), ("importance", "f8")])

TERMS = 17
INFORMS, APPLIED = 1, 2
WHOLE = -1  # the `pattern` of an answer that is scored as a whole
NEVER = -(2**62)  # a time before all others
LATEST = 2**62  # as the time of a query: that of the student's latest answer
WRONG_SIDE, RIGHT_SIDE = range(2)
TESTED, MAY_PASS, MAY_FAIL = 1, 2, 4  # the bits of a node's `support`
# The least of any `tag_can`, and of a shared item's message that peaks at 1. The product of eight
# such stays in the range of `messages`.
LEAST = 1e-6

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
    at: int = LATEST  # the time at which beliefs are read; later answers are left out


# A student has a row for each branch with evidence beneath it, an entry for each item met, and a
# try for each answer that counts. A field of two values has one for each side, wrong and right.
# A shared item has an entry for each tag, and its answer a try for each, next to each other.
ROW = np.dtype(
    [
        ("log_ratio", "f8"),
        ("last_time", "i8"),  # of the latest try
        ("time_before", "i8"),  # the latest that is earlier than that
        ("decayed", "f8"),  # the student's decay when the row's sums were last scaled
        ("aged", "f8", 2),  # the log weight that AGED has lost, over all closed rounds
        ("shown", "f8", 2),  # the same for SHOWN
        ("opposed", "f8", 2),  # the sum of `opposes` over the open round
        ("score", "f8"),  # the sum over the tries
        ("opposers", "i4", 2),  # how many tries of the open round oppose the side at all
        ("tries", "i4"),
        ("node", "i4"),
        ("parent", "i4"),  # row number
        ("last", "i4"),  # the latest try, or -1
        ("hinted", "i4"),  # first entry with a hint, or -1
        ("sitting", "i4"),  # of the latest try
        ("open_round", "i4"),
        ("is_open", "?"),  # whether there is an open round
        ("is_stale", "?"),  # whether the sums wait for `reweigh`
        ("has_shared", "?"),  # whether any try has been at a shared item
        ("labelled", "?"),
    ],
    align=True,
)
ENTRY = np.dtype(
    [
        ("practised", "i8"),  # time of the latest practice answer that named no attempt
        ("log_ratio", "f8"),
        ("score", "f8"),  # the sum over the tries
        ("tries", "i4"),
        ("item", "i4"),
        ("row", "i4"),
        ("last", "i4"),  # the latest try, or -1
        ("next_hinted", "i4"),
        ("hint_message", "i4"),  # of a shared item, where in `messages` its hint's is, or -1
        ("parts", "i1"),  # how many entries the item has
        ("part", "i1"),  # which of them this is
        ("hinted", "?"),
        ("labelled", "?"),
        ("muted", "?"),  # its tries are left out, to show what they weigh
    ],
    align=True,
)
TRY = np.dtype(
    [
        ("time", "i8"),
        ("score", "f8"),
        ("pattern", "i8"),
        ("decayed", "f8"),  # the student's decay when it was given
        ("opposes", "f8", 2),  # how much it newly says against each side
        ("stamp", "f8", 2),  # once closed, its log weight in AGED is this less the row's `aged`
        ("lost", "f8", 2),  # the log weight that it had lost in SHOWN when it was closed
        ("entry", "i4"),
        ("attempt", "i4"),  # 0 unless an exam attempt is named
        ("round", "i4"),  # 0 likewise
        ("instant", "i4"),
        ("rank", "i4"),  # its index into `repeats`
        ("earlier", "i4"),  # the try before it at its item, or -1
        ("previous", "i4"),  # the competency's tries are linked in time order
        ("next", "i4"),
        ("level", "f4"),  # at a shared item, the mean level when its message was fitted, 0 to 1
        ("doubt", "f4"),  # at a shared item, how much its message depends on the other tags, 0 to 1
        ("is_closed", "?"),
        ("is_opposed", "u1", 2),  # scratch for `reweigh`: whether a try after it opposes the side
    ],
    align=True,
)
# The sums are scratch for `reweigh`, over a round's later tries. Round 0 has those of all rounds.
ROUND = np.dtype(
    [
        ("last_time", "i8"),
        ("lost_now", "f8", 2),
        ("lost_aged", "f8", 2),
        ("opposers", "i4", 2),
        ("sitting", "i4"),
    ],
    align=True,
)
STUDENT = np.dtype(
    [
        ("last_time", "i8"),  # of the latest try
        ("decayed", "f8"),  # the log weight that time has taken from the first sitting
        ("decayed_now", "f8"),  # the same, at the time for which the messages hold
        ("score", "f8"),  # the sum over the tries
        ("form", "f8", 2),  # two moving averages of score less `typical`, before this instant
        ("surplus", "f8"),  # the sum of the same over this instant's answers
        ("at_once", "i4"),  # how many those are
        ("tries", "i4"),
        ("sitting", "i4"),  # the number of the latest
        ("instant", "i4"),  # the number of the latest
        ("last_rank", "i4"),  # of the latest try's item, in a course with shared items
        ("reweighed", "i8"),  # how many tries `sharing` has had weighed again
        ("is_sealed", "?"),  # whether more evidence needs a fresh `load`
    ],
    align=True,
)

# The vectors over levels that each row has. The last three are each a pair, one for each side.
BELOW = 0  # log likelihood from hints on items, and what has been moved out of PRODUCT
PRODUCT = 1  # of the messages from child branches
LIKELIHOOD = 2  # of everything beneath and at the node, scaled to a maximum near 1
MESSAGE = 3  # that likelihood as a function of the parent's level
OUTSIDE = 4  # the parent's posterior, with this row's own message divided out
POSTERIOR = 5
SHOWN = 6  # the weighted log likelihood of the tries in closed rounds
AGED = 8  # the same, as it will be once a later try opposes the side
OPEN = 10  # the same for the open round, whose tries do not fade each other
VECTORS = 12

# The vectors over levels that each branch has in a table of `totals`.
MEAN, VARIANCE, SENT_MEAN, SENT_VARIANCE = range(4)

ROWS, ENTRIES, TRIES, ROUNDS, MASK, MOST_TAGS = range(6)
JOINT_COPIES, JOINT_VECTORS = 5, POSTERIOR + 2


class State(NamedTuple):
    """One student's cached messages."""

    student: Array  # one record
    rows: Array
    vectors: Array  # [rows, VECTORS, K]
    entries: Array
    tries: Array
    rounds: Array
    table: Array  # [slots, 2], an open-addressing hash table of (key, value)
    used: Array  # indexed by ROWS, ENTRIES, TRIES, ROUNDS, MASK, MOST_TAGS
    tallies: Array  # [rows, TALLIES], scratch for `support`
    messages: Array  # [tries, 2, K], the log likelihood of each side of a try at a shared item
    path: Array  # scratch: rows from a node up to the root
    terms: Array  # the context of the latest prediction
    traits: Array  # scratch for collaborative filtering
    joint: Array  # scratch for `joint`


TALLIES = 6
KEPT_ARRAYS = State._fields.index("path")
"""A state's first so many arrays are the student's. Any state of the network can lend the rest."""


def addresses_of(state: State) -> Array:
    """[KEPT_ARRAYS, 2]: where each of the student's arrays is in memory, and its length."""
    return np.array([(array.ctypes.data, len(array)) for array in state[:KEPT_ARRAYS]], np.int64)


def new_joint(network: Network) -> Array:
    """Scratch for the steps of any one shared item."""
    return np.empty((JOINT_COPIES, network.most_steps, JOINT_VECTORS, network.mastery.shape[1]))


def new_state(network: Network, rows: int, facts: int) -> State:
    """Room for `facts` answers and hints, whose first competencies take up to `rows` branches."""
    levels = network.mastery.shape[1]
    rows = min(rows * network.most_tags, len(network.transition))
    # A fact has a key for its item, and one for each competency within its attempt.
    slots = 1 << (2 * (rows + (1 + network.most_tags) * facts)).bit_length()
    facts *= network.most_tags
    return State(
        np.zeros(1, STUDENT),
        np.empty(rows, ROW),
        np.empty((rows, VECTORS, levels)),
        np.empty(min(facts, len(network.whole) + len(network.tags)), ENTRY),
        np.empty(facts, TRY),
        np.empty(facts + 1, ROUND),
        np.full((slots, 2), -1, np.int64),
        np.array([0, 0, 0, 0, slots - 1, network.most_tags], np.int64),
        np.empty((rows, TALLIES)),
        np.empty((facts if len(network.steps) else 0, 2, levels)),
        np.empty(limits.TREE_DEPTH + 1, np.int32),
        np.empty(TERMS),
        np.empty((3, max(network.factors.shape[1], levels))),
        new_joint(network),
    )
