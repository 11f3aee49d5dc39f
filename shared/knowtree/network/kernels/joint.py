"""The joint belief in a shared item's competencies, and the messages that stand for its answer.

With g_j[k] the chance of doing tag j's part at level k, and l0, l1 the probability of the marks
given cannot and can, an answer's likelihood is

    f = l0 + (l1 - l0) prod_j g_j[k_j]

That ties the competencies together, so the tree cannot hold it. It holds a message m_j[k] to each
in its place (expectation propagation). The *cavity* is the belief with those messages divided out.
Since f is a sum of two products, the marginals of cavity * f are exact after two passes over the
item's steps. The messages are then fitted to give the tree those marginals:

1. Take the competencies to be independent:  m_j = l0 + (l1 - l0) g_j prod_{i != j} E[g_i].
2. Multiply each by the nth root of what its marginal is still out by, for n tags. Where the
   competencies always go together, that makes the product of the messages f itself.

`joint` is [copies, steps, vectors, K]. Each pass multiplies the tags by its copy's FACTOR.
"""

import math

from knowtree.network.kernels.layout import (
    JOINT_COPIES,
    JOINT_VECTORS,
    LEAST,
    LIKELIHOOD,
    MESSAGE,
    POSTERIOR,
)
from knowtree.network.kernels.messages import send_down
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, routine
from knowtree.numerics.levels import Levels, over_levels
from knowtree.numerics.vectors import dot, extremes, mixture

TREE, CAVITY, ABLE, _TRIAL, FITTED = range(JOINT_COPIES)
"""The tree as it is; without the answer; that given "can"; with step 1's messages; the results."""
FACTOR = JOINT_VECTORS - 1
"""FITTED has a log message for each side in its first two vectors, and then the POSTERIOR."""

_LOG_LEAST = math.log(LEAST)
_NEGLIGIBLE = 1e-200


@over_levels
def copy_row(levels: Levels, joint: Array, step: int, vectors: Array, r: int) -> None:
    """Set a step from row r, whose message is current. With r = -1 it has no evidence beneath."""
    for k in levels:
        joint[TREE, step, LIKELIHOOD, k] = vectors[r, LIKELIHOOD, k] if r >= 0 else 1.0
        joint[TREE, step, MESSAGE, k] = vectors[r, MESSAGE, k] if r >= 0 else 1.0


@over_levels
def divide_out(levels: Levels, joint: Array, step: int, logs: Array) -> None:
    """Leave a message out of the cavity. `logs` may be that step's FACTOR in the cavity."""
    bottom, top = extremes(logs)
    for k in levels:
        below_top = min(top - logs[k], -_LOG_LEAST)
        joint[CAVITY, step, FACTOR, k] = math.exp(below_top) if bottom < top else 1.0


@routine
def pass_up(upward: Array, steps: Array, tags: int, joint: Array, first: int, end: int) -> None:
    """Pass up the copies from `first` and before `end`, which is faster than one at a time.

    Its body is apart so that it is compiled once, and not into each caller.
    """
    _pass_up(upward, steps, tags, joint, first, end)


@over_levels
def _pass_up(
    levels: Levels, upward: Array, steps: Array, tags: int, joint: Array, first: int, end: int
) -> None:
    for copy in range(first, end):
        for s in range(len(steps)):
            for k in levels:
                factor = joint[copy, s, FACTOR, k] if s >= len(steps) - tags else 1.0
                joint[copy, s, LIKELIHOOD, k] = joint[TREE, s, LIKELIHOOD, k] * factor
    for s in range(len(steps) - 1, -1, -1):
        for i in levels:
            scale = 1 / joint[TREE, s, MESSAGE, i]
            for copy in range(first, end):
                message = mixture(levels, joint[copy, s, LIKELIHOOD], upward[steps[s].node], i)
                joint[copy, s, MESSAGE, i] = message
                if s > 0:
                    joint[copy, steps[s].above, LIKELIHOOD, i] *= message * scale


@routine
def pass_down(transition: Array, steps: Array, joint: Array, copy: int) -> None:
    """After `pass_up`, set the posterior of each of the copy's steps."""
    work = joint[copy]
    for s in range(len(steps)):
        send_down(transition, int64(steps[s].node), work, s, int64(steps[s].above))


