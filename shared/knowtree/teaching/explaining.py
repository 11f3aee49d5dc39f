"""Why a node has its probability.

Evidence is added in four steps, each of which moves the log odds: the answers beneath the node,
the other answers, indirect evidence with similar students, and last the teacher's labels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knowtree.contracts.tutoring import OutsideEvidence, Reasons, WeighedAnswer
from knowtree.network import inference
from knowtree.network.kernels import queries, review
from knowtree.network.kernels.layout import LATEST, Network, State
from knowtree.network.model import VERDICTS, Model
from knowtree.numerics.arrays import Array

_WORK, _FEWEST, _SURE = 2_000_000, 40, 1e-15


class Facts(NamedTuple):
    """One student's evidence. `indirect` is `hints` as it would be with no labels."""

    answers: Array
    ids: Sequence[str]
    indirect: Array
    hints: Array
    sources: Sequence[OutsideEvidence] = ()
    at: int = LATEST


def explain(model: Model, facts: Facts, node: int, limit: int) -> Reasons:
    network, nodes, at = model.network, model.course.nodes, facts.at
    answers = facts.answers[: np.searchsorted(facts.answers["time"], at, "right")]
    tree, inside = network._replace(factors=np.zeros((0, 0))), model.shape.beneath(node)
    items = np.unique(answers["item"])
    unhinted = inference.loaded(tree, answers, inference.NO_HINTS, at=at)
    unlabelled = inference.loaded(network, answers, facts.indirect, at=at)
    state = inference.loaded(network, answers, facts.hints, at=at)
    steps = [
        _without(tree, unhinted, node, items[None]).item(),
        _without(tree, unhinted, node, items[None, ~inside[items]]).item(),
        queries.read_node(tree, unhinted, node),
        queries.read_node(network, unlabelled, node),
        queries.read_node(network, state, node),
    ]
    history = inference.alone(answers, facts.hints, at)
    found = inference.view(network, history, [node], model.scores.table)
    verdict = model.verdicts(found.mastery, found.support).item()
    by_own, by_neighbours, by_indirect, by_labels = np.diff(_log_odds(steps)).tolist()
    places, without = _without_each(model, state, answers, node, inside)
    weights = _log_odds(steps[-1:]) - _log_odds(without)
    is_elsewhere = ~inside[answers["item"][places]]
    own_first = np.lexsort((-np.abs(weights).round(9), is_elsewhere))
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
                competencies=[nodes[c].name for c in nodes[item].competencies],
                beneath=bool(inside[item]),
                score=float(answers["score"][places[n]]),
                weight=float(weights[n]),
            )
            for n in own_first[:limit]
            for item in [answers["item"][places[n]]]
        ],
        sources=list(facts.sources[:limit]),
    )


def _without_each(
    model: Model, state: State, answers: Array, node: int, inside: Array
) -> tuple[Array, Array]:
    """The place of the latest counted answer to each item, and the mastery without that item.

    Each costs a pass over its competencies, so of a huge history only some are weighed: those
    beneath the node first, and of those the latest.
    """
    counted = np.flatnonzero(inference.counting(model.network, inference.alone(answers)))[::-1]
    counted = counted[np.argsort(~inside[answers["item"][counted]], kind="stable")]
    shape, indices = model.shape, answers["item"] - model.shape.branches
    by_item = np.bincount(indices, minlength=len(shape.first_competency))
    by_competency = np.bincount(shape.competency, by_item[shape.item])
    costs = np.bincount(shape.item, by_competency[shape.competency])[indices[counted]]
    most = max(int(np.searchsorted(np.cumsum(costs), _WORK)), _FEWEST)
    items = answers["item"][counted[:most]]
    return counted[:most], _without(model.network, state, node, items[:, None])


def _without(network: Network, state: State, node: int, items: Array) -> Array:
    """The node's mastery without each row of `items`."""
    mastery = np.empty(len(items))
    review.read_without(network, state, node, np.ascontiguousarray(items), mastery)
    return mastery


def _log_odds(chances: Sequence[float] | Array) -> Array:
    bounded = np.clip(chances, _SURE, 1 - _SURE)
    result: Array = np.log(bounded) - np.log1p(-bounded)
    return result
