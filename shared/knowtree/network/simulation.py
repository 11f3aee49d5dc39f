"""Draws students from a model. Everything that comes from here is simulated."""

import json
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtree.course.elements import Element, Value, as_number
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.network.guessing import prior_elements
from knowtree.network.model import Model
from knowtree.network.parameters import ItemParameters, Parameters
from knowtree.numerics.arrays import Array

_CELLS_A_CHUNK = 2_000_000
_DRAWS = 12


class Simulation(NamedTuple):
    answers: pl.DataFrame
    """student, item, correct, in the order answered."""
    labels: pl.DataFrame
    """student, node, mastered: the simulated teacher's judgement of each topic and competency."""


def invent(course: Course) -> Model:
    """Plausible parameters for a course that has none, the same on every call."""
    rng, priors = np.random.default_rng(0), Parameters()
    branches = {
        id_: priors.new_branch._replace(
            correlation=rng.uniform(0.8, 0.95), intercept=rng.normal(0.7, 0.5)
        )
        for id_ in course.branches
    }
    items = {}
    for id_, n in course.items.items():
        node = course.nodes[n]
        items[id_] = ItemParameters(
            course.keys.get(id_, ""),
            rng.uniform(1.2, 2.4),
            rng.normal(branches[course.nodes[node.parent].id].intercept, 0.8),
            prior_elements(node, priors),
        )
    return Model(course, Parameters(branches=branches, items=items)).with_mastery_reset()


def draw(
    model: Model, students: int, answers: int | None = None, learning: float = 0.0, seed: int = 0
) -> Simulation:
    """Each student answers `answers` items (by default all) once, in a random order.

    After each answer, its competencies' levels rise by one with probability `learning`.
    """
    items = len(model.course.items)
    answers = items if answers is None else answers
    if not 1 <= answers <= items:
        raise KnowtreeError(
            f"the course has {items:,} items, so a student cannot answer {answers:,}"
        )
    if students < 1 or seed < 0 or not 0 <= learning <= 1:
        raise KnowtreeError(
            "students must be positive, the seed not negative, and learning from 0 to 1"
        )
    rng, step = np.random.default_rng(seed), max(1, _CELLS_A_CHUNK // len(model.course.nodes))
    names = pl.Series([f"sim{seed}-{n + 1:0{len(str(students))}}" for n in range(students)])
    parts = [
        _draw(model, names[at : at + step], answers, learning, rng)
        for at in range(0, students, step)
    ]
    return Simulation(*(pl.concat(tables) for tables in zip(*parts, strict=True)))


class _Tested:
    """Each item's competencies and the curves of their parts, in rows of one length."""

    def __init__(self, model: Model) -> None:
        network, shape = model.network, model.shape
        self._whole = network.whole
        self.competencies = np.tile(shape.first_competency[:, None], network.most_tags)
        """[items, most tags]. A row is filled up with its first, whose further parts are sure."""
        self._parts = np.ones((*self.competencies.shape, network.mastery.shape[1]))
        self._parts[:, 0] = network.mastery[shape.branches :]
        is_tag = np.bincount(shape.item)[shape.item] > 1
        item = shape.item[is_tag]
        place = np.arange(len(item)) - np.searchsorted(item, item)
        self.competencies[item, place] = shape.competency[is_tag]
        self._parts[item, place] = network.tag_can

    def chance_right(self, index: Array, levels: Array) -> Array:
        """For each student's item, at their `levels` in its row of competencies."""
        can = self._parts[index[:, None], np.arange(levels.shape[1]), levels].prod(axis=1)
        guess, able = self._whole[index].T
        chance: Array = guess + can * (able - guess)
        return chance


def _draw(
    model: Model, names: pl.Series, answers: int, learning: float, rng: np.random.Generator
) -> Simulation:
    network, everyone = model.network, np.arange(len(names))
    branches, top = len(network.transition), model.parameters.levels - 1
    level = np.zeros((len(names), branches), int)
    for n in range(branches):
        below = network.transition[n].cumsum(axis=1)[level[:, network.parent[n]], :-1]
        level[:, n] = (rng.random((len(names), 1)) > below).sum(axis=1)
    asked = rng.random((len(names), len(network.whole))).argsort(axis=1)[:, :answers]
    correct = np.empty(asked.shape, np.int8)
    tested = _Tested(model)
    for turn, index in enumerate(asked.T):
        at = (everyone[:, None], tested.competencies[index])
        correct[:, turn] = rng.random(len(names)) < tested.chance_right(index, level[at])
        level[at] = np.minimum(level[at] + (rng.random((len(names), 1)) < learning), top)
    mastered = rng.random(level.shape) < network.mastery[np.arange(branches), level]
    ids = pl.Series([node.id for node in model.course.nodes])

    def table(node: str, nodes: Array, value: str, values: Array) -> pl.DataFrame:
        student = names.gather(np.repeat(everyone, values.shape[1]))
        return pl.DataFrame(
            {"student": student, node: ids.gather(nodes.ravel()), value: values.ravel()}
        )

    judged = np.broadcast_to(np.arange(branches), level.shape)
    return Simulation(
        table("item", branches + asked, "correct", correct),
        table("node", judged, "mastered", mastered.astype(np.int8)),
    )


def with_responses(course: Course, answers: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Add what each student might have answered, to items that have a key. In a wrong answer, the
    first element is wrong."""
    rows = [
        (item, int(right), draw, _response(course.nodes[course.items[item]].elements, right, draw))
        for item in course.keys
        for right in (False, True)
        for draw in range(_DRAWS)
    ]
    schema = {"item": pl.String, "correct": pl.Int8, "draw": pl.Int64, "response": pl.String}
    drawn = answers.with_columns(
        draw=np.random.default_rng(seed).integers(_DRAWS, size=len(answers))
    )
    table = pl.DataFrame(rows, schema, orient="row")
    return drawn.join(table, ["item", "correct", "draw"], "left", maintain_order="left").drop(
        "draw"
    )


def _response(elements: Sequence[Element], right: bool, draw: int) -> str | None:
    values: dict[str, Value] = {e.id: e.key if e.type == "choices" else e.key[0] for e in elements}
    if not right:
        first = elements[0]
        off = (as_number(first.key[0]) or 0) + (1 + 2 * first.tolerance) * (1 + draw % 3)
        tries = first.options or ((str(off),) if first.type == "number" else ascii_uppercase[:4])
        wrong = [response for response in tries if not first.is_right(response)]
        if not wrong:
            return None
        values[first.id] = wrong[draw % len(wrong)]
    [only, *others] = values.values()
    return only if isinstance(only, str) and not others else json.dumps(values)
