"""Students by nodes: the class view, and the cells that a teacher should judge first."""

import re
from collections.abc import Sequence

import numpy as np

from knowtree.compiled import Array
from knowtree.contracts.classes import Cell, Column, Grid, Member, Named, Questions, Row, Window
from knowtree.course.tree import Course
from knowtree.model import MASTERED, NOT_MASTERED, UNCERTAIN, UNTESTED, VERDICTS, Model
from knowtree.network import inference
from knowtree.network.kernels.review import ANSWERS, MASTERY, SCORE, TESTED
from knowtree.teaching.classwork import Classwork, Person


class _Cells:
    """Arrays over all the students and these nodes."""

    def __init__(self, model: Model, work: Classwork, nodes: Sequence[int]) -> None:
        self._people, self._course, self._nodes = work.people, model.course, nodes
        found = inference.view(model.network, work.histories, nodes)
        self.mastery, self._scores = found[MASTERY], found[SCORE]
        self._answers = found[ANSWERS].astype(int)
        self.verdicts = model.verdicts(
            inference.Beliefs(self.mastery, self._answers, found[TESTED] > 0)
        )
        self._labels = np.full(self.mastery.shape, None)
        hints, owner = work.histories.hints, inference.owners(work.histories.first_hint)
        for column, node in enumerate(nodes):
            own = hints["labelled"] & (hints["node"] == node)
            self._labels[owner[own], column] = work.labels[own].tolist()

    def rows(self, students: Sequence[int] | Array) -> list[Row]:
        parts = (self.mastery, self.verdicts, self._answers, self._scores, self._labels)
        return [
            Row(
                student=person.student,
                name=person.name or person.student,
                groups=list(person.groups),
                cells=[
                    Cell(probability=p, verdict=VERDICTS[v], answers=n, score=score, label=label)
                    for p, v, n, score, label in zip(
                        *(part[s].tolist() for part in parts), strict=True
                    )
                ],
            )
            for s in students
            for person in [self._people[s]]
        ]

    def column(self, column: int, most: int) -> Column:
        verdicts, mastery = self.verdicts[:, column], self.mastery[:, column]
        counts, weak = (
            np.bincount(verdicts, minlength=4).tolist(),
            np.flatnonzero(verdicts == NOT_MASTERED),
        )
        weakest = (self._people[s] for s in weak[np.argsort(mastery[weak], kind="stable")][:most])
        tested = mastery[verdicts != UNTESTED]
        return Column(
            **_named(self._course, self._nodes[column]),
            mastered=counts[MASTERED],
            uncertain=counts[UNCERTAIN],
            not_mastered=counts[NOT_MASTERED],
            untested=counts[UNTESTED],
            mean=float(tested.mean()) if len(tested) else None,
            need_help=[Member(student=p.student, name=p.name or p.student) for p in weakest],
        )


def class_grid(model: Model, work: Classwork, window: Window) -> Grid:
    """The first column is the node itself."""
    course = model.course
    top = 0 if window.node is None else course.find(window.node)
    children = course.children[top] if top < len(course.branches) else []
    nodes = [top, *children[window.first_column : window.first_column + window.columns]]
    cells, sought = _Cells(model, work, nodes), window.search.strip().casefold()
    students = [
        s
        for s, p in enumerate(work.people)
        if sought in p.name.casefold() or sought in p.student.casefold()
    ]
    students.sort(key=lambda s: _by_name(work.people[s]))
    if window.sort is not None:
        by = next((n for n in nodes[::-1] if course.nodes[n].id == window.sort), None)
        own = cells if by is not None else _Cells(model, work, [course.find(window.sort)])
        column = 0 if by is None else nodes.index(by)
        weakness = (own.mastery[:, column] + (own.verdicts[:, column] == UNTESTED)).tolist()
        students.sort(key=weakness.__getitem__)
    path = [top]
    while path[-1]:
        path.append(course.nodes[path[-1]].parent)
    return Grid(
        path=[_named(course, n) for n in reversed(path)],
        students=len(work.people),
        matching=len(students),
        children=len(children),
        columns=[cells.column(column, window.limit) for column in range(len(nodes))],
        rows=cells.rows(students[window.offset : window.offset + window.limit]),
    )


def questions(
    model: Model, work: Classwork, node: str | None, rows: int, columns: int
) -> Questions:
    """A label tells most where p (1 - p) is largest, among the cells with answers and no label."""
    course, histories = model.course, work.histories
    first, nodes, mastery, tested = inference.reached(model.network, histories, model.depth)
    student, size = inference.owners(first), len(course.nodes)
    hints = histories.hints
    labelled = (inference.owners(histories.first_hint) * size + hints["node"])[hints["labelled"]]
    inside = model.shape.beneath(0 if node is None else course.find(node))
    is_open = tested & (nodes < len(course.branches)) & inside[nodes]
    doubt = mastery * (1 - mastery) * (is_open & ~np.isin(student * size + nodes, labelled))
    best = _largest(np.bincount(nodes, doubt), columns)
    chosen = _largest(np.bincount(student, doubt * np.isin(nodes, best)), rows)
    return Questions(
        columns=[_named(course, n) for n in best],
        rows=_Cells(model, work, best).rows(chosen),
        labels=len(labelled),
    )


def _largest(values: Array, most: int) -> list[int]:
    return [n for n in np.argsort(-values, kind="stable")[:most].tolist() if values[n] > 0]


def _named(course: Course, n: int) -> Named:
    return Named(node=course.nodes[n].id, name=course.nodes[n].name, kind=course.nodes[n].kind)


def _by_name(person: Person) -> tuple[str, str]:
    """Student 9 comes before student 10."""
    name = (person.name or person.student).casefold()
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), person.student
