"""Simulated banks and students for exams. Their abilities are continuous, and not the network's."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

import knowtree
from knowtree.contracts.events import EPOCH
from knowtree.network import simulation

TYPES = ("choice", "number", "essay")


class Truth:
    """Two-parameter items, dealt in turn to three competencies in each topic."""

    def __init__(self, items, topics=3, seed=0):
        rng, self.topics = np.random.default_rng(seed), topics
        self.slope, self.difficulty = rng.uniform(0.8, 2, items), rng.normal(0, 1, items)
        self.competency = np.arange(items) % (3 * topics)
        paths = [f"T{n // 3} > C{n}" for n in self.competency]
        self.course = pl.DataFrame({"item": [f"q{n}" for n in range(items)], "path": paths})

    def chances(self, students, ability=0.0, seed=0):
        """[students, items]. `ability` is the cohort's mean, in standard deviations."""
        rng = np.random.default_rng(seed)
        by_topic = rng.normal(ability, 1, (students, 1)) + rng.normal(
            0, 0.3, (students, self.topics)
        )
        levels = by_topic.repeat(3, axis=1) + rng.normal(0, 0.3, (students, 3 * self.topics))
        return 1 / (1 + np.exp(-self.slope * (levels[:, self.competency] - self.difficulty)))

    def answers(self, students, each, ability=0.0, seed=0, among=None):
        """Each student sits so many random items, of all or of the first so many."""
        chances, rng = self.chances(students, ability, seed), np.random.default_rng([seed, 1])
        item = rng.random(chances[:, :among].shape).argsort(axis=1)[:, :each].ravel()
        student = np.arange(students).repeat(each)
        rows = {
            "student": [f"s{seed}-{n:05}" for n in student],
            "item": self.course["item"].gather(item),
            "correct": (rng.random(len(item)) < chances[student, item]) * 1,
            "attempt": "exam",
        }
        return pl.DataFrame(rows)


def described_bank(items, topics=5, seed=0):
    """A model whose items have a type, points and seconds. Its topics are of unequal sizes."""
    rng = np.random.default_rng(seed)
    topic = rng.choice(topics, items, p=np.arange(1, topics + 1) / math.comb(topics + 1, 2))
    kind = rng.choice(3, items, p=[0.6, 0.3, 0.1])
    competency = rng.integers(max(2, items // (20 * topics)), size=items)
    rows = {
        "item": [f"q{n}" for n in range(items)],
        "path": [f"T{t} > C{t}.{c}" for t, c in zip(topic, competency, strict=True)],
        "question_type": np.array(TYPES)[kind],
        "points": 1 + kind + rng.integers(2, size=items),
        "seconds": 10 * (3 + 6 * kind + rng.integers(6, size=items)),
    }
    course = knowtree.load(pl.DataFrame(rows)).course
    return simulation.invent(replace(course, id="course"))


def sit(model, plan, student, is_right):
    """Take an adaptive test to its end. Return its items, and the last choice."""
    belief, items = knowtree.Belief(model), []
    who = {"course": model.course.id, "student": student, "answered_at": EPOCH, "attempt": "1"}
    while (choice := belief.next_item(plan, student=student))["item"]:
        items.append(choice["item"])
        belief.add(
            knowtree.Answer(id=items[-1], item=items[-1], correct=is_right(items[-1]), **who)
        )
    return items, choice


def breaches(model, blueprint, items):
    """What these items break of a blueprint, but for its length. It uses none of the solver."""
    course, found = model.course, []
    details = [course.details[item] for item in items]
    topics = Counter(
        topic
        for item in items
        for topic in {
            course.paths[n].split(" > ")[0] for n in course.nodes[course.items[item]].competencies
        }
    )
    types = Counter(each["question_type"] for each in details)
    for shares, counts in ((blueprint.topics, topics), (blueprint.types, types)):
        found += [
            name
            for name, share in shares.items()
            if abs(counts[name] - share * len(items)) > 1 - 1e-6
        ]
    points = np.array([float(each["points"]) for each in details])
    checks = {
        "repeats": len(set(items)) == len(items),
        "points": blueprint.points in (None, points.sum()),
        "minutes": sum(float(each["seconds"]) for each in details)
        <= 60 * (blueprint.minutes or math.inf) + 1e-3,
        "include": set(blueprint.include) <= set(items),
        "exclude": set(blueprint.exclude).isdisjoint(items),
        "apart": all(len(set(group) & set(items)) <= 1 for group in blueprint.apart),
    }
    if blueprint.p_correct is not None:
        chances = [knowtree.Belief(model).predict(item) for item in items]
        gap = abs(np.average(chances, weights=points) - blueprint.p_correct)
        checks["p_correct"] = gap <= blueprint.tolerance + 1e-5
    return found + [name for name, holds in checks.items() if not holds]
