"""Compiles, or loads from the cache, every kernel that a query uses."""

import numpy as np

from knowtree.contracts.events import EPOCH, Answer, Label
from knowtree.contracts.papers import Blueprint
from knowtree.contracts.tutoring import Plan
from knowtree.course.tree import ROOT, Course, Node
from knowtree.engine.belief import Belief
from knowtree.network import inference, loading
from knowtree.network.kernels import shared_items, updates
from knowtree.network.kernels.layout import ANSWER, LATEST
from knowtree.network.model import Model


def smallest_model() -> Model:
    nodes = (Node(ROOT, "", "topic", -1), Node("c", "", "competency", 0), Node("i", "", "item", 1))
    return Model(Course("c", nodes))


def compile_kernels() -> None:
    """Call before serving, so that no student's request waits for the compiler."""
    belief = Belief(smallest_model())
    belief.profile()
    belief.add(Answer(id="a", course="c", student="s", item="i", answered_at=EPOCH, correct=True))
    belief.add(Label(id="l", course="c", student="s", node="c", mastered=True, judged_at=EPOCH))
    belief.predict("i", at=EPOCH)
    belief.explain()
    Belief(belief.model).next_item(Plan(cover=0))
    Belief(belief.model).next_item(Plan(blueprint=Blueprint(length=1)))
    network, nobody = belief.model.network, inference.alone(np.empty(0, ANSWER))
    state = inference.loaded(network, nobody.answers, nobody.hints)
    inference.as_last_worked(network, state)
    inference.reached(network, nobody, 1)
    inference.predict(network, nobody)
    shared_items.fit_hints(network, state)
    updates.settle(network, state, LATEST)
    loading.grown(network, state, 2, 2)
