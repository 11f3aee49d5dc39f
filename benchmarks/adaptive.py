"""Right verdicts after 20 to 60 items, chosen three ways, on simulated students."""

import numpy as np

import knowtree
from benchmarks import trial
from knowtree.contracts.events import EPOCH
from knowtree.network import simulation
from knowtree_cli.display import show_table

LENGTHS = (20, 30, 40, 60)
ORDERS = ("adaptive", "adaptive, exposure 0.5", "random", "topic by topic", "one a competency")


def sit(model, outcomes, order, lengths, student="s", plan=None):
    """Yield the belief at each length. With no `order`, knowtree chooses, and may stop early."""
    belief, done = knowtree.Belief(model), 0
    who = {"course": model.course.id, "student": student, "answered_at": EPOCH, "attempt": "1"}
    for length in lengths:
        while done < length:
            item = order[done] if order else belief.next_item(plan, student=student)["item"]
            if item is None:
                break
            belief.add(knowtree.Answer(id=item, item=item, score=float(outcomes[item]), **who))
            done += 1
        yield belief


def orders_of(course, rng):
    """Topic by topic goes down the table of contents. One a competency goes round them in turn."""
    ids = [node.id for node in course.nodes]
    groups = [
        rng.permutation(own) for own in course.children if own and own[0] >= len(course.branches)
    ]
    turns = sorted((turn, c, n) for c, own in enumerate(groups) for turn, n in enumerate(own))
    return {
        "random": rng.permutation(list(course.items)).tolist(),
        "topic by topic": [ids[n] for own in groups for n in own],
        "one a competency": [ids[n] for *_, n in turns],
    }


def compare(model, truth, students, seed, names=ORDERS, lengths=LENGTHS):
    """By order, [students, lengths, 2]: the share of all topics and competencies on the teacher's
    side of a half, and the share with a verdict that is decided and right."""
    drawn, rng = knowtree.simulate(truth, students, seed=seed), np.random.default_rng(seed)
    found = {name: [] for name in names}
    labels = drawn.labels.partition_by("student", as_dict=True)
    for (student,), rows in drawn.answers.partition_by("student", as_dict=True).items():
        outcomes = dict(rows.select("item", "correct").rows())
        judged = dict(labels[student,].select("node", "mastered").rows())
        orders = orders_of(model.course, rng)
        for name in names:
            plan = knowtree.Plan(exposure=0.5 if "exposure" in name else 1)
            sitting = sit(model, outcomes, orders.get(name), lengths, student, plan)
            found[name].append([_right(belief, judged) for belief in sitting])
    return {name: np.array(own) for name, own in found.items()}


def _right(belief, judged):
    nodes = [(node, judged[node["node"]]) for node in belief.profile(items=False)]
    sides = [(node["probability"] > 0.5) == truth for node, truth in nodes]
    verdicts = [node["verdict"] == ("not_mastered", "mastered")[truth] for node, truth in nodes]
    return np.mean(sides), np.mean(verdicts)


def main() -> None:
    for title, course in (
        ("47 competencies, 332 items", trial.course_table()),
        ("the example course", "examples/numerical-methods.yaml"),
    ):
        truth = simulation.invent(knowtree.load(course).course)
        model = knowtree.fit(course, knowtree.simulate(truth, 300, seed=100).answers).model
        found = compare(model, truth, 500, seed=101)
        for measure, what in enumerate(("on the right side of a half", "decided and right")):
            print(f"{title}: {what}")
            rows = [
                (n, *(f"{v:.1%}" for v in own.mean(axis=0)[:, measure])) for n, own in found.items()
            ]
            show_table(["items", *map(str, LENGTHS)], rows)
