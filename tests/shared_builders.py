"""Simulated courses and students, with items that test several competencies."""

from typing import NamedTuple

import numpy as np
import polars as pl

import knowtree
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import ROOT, Thresholds
from knowtree.network.parameters import BranchParameters, ItemParameters, Parameters
from tests.builders import answer, believing, masteries
from tests.oracle import Oracle


def tagged(**items):
    """A course table. Each keyword is a prefix for so many items, which test the competencies that
    its letters name: `tagged(A=2, AB=1)` has A0 and A1 under A, and AB0 under both A and B."""
    rows = [
        (f"{letters}{n}", f"T > {letter}")
        for letters, count in items.items()
        for n in range(count)
        for letter in letters
    ]
    return pl.DataFrame(rows, ["item", "path"], orient="row")


def first_tags(course):
    return course.unique("item", keep="first", maintain_order=True)


def random_model(seed):
    """Up to 3 topics, 2 to 6 competencies and 5 to 30 items, most of which test 2 to 4."""
    rng, outline, topics = np.random.default_rng(seed), Outline("random"), [ROOT]
    for t in range(rng.integers(0, 4)):
        outline.add(Entry(0, f"t{t}", f"t{t}", "topic", str(rng.choice(topics))))
        topics.append(f"t{t}")
    competencies = [f"c{c}" for c in range(rng.integers(2, 7))]
    for id_ in competencies:
        outline.add(Entry(0, id_, id_, "competency", str(rng.choice(topics))))
    items, shares = {}, {}
    for item in (f"i{n}" for n in range(rng.integers(5, 31))):
        size = rng.choice([1, 2, 3, 4], p=[0.3, 0.35, 0.25, 0.1])
        tested = rng.permutation(competencies)[:size].tolist()
        outline.add(Entry(0, item, item, "item", tested[0], also=tuple(tested[1:])))
        guess_and_slip = (rng.uniform(0.03, 0.3), rng.uniform(0.01, 0.1))
        items[item] = ItemParameters("", rng.uniform(0.8, 3), rng.normal(0.5, 1), [guess_and_slip])
        shares[item] = dict(zip(tested, rng.dirichlet([4] * len(tested)).clip(max=1), strict=True))
    course = outline.build("course", "course", Thresholds())
    branches = {id_: BranchParameters(rng.uniform(0.4, 0.97), 0, 1, 0) for id_ in course.branches}
    parameters = Parameters(branches=branches, items=items, shares=shares)
    return _with_curves_written_out(knowtree.Model(course, parameters).with_mastery_reset())


def _with_curves_written_out(model):
    """The oracle takes each mastery curve as it is given."""
    branches = {
        id_: model.parameters.branches[id_]._replace(judged=tuple(model.network.mastery[n]))
        for id_, n in model.course.branches.items()
    }
    return knowtree.Model(model.course, model.parameters.model_copy(update={"branches": branches}))


def errors_from_exact(seed, *, at_random=False):
    """How far each topic's and competency's mastery is from pgmpy's, after one exam of a random
    course. The student is drawn from the model, or else answers `at_random`."""
    model = random_model(seed)
    drawn = knowtree.simulate(model, 1, seed=seed).answers
    coins = np.random.default_rng(seed).random(len(drawn)) < 0.6
    marks = coins if at_random else drawn["correct"]
    events = [
        answer(item, minute, correct=bool(mark), attempt="exam")
        for minute, (item, mark) in enumerate(zip(drawn["item"], marks, strict=True))
    ]
    found = masteries(believing(model, events))
    exact = Oracle(model, events).masteries(list(model.course.branches))
    return [abs(found[node] - mastery) for node, mastery in exact.items()]


def random_bank(seed, items=40, competencies=8):
    """A course table of two topics, in which an item tests one to three competencies."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"i{n}", f"T{c % 2} > c{c}")
        for n in range(items)
        for c in rng.choice(competencies, 1 + n % 3, replace=False)
    ]
    return pl.DataFrame(rows, ["item", "path"], orient="row")


def conjunctive_students(course, students, seed):
    """Answers and true skills under the DINA model: an item is right 9 times in 10 for one who has
    all its skills, and else about 2. Skills differ in how common they are, and go together."""
    rng = np.random.default_rng(seed)
    skills = course["path"].unique(maintain_order=True)
    needs = course.with_columns(on=1).pivot("path", index="item").fill_null(0)
    ability = 0.7 * rng.normal(size=(students, 1)) + 0.7 * rng.normal(size=(students, len(skills)))
    has = ability > rng.uniform(-1, 0.4, len(skills))
    can = (~has @ needs.select(skills.to_list()).to_numpy().T) == 0
    chance = np.where(can, rng.uniform(0.85, 0.95, len(needs)), rng.uniform(0.1, 0.3, len(needs)))
    names = [f"s{n}" for n in range(students)]

    def table(column, ids, value, values):
        cells = {"student": np.repeat(names, len(ids)), column: np.tile(ids.to_list(), students)}
        return pl.DataFrame(cells | {value: values.ravel() * 1})

    answers = table("item", needs["item"], "correct", rng.random(chance.shape) < chance)
    return answers, table("node", skills, "mastered", has)


STUDENTS = {
    "our model's": lambda course, students, seed: knowtree.simulate(course, students, seed=seed),
    "conjunctive": conjunctive_students,
}


class Judged(NamedTuple):
    """Shares of all the students' competencies, but for the last."""

    right: float
    wrong: float
    right_side_of_a_half: float
    right_of_the_decided: float


def judged(course, answers, truth):
    """Fit to half of the students, with no labels, and judge the others' competencies.

    One that the course lacks is neither right nor wrong.
    """
    is_tested = pl.col("student").rank("dense") % 2 == 0
    answers = answers.with_columns(attempt=pl.lit("exam"))
    model = knowtree.fit(course, answers.filter(~is_tested)).model
    found = knowtree.diagnose(model, answers.filter(is_tested), items=False)
    truth = truth.filter(is_tested, pl.col("node").str.contains(" > "))
    rows = truth.join(found, ["student", "node"])
    says = rows["verdict"].replace_strict({"mastered": 1, "not_mastered": 0}, default=None)
    right, wrong = (says == rows["mastered"]).sum(), (says != rows["mastered"]).sum()
    sided = ((rows["probability"] > 0.5) == (rows["mastered"] == 1)).sum()
    return Judged(*(count / len(truth) for count in (right, wrong, sided)), right / (right + wrong))
