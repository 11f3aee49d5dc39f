"""One student's tree, as a reply has it."""

import numpy as np

from knowtree.contracts.replies import NodeBelief
from knowtree.network import inference
from knowtree.network.kernels.layout import State
from knowtree.network.model import VERDICTS, Model
from knowtree.numerics.arrays import with_nones

_NO_SCORE = (None, None, None)


def profile_of(model: Model, state: State, top: int, *, items: bool) -> list[NodeBelief]:
    course = model.course
    beliefs, levels = inference.read(model.network, state)
    mean, variance = inference.read_totals(model.network, state, model.scores.table, levels)
    scores = with_nones(np.column_stack(model.scores.of_nodes(mean, variance, range(len(mean)))))
    contents = list(course.contents(top, items=items))
    chosen = [n for n, _ in contents]
    columns = (beliefs.mastery, model.verdicts(beliefs.mastery, beliefs.support), beliefs.answers)
    profile: list[NodeBelief] = []
    for (n, parent), mastery, verdict, answers in zip(
        contents, *(c[chosen].tolist() for c in columns), strict=True
    ):
        id_, name, kind = course.nodes[n][:3]
        above = course.nodes[parent].id if n else None
        score, low, high = _NO_SCORE if kind == "item" else scores[n]
        profile.append(
            {
                "node": id_,
                "name": name,
                "kind": kind,
                "parent": above,
                "probability": mastery,
                "verdict": VERDICTS[verdict],
                "answers": answers,
                "score": score,
                "low": low,
                "high": high,
            }
        )
    return profile
