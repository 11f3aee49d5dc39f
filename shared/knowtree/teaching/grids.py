"""Students by nodes: the class view, and the cells that a teacher should judge first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from knowtree.contracts.classes import Column, Grid, Lopsided, Member, Named, Questions, Row, Window
from knowtree.course.sorting import naturally
from knowtree.course.tree import Course
from knowtree.network import inference, loading
from knowtree.network.kernels.layout import POSTERIOR
from knowtree.network.model import MASTERED, NOT_MASTERED, UNCERTAIN, UNTESTED, VERDICTS, Model
from knowtree.numerics.arrays import Array, with_nones
from knowtree.teaching import pass_marks
from knowtree.teaching.classwork import Classwork, Person


class _Cells:
    """Arrays over all the students and these nodes."""

    def __init__(self, model: Model, work: Classwork, nodes: Iterable[int]) -> None:
        self._people, self._course = work.people, model.course
        self._places = {node: place for place, node in enumerate(dict.fromkeys(nodes))}
        numbers, scores = list(self._places), model.scores
        found = inference.view(
            model.network, work.histories, numbers, scores.table, vector=POSTERIOR
        )
        self._model, self._found = model, found
        self._mastery, self._support, self._levels = found.mastery, found.support, found.vectors
        self._verdicts = model.verdicts(self._mastery, self._support)
        self._labels = np.full(self._mastery.shape, None)
        hints, owner = work.histories.hints, loading.owners(work.histories.first_hint)
        is_shown = hints["labelled"] & np.isin(hints["node"], list(self._places))
        self._labels[
            owner[is_shown], [self._places[n] for n in hints["node"][is_shown].tolist()]
        ] = work.labels[is_shown].tolist()

    def rows(self, students: Sequence[int], nodes: Sequence[int]) -> list[Row]:
        chosen = np.ix_(students, [self._places[node] for node in nodes])
        found = self._found
        parts = (found.mastery, self._verdicts, found.answers, found.marks, self._labels)
        scores = self._model.scores.of_nodes(found.mean[chosen], found.variance[chosen], nodes)
        return [
            {
                "student": person.student,
                "name": person.name or person.student,
                "groups": list(person.groups),
                "cells": [
                    {
                        "probability": p,
                        "verdict": VERDICTS[v],
                        "answers": n,
                        "score": s,
                        "label": label,
                        "expected": expected,
                        "low": low,
                        "high": high,
                    }
                    for p, v, n, s, label, expected, low, high in zip(*columns, strict=True)
                ],
            }
            for person, *columns in zip(
                map(self._people.__getitem__, students),
                *(part[chosen].tolist() for part in parts),
                *map(with_nones, scores),
                strict=True,
            )
        ]

    def column(self, node: int, most: int) -> Column:
        verdicts, mastery = (
            self._verdicts[:, self._places[node]],
            self._mastery[:, self._places[node]],
        )
        counts, weak = (
            np.bincount(verdicts, minlength=4).tolist(),
            np.flatnonzero(verdicts == NOT_MASTERED),
        )
        weakest = (self._people[s] for s in weak[np.argsort(mastery[weak], kind="stable")][:most])
        tested = mastery[verdicts != UNTESTED]
        return Column(
            **_named(self._course, node),
            mastered=counts[MASTERED],
            uncertain=counts[UNCERTAIN],
            not_mastered=counts[NOT_MASTERED],
            untested=counts[UNTESTED],
            mean=float(tested.mean()) if len(tested) else None,
            expected=self._mean_score(node, verdicts != UNTESTED),
            need_help=[{"student": p.student, "name": p.name or p.student} for p in weakest],
        )

    def _mean_score(self, node: int, is_tested: Array) -> float | None:
        """The mean expected score of the tested students, if there are any and the node has one."""
        if not is_tested.any():
            return None
        cells = np.ix_(np.flatnonzero(is_tested), [self._places[node]])
        mean, variance = self._found.mean[cells], self._found.variance[cells]
        score = float(self._model.scores.of_nodes(mean, variance, [node])[0].mean())
        return None if np.isnan(score) else score

    def lopsided(self, node: int) -> Lopsided | None:
        place = self._places[node]
        columns = (self._mastery, self._support, self._levels)
        return pass_marks.lopsided(self._model, node, *(each[:, place] for each in columns))

    def weakness(self, node: int) -> list[float]:
        """The untested come last."""
        place = self._places[node]
        found: list[float] = (
            self._mastery[:, place] + (self._verdicts[:, place] == UNTESTED)
        ).tolist()
        return found


def class_grids(model: Model, work: Classwork, windows: Sequence[Window]) -> Iterator[Grid]:
    """One for each window, from a single pass over the evidence."""
    course, people = model.course, work.people
    columns = [_columns(course, window) for window in windows]
    cells = _Cells(
        model, work, chain(*(numbers for nodes, by, _ in columns for numbers in (nodes, by)))
    )
    by_name = sorted(range(len(people)), key=lambda s: _by_name(people[s]))
    namesakes = _namesakes(people)
    for window, (nodes, by, children) in zip(windows, columns, strict=True):
        students, path = by_name, nodes[:1]
        sought = window.search.strip().casefold()
        if sought:
            students = [
                s for s in students if any(sought in name.casefold() for name in people[s][:2])
            ]
        if by:
            students = sorted(students, key=cells.weakness(by[0]).__getitem__)
        while path[-1]:
            path.append(course.nodes[path[-1]].parent)
        shown = [cells.column(node, window.limit) for node in nodes]
        rows = cells.rows(students[window.offset : window.offset + window.limit], nodes)
        yield Grid(
            path=[_named(course, n) for n in reversed(path)],
            students=len(people),
            matching=len(students),
            children=children,
            columns=shown,
            rows=rows,
            lopsided=cells.lopsided(nodes[0]),
            namesakes=_among(namesakes, chain(rows, *(column["need_help"] for column in shown))),
        )


def _columns(course: Course, window: Window) -> tuple[list[int], list[int], int]:
    """The node with the children that are shown, any node to sort by, and the count of children."""
    top = 0 if window.node is None else course.find(window.node)
    children = course.children[top] if top < len(course.branches) else []
    nodes = [top, *children[window.first_column : window.first_column + window.columns]]
    if window.sort is None:
        return nodes, [], len(children)
    shown = [n for n in reversed(nodes) if course.nodes[n].id == window.sort]
    return nodes, shown[:1] or [course.find(window.sort)], len(children)


def questions(
    model: Model, work: Classwork, node: str | None, rows: int, columns: int
) -> Questions:
    """A label tells most where p (1 - p) is largest, among the cells with answers and no label."""
    course, histories = model.course, work.histories
    first, nodes, mastery, support = inference.reached(model.network, histories, model.depth)
    student, size = loading.owners(first), len(course.nodes)
    hints = histories.hints
    labelled = (loading.owners(histories.first_hint) * size + hints["node"])[hints["labelled"]]
    inside = model.shape.beneath(0 if node is None else course.find(node))
    is_open = (support > 0) & (nodes < len(course.branches)) & inside[nodes]
    doubt = mastery * (1 - mastery) * (is_open & ~np.isin(student * size + nodes, labelled))
    best = _largest(np.bincount(nodes, doubt), columns)
    chosen = _largest(np.bincount(student, doubt * np.isin(nodes, best)), rows)
    shown = _Cells(model, work, best).rows(chosen, best)
    return Questions(
        columns=[_named(course, n) for n in best],
        rows=shown,
        labels=len(labelled),
        namesakes=_among(_namesakes(work.people), shown),
    )


def _namesakes(people: Sequence[Person]) -> set[str]:
    """The ids of those who go by the same name as another, whatever its case and spacing."""
    names = [" ".join((person.name or person.student).casefold().split()) for person in people]
    counts = Counter(names)
    return {person.student for person, name in zip(people, names, strict=True) if counts[name] > 1}


def _among(students: set[str], shown: Iterable[Member]) -> list[str]:
    return sorted(students.intersection(member["student"] for member in shown))


def _largest(values: Array, most: int) -> list[int]:
    return [n for n in np.argsort(-values, kind="stable")[:most].tolist() if values[n] > 0]


def _named(course: Course, n: int) -> Named:
    id_, name, kind, parent = course.nodes[n][:4]
    return Named(node=id_, name=name, kind=kind, above=course.nodes[parent].name if n else "")


def _by_name(person: Person) -> tuple[str, str]:
    return naturally((person.name or person.student).casefold()), person.student
