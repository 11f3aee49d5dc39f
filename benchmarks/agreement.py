"""Agreement with a simulated teacher: 31 labelled students train, 31 others test, 20 times over."""

import numpy as np
import polars as pl

import knowtree
from benchmarks import trial
from knowtree.network import curves, simulation
from knowtree_cli.display import show_table

_TRIALS = 20


def with_teacher(model: knowtree.Model, rng: np.random.Generator) -> knowtree.Model:
    """A teacher whose bar is not the pass mark, and differs from node to node."""
    usual, branches = rng.uniform(0.55, 0.75), {}
    for id_, branch in model.parameters.branches.items():
        margin = np.array(branch.expected) - rng.normal(usual, 0.05)
        branches[id_] = branch._replace(judged=tuple(curves.mastery(margin / 0.02)))
    return knowtree.Model(model.course, model.parameters.model_copy(update={"branches": branches}))


def percent_correct(model: knowtree.Model, drawn: simulation.Simulation) -> pl.DataFrame:
    nodes, beneath = model.course.nodes, []
    for item, n in model.course.items.items():
        while (n := nodes[n].parent) >= 0:
            beneath.append((item, nodes[n].id))
    answers = drawn.answers.join(pl.DataFrame(beneath, ["item", "node"], orient="row"), "item")
    scores = answers.group_by("student", "node").agg(score=pl.col("correct").mean())
    return drawn.labels.join(scores, ["student", "node"])


def one_trial(seed: int) -> dict[str, tuple[float, float, float]]:
    course = knowtree.load(trial.course_table())
    truth = with_teacher(simulation.invent(course.course), np.random.default_rng(seed))
    train, test = (knowtree.simulate(truth, 31, seed=2 * seed + part) for part in (0, 1))
    models = {
        "true parameters": truth,
        "knowtree": knowtree.fit(course, train.answers, labels=train.labels).model,
        "knowtree, Boolean": knowtree.fit(
            course, train.answers, labels=train.labels, levels=2
        ).model,
        "knowtree, no labels": knowtree.fit(course, train.answers).model,
    }
    found = {}
    for name, model in models.items():
        rows = knowtree.diagnose(model, test.answers, items=False).join(
            test.labels, ["student", "node"]
        )
        agrees, decided = (
            (rows["probability"] > 0.5) == rows["mastered"],
            rows["verdict"] != "uncertain",
        )
        found[name] = (agrees.mean(), agrees.filter(decided).mean(), decided.mean())

    def agreement(rows: pl.DataFrame, bar: float) -> float:
        return ((rows["score"] >= bar) == rows["mastered"]).mean()

    seen, unseen = percent_correct(course, train), percent_correct(course, test)
    best = max(np.arange(0.3, 0.9, 0.01), key=lambda bar: agreement(seen, bar))
    for name, bar in (
        ("percent correct, bar from labels", best),
        ("percent correct, pass mark", 0.7),
    ):
        found[name] = (agreement(unseen, bar), agreement(unseen, bar), 1.0)
    return found


def main() -> None:
    trials = [one_trial(seed) for seed in range(_TRIALS)]
    rows = [
        (name, *(f"{share:.1%}" for share in np.mean([t[name] for t in trials], axis=0)))
        for name in trials[0]
    ]
    show_table(["", "all nodes", "decided verdicts", "share decided"], rows)
