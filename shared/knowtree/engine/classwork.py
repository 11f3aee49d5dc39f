"""Gathers cached students into the form that every view of a group takes."""

from array import array
from collections.abc import Sequence
from itertools import chain
from math import nan
from typing import NamedTuple

import numpy as np

from knowtree.course.elements import Response
from knowtree.engine.batch import histories_of
from knowtree.engine.student import Student
from knowtree.evidence.history import counted_in_order
from knowtree.evidence.ledger import label_among
from knowtree.evidence.marking import rows_of
from knowtree.evidence.rules import enrolled
from knowtree.teaching.classwork import Classwork, Person


class StudentWork(NamedTuple):
    """One student's part of a `Classwork`. It is never changed, so any thread may read it."""

    person: Person
    answers: bytes
    seconds: bytes
    responses: tuple[Response, ...]
    hints: bytes
    labels: bytes


def work_of(student: Student) -> StudentWork:
    """It is kept with the student, so that a live class costs only those with new evidence."""
    if student.classwork is None or student.classwork[0] != student.count:
        student.settle()
        standing = student.standing()
        counted = counted_in_order(standing)
        enrolments = (entry for entry, mark in standing if mark.kind == "enrolment")
        seconds = [nan if entry.duration is None else entry.duration for entry, _ in counted]
        work = StudentWork(
            Person(student.id, *enrolled(enrolments)),
            rows_of(counted, {}),
            array("d", seconds).tobytes(),
            tuple([mark.response for _, mark in counted]),
            student.hints,
            bytes(bool(label_among(hints)) for hints in student.hinted().values()),
        )
        student.classwork = student.count, work
    kept: StudentWork = student.classwork[1]
    return kept


def classwork_of(students: Sequence[StudentWork]) -> Classwork:
    return Classwork(
        [work.person for work in students],
        histories_of([work.answers for work in students], [work.hints for work in students]),
        np.frombuffer(b"".join([work.seconds for work in students])),
        list(chain.from_iterable(work.responses for work in students)),
        np.frombuffer(b"".join([work.labels for work in students]), np.bool_),
    )
