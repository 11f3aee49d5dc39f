"""Why a node has its probability.

Evidence is added in four steps, each of which moves the log odds: the answers beneath the node,
the other answers, indirect evidence with similar students, and last the teacher's labels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.tutoring import OutsideEvidence, Reasons, WeighedAnswer
from knowtree.model import VERDICTS, Model
from knowtree.network import inference
from knowtree.network.kernels import queries, review
from knowtree.network.kernels.layout import State

_WORK, _FEWEST, _SURE = 4_000_000, 40, 1e-15


class Facts(NamedTuple):
    """One student's evidence. `indirect` is `hints` as it would be with no labels."""

    answers: Array
    ids: Sequence[str]
    indirect: Array
    hints: Array
    sources: Sequence[OutsideEvidence] = ()


def explain(model: Model, facts: Facts, node: int, limit: int) -> Reasons:
    network, nodes, answers = model.network, model.course.nodes, facts.answers
    tree, none = network._replace(factors=np.zeros((0, 0))), facts.hints[:0]
    inside = model.shape.beneath(node)
    steps = []
    for each, own, hints in (
        (tree, answers[:0], none),
        (tree, answers[inside[answers["item"]]], none),
        (tree, answers, none),
        (network, answers, facts.indirect),
        (network, answers, facts.hints),
    ):
        state = inference.loaded(each, own, hints)
        steps.append(queries.read_node(each, state, node))
    is_tested = inside[answers["item"]].any() or (
        (inside[facts.hints["node"]] & facts.hints["labelled"]).any()
    )
    verdict = model.verdicts(
        inference.Beliefs(np.array(steps[-1]), np.empty(0), np.array(is_tested))
    )
    by_own, by_neighbours, by_indirect, by_labels = np.diff(_log_odds(steps)).tolist()
    places, without = _without_each(model, state, answers, node, inside)
    weights = _log_odds(steps[-1:]) - _log_odds(without)
    return Reasons(
        node=nodes[node].id,
        name=nodes[node].name,
        verdict=VERDICTS[verdict],
        probability=steps[-1],
        prior=steps[0],
        own=by_own,
        neighbours=by_neighbours,
        indirect=by_indirect,
        labels=by_labels,
        answers=[
            WeighedAnswer(
                id=facts.ids[places[n]],
                item=nodes[item].id,
                name=nodes[item].name,
                competency=nodes[nodes[item].parent].name,
                beneath=bool(inside[item]),
                score=float(answers["score"][places[n]]),
                weight=float(weights[n]),
            )
            for n in np.argsort(-np.abs(weights).round(9), kind="stable")[:limit]
            for item in [answers["item"][places[n]]]
        ],
        sources=list(facts.sources[:limit]),
    )


def _without_each(
    model: Model, state: State, answers: Array, node: int, inside: Array
) -> tuple[Array, Array]:
    """The places of the answers that count, and the mastery without each.

    Each costs a pass over its competency, so of a huge history only some are weighed: those
    beneath the node first, and of those the latest.
    """
    counted = np.flatnonzero(inference.counting(model.network, inference.alone(answers)))[::-1]
    counted = counted[np.argsort(~inside[answers["item"][counted]], kind="stable")]
    competency = model.shape.parent[answers["item"]]
    order = np.argsort(competency, kind="stable")
    first, end = (
        np.searchsorted(competency[order], competency[counted], side) for side in ("left", "right")
    )
    most = max(int(np.searchsorted(np.cumsum(end - first), _WORK)), _FEWEST)
    spans = np.column_stack([answers["item"][counted], first, end])[:most]
    without, grouped = np.empty(len(spans)), answers[order]
    review.leave_each_out(
        model.network, state, node, grouped, grouped["score"].copy(), spans, without
    )
    return counted[:most], without


def _log_odds(chances: Sequence[float] | Array) -> Array:
    bounded = np.clip(chances, _SURE, 1 - _SURE)
    result: Array = np.log(bounded) - np.log1p(-bounded)
    return result
