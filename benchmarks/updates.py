"""Simulated answers a second, updating and reading the path after each. One core unless said."""

import numpy as np
import pyagrum as gum

import knowtree
from benchmarks import trial
from knowtree.api.network import read_cohort
from knowtree.network import inference
from knowtree.network.kernels.layout import Histories
from knowtree.numerics.arrays import Array
from knowtree_cli.display import show_table


def with_pyagrum(model: knowtree.Model, histories: Histories, engine_type: type) -> Array:
    """Items are folded into likelihood evidence, which is changed in place. Nothing fades."""
    network, levels = model.network, model.parameters.levels
    branches, net = len(network.transition), gum.BayesNet()
    for n in range(branches):
        net.add(gum.RangeVariable(f"n{n}", "", 0, levels - 1))
        if n:
            net.addArc(int(network.parent[n]), n)
        net.cpt(n).fillWith(network.transition[n, : levels if n else 1].ravel().tolist())
    competencies, outcome = (
        np.unique(network.parent[branches:]).tolist(),
        np.exp(network.log_outcome),
    )
    parents, engine = network.parent.tolist(), engine_type(net)
    engine.setNumberOfThreads(1)
    for competency in competencies:
        engine.addEvidence(competency, [1.0] * levels)
    out = np.empty((len(histories.answers), model.depth))
    for a, answer in enumerate(histories.answers):
        if a in histories.first_answer:
            likelihood = np.ones((branches, levels))
            for competency in competencies:
                engine.chgEvidence(competency, [1.0] * levels)
        n = parents[answer["item"]]
        likelihood[n] *= outcome[answer["item"] - branches, int(answer["score"])]
        engine.chgEvidence(n, likelihood[n].tolist())
        engine.makeInference()
        for step in range(model.depth):
            out[a, step] = network.mastery[n] @ engine.posterior(n).tolist()
            n = parents[n]
    return out


def one_by_one(model: knowtree.Model, answers: list[knowtree.Answer]) -> None:
    beliefs: dict[str, knowtree.Belief] = {}
    for answer in answers:
        if answer.student not in beliefs:
            beliefs[answer.student] = knowtree.Belief(model)
        beliefs[answer.student].add(answer)
        beliefs[answer.student].path(answer.item)


def rates(levels: int) -> dict[str, float]:
    model = trial.fitted(levels)
    answers = knowtree.simulate(model, 3000, seed=1).answers
    many = read_cohort(model.course, answers).histories
    few = inference.select(many, np.arange(3000) < 4)
    exact = inference.trace(model.network._replace(ageing=0.0, fade=np.zeros(2)), few, model.depth)
    found = {}
    for engine in (gum.ShaferShenoyInference, gum.LazyPropagation):
        np.testing.assert_allclose(with_pyagrum(model, few, engine), exact, rtol=0, atol=1e-9)
        took = trial.seconds(lambda engine=engine: with_pyagrum(model, few, engine))
        found[f"pyAgrum {engine.__name__}"] = len(few.answers) / took
    took = trial.seconds(lambda: inference.trace(model.network, many, model.depth, threads=1))
    found["knowtree, batched kernel"] = len(many.answers) / took
    took = trial.seconds(lambda: knowtree.trace(model, answers))
    found["knowtree.trace, all cores"] = len(answers) / took
    objects = [knowtree.Answer(**event) for event in trial.events(answers.head(100 * 332))]
    found["knowtree.Belief, one by one"] = len(objects) / trial.seconds(
        lambda: one_by_one(model, objects)
    )
    return found


def main() -> None:
    found = {"Boolean": rates(2), "graded": rates(9)}
    best = max(rate for name, rate in found["Boolean"].items() if name.startswith("pyAgrum"))
    rows = [
        (name, kind, f"{rate:,.0f}", f"{rate / best:,.1f}")
        for kind in found
        for name, rate in found[kind].items()
    ]
    show_table(["", "network", "answers/s", "x best Boolean pyAgrum"], rows, texts=2)