@routine
def weigh(upward: Array, steps: Array, can: Array, joint: Array) -> tuple[float, float]:
    """Pass CAVITY and ABLE up, for an item whose g is `can` [tags, K].

    Return P(can) in the cavity, and the mean of the cavity's factors.
    """
    for tag in range(len(can)):
        _set_factor(joint, int64(ABLE), len(steps) - len(can) + tag, can[tag])
    pass_up(upward, steps, len(can), joint, int64(CAVITY), int64(ABLE + 1))
    cavity, able = joint[CAVITY, 0, MESSAGE, 0], joint[ABLE, 0, MESSAGE, 0]
    return min(able / cavity, 1.0), cavity / joint[TREE, 0, MESSAGE, 0]


@over_levels
def _set_factor(levels: Levels, joint: Array, copy: int, s: int, likelihood: Array) -> None:
    """Make a copy's step that of the cavity, times this likelihood."""
    for k in levels:
        joint[copy, s, FACTOR, k] = joint[CAVITY, s, FACTOR, k] * likelihood[k]


@inner
def chance_of_part(can: Array, tag: int, joint: Array, step: int) -> float:
    """E[g] of one tag, in a cavity that has been passed down."""
    return dot(joint[CAVITY, step, POSTERIOR], can[tag])


@routine
def fit_messages(
    transition: Array,
    upward: Array,
    steps: Array,
    can: Array,
    joint: Array,
    low: float,
    high: float,
    side: int,
) -> float:
    """Write FITTED for marks whose l0 and l1 are `low` and `high`. Return P(can | the marks).

    The TREE and the cavity's factors must be set. A message peaks at 1, and only rises or only
    falls with the level, as f does.
    """
    chance, _ = weigh(upward, steps, can, joint)
    pass_down(transition, steps, joint, int64(CAVITY))
    pass_down(transition, steps, joint, int64(ABLE))
    low, high = max(low / max(low, high), LEAST**2), high / max(low, high)
    likelihood = low * (1 - chance) + high * chance
    topics, every_part = len(steps) - len(can), 1.0
    for tag in range(len(can)):
        every_part *= chance_of_part(can, tag, joint, topics + tag)
    for tag in range(len(can)):
        s = topics + tag
        others = min(every_part / chance_of_part(can, tag, joint, s), 1.0)
        _set_marginal(joint, s, chance, low / likelihood, high / likelihood)
        _set_first_message(joint[FITTED, s, side], can[tag], low, (high - low) * others)
        _set_factor(joint, int64(_TRIAL), s, joint[FITTED, s, side])
    pass_up(upward, steps, len(can), joint, int64(_TRIAL), int64(_TRIAL + 1))
    pass_down(transition, steps, joint, int64(_TRIAL))
    for s in range(topics, len(steps)):
        _correct(joint, s, side, len(can), high > low)
    return high * chance / likelihood


@over_levels
def _set_marginal(
    levels: Levels, joint: Array, s: int, chance: float, low: float, high: float
) -> None:
    """A tag's posterior under cavity * f. Here l0 and l1 are divided by P(the marks)."""
    for k in levels:
        able = chance * joint[ABLE, s, POSTERIOR, k]
        unable = max(joint[CAVITY, s, POSTERIOR, k] - able, 0.0)
        joint[FITTED, s, POSTERIOR, k] = low * unable + high * able


@over_levels
def _set_first_message(levels: Levels, message: Array, can: Array, low: float, rise: float) -> None:
    """Step 1 for one tag."""
    peak = max(low + rise * can[-1], low)
    for k in levels:
        message[k] = max((low + rise * can[k]) / peak, LEAST)


@inner
def _correct(joint: Array, s: int, side: int, tags: int, rises: bool) -> None:
    """Step 2 for one tag. It turns the message into logs."""
    logs = joint[FITTED, s, side]
    for k in range(len(logs)):
        wanted, found = joint[FITTED, s, POSTERIOR, k], joint[_TRIAL, s, POSTERIOR, k]
        ratio = wanted / found if min(wanted, found) > _NEGLIGIBLE else 1.0
        logs[k] = math.log(logs[k] ** tags * ratio) / tags
        if k:
            logs[k] = max(logs[k], logs[k - 1]) if rises else min(logs[k], logs[k - 1])
    top = max(logs[0], logs[-1])
    for k in range(len(logs)):
        logs[k] = max(logs[k] - top, _LOG_LEAST)
