"""The E-step for observations of shared items, by expectation propagation; see `joint`.

Each observation's messages m are fitted in turn, a few times over, which leaves a belief q on the
tree. A student's log likelihood is then taken as the tree's with those messages, plus for each
observation its weight times log E_q[f / m]. That is nearly stationary in the messages, so its
gradient holds them fixed.
"""

import math
from typing import Any, NamedTuple

from knowtree.network.kernels.joint import (
    ABLE,
    CAVITY,
    FITTED,
    copy_row,
    divide_out,
    fit_messages,
    pass_down,
    weigh,
)
from knowtree.network.kernels.layout import BELOW, LIKELIHOOD, OUTSIDE, POSTERIOR, Network
from knowtree.network.kernels.messages import exponentiate, send_up
from knowtree.network.kernels.tags import steps_in, tag_step, tags_in
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, int64, routine
from knowtree.numerics.vectors import add_scaled, copy


class Room(NamedTuple):
    """Scratch for one student."""

    vectors: Array  # [rows, vectors, K]
    row: Array  # [B], the row of each branch that the student has met
    messages: Array  # [observations, most tags, K], in logs
    joint: Array


class Sums(NamedTuple):
    """Sums over the students. The last three are for shared items alone."""

    counts: Array  # [kinds, K], of the posteriors of the observed branch's level
    pairs: Array  # [B, K, K]; times `transition`, of the posteriors of parent and child together
    able: Array  # [kinds], of P(can)
    by_part: Array  # [T, K], the gradient by logit g
    share_information: Array  # [T], the information on the log of a tag's share


@inner
def _set_cavity(steps: Array, tags: int, room: Room, o: int) -> None:
    for s in range(len(steps)):
        copy_row(room.joint, s, room.vectors, room.row[steps[s].node])
    for tag in range(tags):
        divide_out(room.joint, len(steps) - tags + tag, room.messages[o, tag])


@routine
def refit(
    network: Network, span: Any, low: float, high: float, weight: float, room: Room, o: int
) -> None:
    """Fit the messages of the student's observation o again, and pass the change up."""
    steps, vectors = network.steps[steps_in(span)], room.vectors
    _set_cavity(steps, span.tags, room, o)
    fit_messages(
        network.transition,
        network.upward,
        steps,
        network.tag_can[tags_in(span)],
        room.joint,
        low,
        high,
        int64(0),
    )
    for tag in range(span.tags):
        s = tag_step(span, tag)
        r = room.row[steps[s].node]
        for k in range(vectors.shape[2]):
            fitted = room.joint[FITTED, s, 0, k]
            vectors[r, BELOW, k] += weight * (fitted - room.messages[o, tag, k])
            room.messages[o, tag, k] = fitted
    for s in range(len(steps) - 1, -1, -1):
        r = room.row[steps[s].node]
        parent = room.row[steps[steps[s].above].node] if s else -1
        copy(vectors[r, LIKELIHOOD], vectors[r, BELOW])
        exponentiate(vectors, r)
        send_up(network.upward, steps[s].node, vectors, r, parent)


@routine
def add_observation(
    network: Network,
    span: Any,
    low: float,
    high: float,
    weight: float,
    room: Room,
    o: int,
    kind: int,
    sums: Sums,
) -> float:
    """With every posterior set, add observation o to the sums. Return its log likelihood."""
    steps, can, joint = network.steps[steps_in(span)], network.tag_can[tags_in(span)], room.joint
    _set_cavity(steps, span.tags, room, o)
    chance, scale = weigh(network.upward, steps, can, joint)
    pass_down(network.transition, steps, joint, int64(CAVITY))
    pass_down(network.transition, steps, joint, int64(ABLE))
    likelihood = low * (1 - chance) + high * chance
    # The belief given the observation is this much of ABLE, and the rest of CAVITY.
    pull = (high - low) * chance / likelihood
    sums.able[kind] += weight * high * chance / likelihood
    for s in range(1, len(steps)):
        add_pairs(sums.pairs, steps[s].node, joint[ABLE, s], weight * pull)
        add_pairs(sums.pairs, steps[s].node, joint[CAVITY, s], weight * (1 - pull))
        add_pairs(sums.pairs, steps[s].node, room.vectors[room.row[steps[s].node]], -weight)
    every_part = 0.0
    for tag in range(span.tags):
        s, t = tag_step(span, tag), span.first_tag + tag
        for k in range(can.shape[1]):
            gradient = pull * joint[ABLE, s, POSTERIOR, k] * (1 - can[tag, k])
            sums.by_part[t, k] += weight * gradient
            every_part += gradient
            posterior = room.vectors[room.row[steps[s].node], POSTERIOR, k]
            sums.counts[kind, k] += weight * network.tags[t].importance * posterior
    for tag in range(span.tags):
        s, t = tag_step(span, tag), span.first_tag + tag
        score = network.tags[t].share * every_part
        for k in range(can.shape[1]):
            score -= pull * joint[ABLE, s, POSTERIOR, k] * (1 - can[tag, k])
        sums.share_information[t] += weight * score * score
    return weight * math.log(scale * likelihood)


@inner
def add_pairs(pairs: Array, node: int, vectors: Array, weight: float) -> None:
    """Add one row's part to `Sums.pairs`."""
    for i in range(vectors.shape[1]):
        add_scaled(pairs[node, i], vectors[LIKELIHOOD], weight * vectors[OUTSIDE, i])
