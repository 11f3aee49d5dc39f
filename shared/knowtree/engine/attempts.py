"""One attempt of a student's: its answers, its marks on a paper, and an adaptive test so far."""

import numpy as np

from knowtree.contracts.papers import Marking
from knowtree.contracts.tutoring import Plan
from knowtree.engine.student import Student
from knowtree.errors import NotFoundError, quoted
from knowtree.evidence.marking import rows_of
from knowtree.exams.scheme import Scheme
from knowtree.network import inference
from knowtree.network.kernels.layout import ANSWER, State
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array
from knowtree.teaching.eligibility import Test


def answers_in(student: Student, attempt: str) -> Array:
    """Those that count. Raises if the student has none at all in the attempt."""
    student.settle()
    answers = student.answer_array()
    found: Array = answers[answers["attempt"] == student.attempts.get(attempt, -1)]
    if not (len(found) or any(entry.attempt == attempt for entry, _ in student.uncounted())):
        raise NotFoundError(f"the student has no answer in attempt {quoted(attempt)}")
    return found


def marks_on(student: Student, scheme: Scheme, attempt: str | None, time: int) -> Marking:
    """From the last answer to each item up to this time, in one attempt or in any."""
    if attempt is not None:
        answers_in(student, attempt)
    given = [*student.counted(), *student.uncounted()]
    given.sort(key=lambda pair: (pair[0].time, pair[0].id))
    last = {
        mark.node: mark
        for entry, mark in given
        if entry.time <= time and attempt in (None, entry.attempt)
    }
    marks = [last.get(node) for node in scheme.nodes.tolist()]
    scores = np.array([mark.score if mark and mark.is_attempted else np.nan for mark in marks])
    return Marking(
        marks=scheme.total(scores),
        out_of=scheme.out_of,
        omitted=int(np.isnan(scores).sum()),
        set_aside=sum(mark.is_set_aside for mark in marks if mark),
    )


def so_far(model: Model, student: Student, id_: str, plan: Plan, whole: State, time: int) -> Test:
    """The plan's attempt, or with none the whole history, whose state is `whole`."""
    attempt = plan.attempt
    counted = student.answer_array()
    uncounted = bytearray(rows_of(student.uncounted(), student.attempts))
    given = np.frombuffer(student.answers + uncounted, ANSWER) if uncounted else counted
    number = None if attempt is None else student.attempts.get(attempt, -1)
    in_test = given if number is None else given[given["attempt"] == number]
    templates = model.template_nodes
    asked, spent = [], set()
    for item, is_practice in zip(
        in_test["item"].tolist(), in_test["practice"].tolist(), strict=True
    ):
        if item not in spent:
            asked.append(item)
        # In a named practice attempt, a second answer to a template would be a retry.
        if item not in templates or (attempt and is_practice):
            spent.add(item)
    if plan.skipped:
        skipped = set(map(model.course.find_item, plan.skipped))
        asked += skipped.difference(asked)
        spent |= skipped
    seen = set(given["item"].tolist()) - templates
    if number is None or (len(in_test) == len(given) and not student.hints):
        return Test(id_, whole, counted, time, asked, spent, seen)
    tries = counted[counted["attempt"] == number]
    alone = inference.loaded(model.network, tries, inference.NO_HINTS, at=time)
    return Test(id_, alone, tries, time, asked, spent, seen)
