"""One student's tree, as a reply has it."""

from knowtree.contracts.replies import NodeBelief
from knowtree.network import inference
from knowtree.network.kernels.layout import State
from knowtree.network.model import VERDICTS, Model


def profile_of(model: Model, state: State, top: int, *, items: bool) -> list[NodeBelief]:
    course = model.course
    beliefs, _ = inference.read(model.network, state)
    contents = list(course.contents(top, items=items))
    chosen = [n for n, _ in contents]
    columns = (beliefs.mastery, model.verdicts(beliefs.mastery, beliefs.support), beliefs.answers)
    profile: list[NodeBelief] = []
    for (n, parent), mastery, verdict, answers in zip(
        contents, *(c[chosen].tolist() for c in columns), strict=True
    ):
        id_, name, kind = course.nodes[n][:3]
        above = course.nodes[parent].id if n else None
        profile.append(
            {
                "node": id_,
                "name": name,
                "kind": kind,
                "parent": above,
                "probability": mastery,
                "verdict": VERDICTS[verdict],
                "answers": answers,
            }
        )
    return profile
